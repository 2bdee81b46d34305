"""A report as an object, and as the files of each format."""

import os
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from disbench.base.errors import UsageError, suggest
from disbench.base.paths import user_path
from disbench.reports.document import Document
from disbench.reports.formats.csv import as_csv
from disbench.reports.formats.html import as_html
from disbench.reports.formats.latex import as_latex
from disbench.reports.formats.markdown import as_markdown
from disbench.reports.formats.text import as_text
from disbench.reports.plots.style import draw, render, render_pages
from disbench.store.files import publish

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AnyPath = str | os.PathLike[str]
SUFFIXES = {"text": ".txt", "csv": ".csv", "markdown": ".md", "latex": ".tex", "html": ".html"}
SUFFIXES |= {"png": ".png", "pdf": ".pdf", "svg": ".svg"}
FIGURES = ("png", "pdf", "svg")


def is_folder(out: AnyPath) -> bool:
    return user_path(out).is_dir() or str(out).endswith(("/", os.sep))


def format_of(out: AnyPath | None, format: str | None, suffixes: dict[str, str] = SUFFIXES) -> str:
    """Without a format, the file's suffix decides, and then the first of `suffixes`."""
    if format is not None and format not in suffixes:
        raise UsageError(f"unknown format '{format}'. {suggest(format, suffixes)}")
    suffix = "" if out is None or is_folder(out) else Path(out).suffix.lower()
    format = format or next((name for name in suffixes if suffix in ("", suffixes[name])), None)
    if format is None:
        known = ", ".join(suffixes.values())
        raise UsageError(f"cannot tell the format of {out}. Use {known}, or give --format.")
    return format


def write(path: Path, content: bytes | str) -> Path:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(6) == b"SQLite":
                raise UsageError(f"{path} is a database, and was left alone. Give another --out.")
    content = content.encode() if isinstance(content, str) else content
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(content)  # such as /dev/stdout, which must not be replaced
    else:
        publish(path, content)
    return path


class Report:
    """What `report`, `show`, `compare` and `audit_report` return.

    It prints as text, and shows its tables and figures in Jupyter.
    """

    def __init__(self, compose: Callable[[str], Document]) -> None:
        self.document = cache(compose)  # by format, since each lays its tables out in its own way

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """A DataFrame of unrounded numbers for each analysis, as its CSV file has them.

        The keys are the analyses' names, such as `scores`, `spearman` or `sweep-beta`.
        """
        return {a.name: a.data.reset_index(drop=True) for a in self.document("csv").analyses}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The matplotlib figures, by the names of their files."""
        return {name: draw(plot) for name, plot in self.document("png").plots().items()}

    def notes(self, format: str = "csv") -> list[str]:
        """Return the notes on which runs are reported, how to read them, and what is missing."""
        found = self.document(format)
        return [*found.notes, *(note for a in found.analyses for note in a.notes), *found.remarks]

    def text(self, format: str = "text", width: int = 100) -> str:
        """Return the report as `text`, `csv`, `markdown`, `latex` or `html`."""
        writers: dict[str, Callable[[Document], str]] = {"text": lambda d: as_text(d, width)}
        writers |= {"csv": _one_csv, "markdown": as_markdown, "latex": as_latex, "html": as_html}
        format = format_of(None, format, {name: SUFFIXES[name] for name in writers})
        return writers[format](self.document(format))

    def save(self, path: AnyPath, format: str | None = None) -> list[Path]:
        """Write a file in the format of its suffix, or a folder such as `"out/"`. Return the files.

        The figures are drawn anew, so changes to `figures` are not saved. A PDF has a page for each
        figure. In PNG and SVG, the first figure takes the given name and the others add their own.
        """
        format, file = format_of(path, format), user_path(path)
        if is_folder(path):
            return [write(file / name, content) for name, content in self._files(format)]
        if format not in FIGURES:
            return [write(file, self.text(format))]
        if not (plots := self.document(format).plots()):
            raise UsageError(f"there is nothing to draw, so {path} was not written")
        if format == "pdf":
            return [write(file, render_pages(list(plots.values())))]
        return [
            write(file.with_stem(f"{file.stem}-{name}") if n else file, *render(plot, format))
            for n, (name, plot) in enumerate(plots.items())
        ]

    def _files(self, format: str) -> Iterator[tuple[str, bytes | str]]:
        if format == "csv":
            yield from ((f"{name}.csv", as_csv(table)) for name, table in self.tables.items())
            return
        if format not in FIGURES:
            yield f"report{SUFFIXES[format]}", self.text(format)
        yield from self._pictures(format, *([format] if format in FIGURES else FIGURES[:2]))

    def _pictures(self, format: str, *kinds: str) -> Iterator[tuple[str, bytes]]:
        for name, plot in self.document(format).plots().items():
            yield from zip((f"{name}.{k}" for k in kinds), render(plot, *kinds), strict=True)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return as_html(self.document("markdown"), whole_page=False)


def _names_a_format(path: AnyPath, format: str | None) -> bool:
    return bool(format) or (Path(path).suffix.lower() in SUFFIXES.values() and not is_folder(path))


class Pictures(Report):
    """A report that is made for its pictures, and so is never saved as text by default."""

    def __init__(self, document: Document) -> None:
        super().__init__(lambda format: document)

    def save(self, path: AnyPath, format: str | None = None) -> list[Path]:
        """As for any report, but a name without a format's suffix is a folder."""
        return super().save(path if _names_a_format(path, format) else f"{path}/", format)


class RunReport(Pictures):
    """The scores and pictures of one run."""

    def __init__(self, run_id: str, document: Document) -> None:
        super().__init__(document)
        self.run_id = run_id

    def save(self, path: AnyPath, format: str | None = None, *, pdf: bool = False) -> list[Path]:
        """As for any report, but a folder gets the pictures and an `index.html` of them all."""
        if _names_a_format(path, format):
            return super().save(path, format)
        document = self.document("html")
        files = document.animations | dict(self._pictures("html", *FIGURES[: 1 + pdf]))
        if files:
            files["index.html"] = as_html(document, files).encode()
        return [write(user_path(path) / name, data) for name, data in files.items()]


def _one_csv(document: Document) -> str:
    asked = [analysis for analysis in document.analyses if analysis.asked]
    if len(asked) > 1:
        raise UsageError(
            "a CSV file holds one analysis. Ask for only one, or give --out FOLDER/ to get a "
            "file for each."
        )
    return as_csv(asked[0].data) if asked else ""
