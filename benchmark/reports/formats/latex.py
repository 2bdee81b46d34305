"""LaTeX tables, in a file that compiles alone and can also be `\\input` into a paper."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from disbench.reports.document import Cell, Document, Tabular
from disbench.reports.formats.text import printable

_WIDTH, _LINES = 92, 44  # of a table in \footnotesize on one page, in characters

# \section exists only once a class is loaded.
_OPENING = r"""% Compiles as it is. To \input it into a paper, load booktabs there.
\ifdefined\section\else
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,float}
\floatplacement{table}{H}
\def\disbenchend{\end{document}}
\begin{document}
\fi"""
_CLOSING = r"\csname disbenchend\endcsname"

_SYMBOLS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # these mean something after \\ or !
    | {"–": r"\textendash{}", "—": r"\textemdash{}", "’": "'", "−": "$-$", "²": "$^2$"}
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
    for analysis in report.analyses:
        pieces = [page for t in analysis.tables for p in t.pieces(_WIDTH, 2) for page in _pages(p)]
        for piece in pieces:
            notes = analysis.notes if piece is pieces[-1] else []
            blocks.append(_table(analysis.title, piece, notes))
        if not pieces:
            blocks.append(alone([analysis.title, *analysis.notes]))
    return "\n\n".join(filter(None, [*blocks, alone(report.remarks), _CLOSING])) + "\n"


def _pages(table: Tabular) -> Iterator[Tabular]:
    rows: list[list[Cell]] = []
    heading: list[list[Cell]] = []
    lines = 0
    for row in table.rows:
        if lines >= _LINES:
            yield replace(table, rows=rows)
            table = replace(table, title=table.title.removesuffix(" (continued)") + " (continued)")
            rows, lines = list(heading) if len(row) > 1 else [], 0
        heading = [row] if len(row) == 1 else heading
        rows.append(row)
        lines += 1 + any(cell.detail for cell in row)
    yield replace(table, rows=rows)


def _signed(text: str) -> str:
    return re.sub(r"(?<![\w.-])-(?=\d)", "$-$", escape(text))


def _cell(cell: Cell) -> str:
    text = f"\\textbf{{{_signed(cell.text)}}}" if cell.strong else _signed(cell.text)
    return text + (f"\\rlap{{\\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else "")


def _table(analysis: str, table: Tabular, notes: list[str]) -> str:
    count = len(table.header)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        f"\\caption{{{escape(analysis)}: {escape(table.title)}.}}\\smallskip",
        f"\\begin{{tabular}}{{{'l' * table.stubs}{'c' * (count - table.stubs)}}}",
        r"\toprule",
        " & ".join(map(escape, table.header)) + r" \\",
    ]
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
    lines += [r"\bottomrule", r"\end{tabular}"]
    if notes:
        lines.append(f"\\par\\smallskip\\parbox{{\\linewidth}}{{{escape(' '.join(notes))}}}")
    return "\n".join([*lines, r"\end{table}"])
