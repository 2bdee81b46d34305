"""GitHub's Markdown."""

import re

from disbench.reports.document import Cell, Document, Tabular
from disbench.reports.formats.text import printable


def escape(text: str) -> str:
    """An underscore inside a word means nothing, and stays readable."""
    return re.sub(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(report: Document) -> str:
    blocks = [f"# {escape(report.title)}", *map(escape, report.notes)]
    for analysis in report.analyses:
        blocks.append(f"## {escape(analysis.title)}")
        for table in analysis.tables:
            blocks += [f"### {escape(table.title)}", _table(table)]
        blocks.append(_bullets(analysis.notes))
    if report.remarks:
        blocks += ["## Remarks", _bullets(report.remarks)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _bullets(notes: list[str]) -> str:
    return "\n".join("- " + re.sub("^-", r"\\-", escape(note)) for note in notes)


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.strong else escape(cell.text)
    return text + escape(cell.mark) + (f"<br>{escape(cell.detail)}" if cell.detail else "")


def _table(table: Tabular) -> str:
    width = len(table.header)
    lines = [list(map(escape, table.headings)), ["---"] * width]
    for row in table.rows:
        heading = [f"*{escape(row[0].text)}*", *[""] * (width - 1)]
        lines.append(heading if len(row) == 1 else list(map(_cell, row)))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
