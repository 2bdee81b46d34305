"""Plain text that fits the terminal."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice

from rich.cells import cell_len, set_cell_size

from disbench.base.text import aligned
from disbench.reports.document import Document, Tabular

_INDENT = "  "


def printable(text: str) -> str:
    """One line, with control characters spelled out, so that no name can steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def paragraphs(notes: Iterable[str], width: int) -> str:
    wrapper = textwrap.TextWrapper(width, subsequent_indent=_INDENT, break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(note)) for note in notes)


def as_text(report: Document, width: int) -> str:
    blocks = [paragraphs([report.title, *report.notes], width)]
    for analysis in report.analyses:
        if not (analysis.tables or analysis.notes or analysis.asked):
            continue
        title = printable(analysis.title)
        blocks.append(f"{title}\n{'=' * min(width, cell_len(title))}")
        for table in analysis.tables:
            room = width - len(_indent(table))
            # A narrower gap is worth it only where that keeps the table in one piece.
            gap = next((g for g in (3, 2, 1) if len(list(table.pieces(room, g))) == 1), 2)
            blocks += [_table(piece, gap, width) for piece in table.pieces(room, gap)]
        blocks.append(paragraphs(analysis.notes, width))
    blocks.append(paragraphs(report.remarks, width))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _indent(table: Tabular) -> str:
    return _INDENT if any(len(row) == 1 for row in table.rows) else ""


def _table(table: Tabular, gap: int, width: int) -> str:
    indent = _indent(table)
    lines = [list(table.header)]
    if table.above:  # which may need more room than the cells do
        lines[0] = list(map(str.ljust, table.header, table.widths()))
    for row in table.rows:
        if len(row) == 1:
            lines.append([row[0].text])
            continue
        for texts in ([cell.text + cell.mark for cell in row], [cell.detail for cell in row]):
            if any(texts):
                lines.append([indent + texts[0], *texts[1:]])
    padded = aligned([[printable(text) for text in line] for line in lines], gap)
    rule = max(cell_len(text) for text, line in zip(padded, lines, strict=True) if len(line) > 1)
    padded.insert(1, "-" * min(width, rule))
    title = [paragraphs([table.title], width)] if table.title else []
    return "\n".join([*title, *_spanning(table, lines, gap), *padded])


def _spanning(table: Tabular, lines: list[list[str]], gap: int) -> Iterator[str]:
    for spans in table.spans():
        columns = zip(*(line for line in lines if len(line) > 1), strict=True)
        widths = (max(map(cell_len, column)) + gap for column in columns)
        parts = [set_cell_size(printable(text), sum(islice(widths, n))) for text, n in spans]
        yield "".join(parts).rstrip()
