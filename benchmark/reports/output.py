"""Where a report goes: standard output, a file, or a folder with its figures."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from disbench.base.errors import UsageError, suggest
from disbench.reports.document import Document, Plot
from disbench.reports.formats.csv import as_csv
from disbench.reports.formats.html import as_html
from disbench.reports.formats.latex import as_latex
from disbench.reports.formats.markdown import as_markdown
from disbench.reports.formats.text import as_text, paragraphs
from disbench.reports.plots.style import render, render_pages
from disbench.store.files import publish

SUFFIXES = {
    "text": ".txt",
    "csv": ".csv",
    "markdown": ".md",
    "latex": ".tex",
    "html": ".html",
    "png": ".png",
    "pdf": ".pdf",
}
TABLE_SUFFIXES = {"csv": ".csv", "parquet": ".parquet"}
_FIGURES = ("png", "pdf")
_FILE_WIDTH = 100


@dataclass(frozen=True)
class Destination:
    format: str
    path: Path | None  # None is standard output
    is_folder: bool = False

    @classmethod
    def of(cls, format: str | None, out: str | None, suffixes: dict[str, str]) -> "Destination":
        """Without a format, the file's suffix decides, and then the first of `suffixes`."""
        if format is not None and format not in suffixes:
            raise UsageError(f"unknown format '{format}'. {suggest(format, suffixes)}")
        if out is None or out == "-":
            return cls(format or next(iter(suffixes)), None)
        path = Path(out).expanduser()
        if path.is_dir() or out.endswith(("/", os.sep)):
            return cls(format or next(iter(suffixes)), path, is_folder=True)
        implied = next((f for f, suffix in suffixes.items() if suffix == path.suffix.lower()), None)
        if path.suffix and not (format or implied):
            known = ", ".join(suffixes.values())
            raise UsageError(f"cannot tell the format of {path}. Use {known}, or give --format.")
        return cls(format or implied or next(iter(suffixes)), path)


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size((_FILE_WIDTH, 24)).columns)


def emit(text: str, *, exact: bool = False) -> None:
    """Print. An `exact` format is UTF-8, whatever the terminal's encoding can hold."""
    encoding = "utf-8" if exact else sys.stdout.encoding or "utf-8"
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(encoding, "replace"))
    sys.stdout.flush()


def tell(notes: Iterable[str]) -> None:
    """To standard error, which keeps a table on standard output clean."""
    if text := paragraphs(notes, terminal_width()):
        print(text, file=sys.stderr)


def save(path: Path, content: bytes | str) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(6) == b"SQLite":
                raise UsageError(f"{path} is a database, and was left alone. Give another --out.")
    content = content.encode() if isinstance(content, str) else content
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(content)  # such as /dev/stdout, which must not be replaced
    else:
        publish(path, content)
    print(f"wrote {path}", file=sys.stderr)


def named_plots(report: Document) -> dict[str, Plot]:
    """By file name. Labels that differ only in punctuation or case must not share one."""
    plots: dict[str, Plot] = {}
    for plot in (plot for analysis in report.analyses for plot in analysis.plots):
        name, number = plot.name.lower(), 1
        while name in plots:
            number += 1
            name = f"{plot.name.lower()}-{number}"
        plots[name] = plot
    return plots


def write_frame(frame: pd.DataFrame, to: Destination) -> None:
    if frame.empty:
        tell(["No run has a score yet, so the table is empty."])
    if to.path is None and to.format == "csv":
        emit(as_csv(frame), exact=True)
        return
    path = to.path or Path()
    if to.is_folder or to.path is None:
        path /= f"results{TABLE_SUFFIXES[to.format]}"
    save(path, as_csv(frame) if to.format == "csv" else frame.to_parquet(index=False))


def write_report(report: Document, to: Destination) -> None:
    if to.path is None and to.format in _FIGURES:
        to = replace(to, path=Path("figures"), is_folder=True)
    elif to.path is None and to.format == "html" and sys.stdout.isatty():
        to = replace(to, path=Path("report.html"))
    if to.format in ("csv", *_FIGURES):  # these have no place for notes
        shown = [s for s in report.analyses if s.asked or to.is_folder or to.format != "csv"]
        tell([*report.notes, *(note for s in shown for note in s.notes), *report.remarks])

    if to.path is None:
        emit(_formatted(report, to.format, terminal_width()), exact=to.format != "text")
    elif to.is_folder:
        _write_folder(report, to.format, to.path)
    elif to.format in _FIGURES:
        _write_figures(report, to.format, to.path)
    else:
        save(to.path, _formatted(report, to.format, _FILE_WIDTH))


def _formatted(report: Document, format: str, width: int) -> str:
    if format == "text":
        return as_text(report, width)
    if format == "csv":
        asked = [analysis for analysis in report.analyses if analysis.asked]
        if len(asked) > 1:
            raise UsageError(
                "a CSV file holds one analysis. Ask for one, or give --out FOLDER/ for a file each."
            )
        return as_csv(asked[0].data) if asked else ""
    return {"markdown": as_markdown, "latex": as_latex, "html": as_html}[format](report)


def _write_folder(report: Document, format: str, folder: Path) -> None:
    if format == "csv":
        for analysis in report.analyses:
            save(folder / f"{analysis.name}.csv", as_csv(analysis.data))
    elif format not in _FIGURES:
        save(folder / f"report{SUFFIXES[format]}", _formatted(report, format, _FILE_WIDTH))
    kinds = [format] if format in _FIGURES else [] if format == "csv" else _FIGURES
    for name, plot in named_plots(report).items() if kinds else ():
        for kind, content in zip(kinds, render(plot, *kinds), strict=True):
            save(folder / f"{name}.{kind}", content)


def _write_figures(report: Document, format: str, path: Path) -> None:
    """A PDF has a page for each figure. Of PNGs, the first takes the name that was asked for."""
    plots = named_plots(report)
    if not plots:
        raise UsageError(f"there is nothing to draw, so {path} was not written")
    if format == "pdf":
        save(path, render_pages(list(plots.values())))
        return
    for number, (name, plot) in enumerate(plots.items()):
        save(path.with_stem(f"{path.stem}-{name}") if number else path, render(plot, "png")[0])
