"""LaTeX tables, in a file that compiles alone and can also be `\\input` into a paper."""

import re
import unicodedata
from collections import Counter
from itertools import accumulate

from disbench.departures import VARIANT
from disbench.reports.analyses.overview import SHARPNESS
from disbench.reports.document import Analysis, Cell, Document, Tabular
from disbench.reports.formats.text import printable
from disbench.reports.names import OLD, slug

_WIDTH, _LINES = 92, 44  # of a table in \footnotesize on one page, in characters
_COLUMN, _SHRUNK = 60, 150  # the widest for one column of two, and for a page if scaled down

# \section exists only once a class is loaded.
_OPENING = r"""% Compiles as it is. To \input it into a paper, load booktabs there, graphicx to
% fit a summary to the page, and longtable for tables that break across pages.
\ifdefined\section\else
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,float,graphicx,longtable}
\floatplacement{table}{H}
% With the placement H, LaTeX would silently drop a table that spans two columns.
\renewenvironment{table*}{\table}{\endtable}
\def\disbenchend{\end{document}}
\begin{document}
\fi"""
# Without graphicx, a wide table still compiles, at its own size.
_FITTED = r"""\providecommand{\resizebox}[3]{#3}%
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"""
# Without its package, a long table still compiles, on one page.
_LONG_OPENING = r"""\begingroup
\ifdefined\longtable\else
\typeout{Warning: load the package longtable, so that this table can break across pages.}
\newenvironment{longtable}[1]{\stepcounter{table}\tabular{#1}}{\endtabular\par}\def\endhead{}
\fi
\expandafter\def\csname @captype\endcsname{table}\par\bigskip"""
_CLOSING = r"\ifdefined\disbenchend\expandafter\disbenchend\fi"

_SYMBOLS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # these mean something after \\ or !
    | {"–": r"\textendash{}", "—": r"\textemdash{}", "’": "'", "−": "$-$", "²": "$^2$"}
    | {"†": r"$\dagger$"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", '"': "''"}
    | {
        character: f"${command}$"
        for character, command in zip(
            "<>|~±×↑↓",
            ["<", ">", "|", r"\sim", r"\pm", r"\times", r"\uparrow", r"\downarrow"],
            strict=True,
        )
    }
)
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_SYMBOLS |= {
    chr(ord("α") + i): f"$\\{name}$" if name != "o" else name
    for i, name in enumerate(_GREEK.split())
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return r"{\ss}" if character == "ß" else f"(U+{ord(character):04X})"


def escape(text: str) -> str:
    """ASCII that any engine sets as this text. What pdfLaTeX lacks is given as a code point."""
    return "".join(map(_character, printable(text))).replace("--", "-{}-")


def as_latex(report: Document) -> str:
    """What a report says of itself is printed only when the file stands alone."""

    def alone(notes: list[str]) -> str:
        text = "".join(f"\\noindent {escape(note)}\\par\\smallskip\n" for note in notes)
        return f"\\ifdefined\\disbenchend\n{text}\\fi" if notes else ""

    blocks = [_OPENING, alone([report.title, *report.notes])]
    labels: Counter[str] = Counter()
    for analysis in report.analyses:
        for table in analysis.tables:
            labels[label := slug(analysis.name, table.title).lower()] += 1
            if labels[label] > 1:
                label += f"-{labels[label]}"
            blocks.append(_float(table, _caption(analysis, table, report.remarks), f"tab:{label}"))
        if not analysis.tables:
            blocks.append(alone([analysis.title, *analysis.notes]))
    return "\n\n".join(filter(None, [*blocks, alone(report.remarks), _CLOSING])) + "\n"


def _caption(analysis: Analysis, table: Tabular, remarks: list[str]) -> str:
    """It stands alone in a paper, so it explains every mark."""
    if table.caption:
        return escape(" ".join(table.caption))
    cells = [cell for row in table.rows for cell in row]
    marks = sorted({cell.mark for cell in cells if cell.strong and cell.mark})
    notes = [f"{analysis.title}: {table.title}.", *analysis.notes]
    if marks:
        notes.append(f"Bold: the entries marked {' or '.join(marks)}.")
    texts = [table.title, *table.header, *(cell.text for cell in cells)]
    for sign, opening in {"†": "†", OLD: OLD, VARIANT: VARIANT, "translation": SHARPNESS}.items():
        if any(sign in text for text in texts):
            notes += [remark for remark in remarks if remark.startswith(opening)]
    return escape(" ".join(notes))


def _float(table: Tabular, caption: str, label: str) -> str:
    """A wide table is cut into pieces that stand one above the other. A long one spans pages.

    One for a paper is scaled down instead, while it stays legible, and may span both its columns.
    """
    heading, fitted = f"\\caption{{{caption}}}\\label{{{label}}}", bool(table.caption)
    pieces = list(table.pieces(_SHRUNK if fitted else _WIDTH, 2))
    if sum(len(_rows(piece)) for piece in pieces) > _LINES:
        return _long(list(table.pieces(_WIDTH, 2)), heading)
    tabulars = [
        "\n".join([f"\\begin{{tabular}}{{{_columns(piece)}}}", *_rows(piece), r"\end{tabular}"])
        for piece in pieces
    ]
    body = "\n\\par\\medskip\n".join(f"{_FITTED}\n{t}}}" if fitted else t for t in tabulars)
    kind = "table*" if fitted and len(list(table.pieces(_COLUMN, 2))) > 1 else "table"
    opening = [f"\\begin{{{kind}}}", heading, r"\smallskip\centering\footnotesize"]
    return "\n".join([*opening, body, f"\\end{{{kind}}}"])


def _columns(table: Tabular) -> str:
    return "l" * table.stubs + "c" * (len(table.header) - table.stubs)


def _long(pieces: list[Tabular], heading: str) -> str:
    lines = [_LONG_OPENING, heading, r"\nopagebreak\footnotesize"]
    for piece in pieces:
        lines += [r"\addtocounter{table}{-1}", f"\\begin{{longtable}}{{{_columns(piece)}}}"]
        head, body = len(_head(piece)), _rows(piece)
        lines += [*body[:head], r"\endhead", *body[head:], r"\end{longtable}"]
    return "\n".join([*lines, r"\endgroup"])


def _signed(text: str) -> str:
    return re.sub(r"(?<![\w.-])-(?=\d)", "$-$", escape(text))


def _cell(cell: Cell) -> str:
    text = f"\\textbf{{{_signed(cell.text)}}}" if cell.strong else _signed(cell.text)
    return text + (f"\\rlap{{\\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else "")


def _head(table: Tabular) -> list[str]:
    lines = [r"\toprule"]
    for spans in table.spans():
        cells = [f"\\multicolumn{{{n}}}{{c}}{{{escape(text)}}}" for text, n in spans]
        ends = zip(spans, accumulate(n for _, n in spans), strict=True)
        rules = [f"\\cmidrule(lr){{{end - n + 1}-{end}}}" for (text, n), end in ends if text]
        lines.append(" & ".join(cells) + r" \\" + "".join(rules))
    return [*lines, " & ".join(map(escape, table.header)) + r" \\"]


def _rows(table: Tabular) -> list[str]:
    count, lines = len(table.header), _head(table)
    for number, row in enumerate(table.rows):
        if len(row) == 1 or number == 0:
            lines.append(r"\midrule")
        if len(row) == 1:
            lines.append(f"\\multicolumn{{{count}}}{{l}}{{\\emph{{{escape(row[0].text)}}}}} \\\\")
            continue
        lines.append(" & ".join(map(_cell, row)) + r" \\")
        if any(cell.detail for cell in row):
            details = [f"{{\\scriptsize {_signed(c.detail)}}}" if c.detail else "" for c in row]
            lines.append(" & ".join(details) + r" \\[2pt]")
    return [*lines, r"\bottomrule"]
