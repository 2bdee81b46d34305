"""The site's pages: docs/ with its generated parts, two pages from the root, and linked files.

A link is written as it works in the repository, and is turned here to where its target is on the
site. MkDocs then checks every link and anchor.
"""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel

from disbench.base.errors import unknown
from disbench.datasets import DATASETS, REGIMES
from disbench.metrics import METRICS
from disbench.models import ARCHITECTURES, ENCODERS, METHODS
from docsite import built_ins, commands, database, gallery, python, studies
from docsite.writing import CODE, ROOT, blocks, fenced

GENERATORS: dict[str, Callable[[str], str]] = {
    "methods": partial(built_ins.entries, METHODS, "methods"),
    "networks": partial(built_ins.entries, ARCHITECTURES, "networks"),
    "encoders": partial(built_ins.entries, ENCODERS, "encoders"),
    "metrics": partial(built_ins.entries, METRICS, "metrics"),
    "datasets": partial(built_ins.entries, DATASETS, "data sets"),
    "regimes": partial(built_ins.entries, REGIMES, "regimes"),
    "user-data": built_ins.user_data,
    "study-keys": studies.study_keys,
    "bundled-studies": studies.bundled,
    "tune-keys": studies.tune_keys,
    "slurm-keys": studies.slurm_keys,
    "schema": database.schema,
    "commands": commands.commands,
    "python": python.interface,
    "gallery": gallery.page,
}
"""What replaces the line `<!-- generated: NAME -->`. Each gets the `#`s that start its headings."""

_FROM_ROOT = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}
_LANGUAGES = {".py": "python", ".yaml": "yaml", ".yml": "yaml", ".cff": "yaml", ".toml": "toml"}
_LANGUAGES[""] = "text"


def expanded(text: str) -> str:
    """Generated headings are one level below the heading that they follow."""
    heading = "##"

    def replace(found: re.Match[str]) -> str:
        nonlocal heading
        if found["level"]:
            heading = found["level"] + "#"
        if not (name := found["name"]):
            return found[0]
        if name not in GENERATORS:
            raise PluginError(unknown("generated part", name, GENERATORS))
        return f"\n{GENERATORS[name](heading)}\n"

    pattern = rf"{CODE}|^(?P<level>#+) |^<!-- generated: (?P<name>\S+) -->$"
    return re.sub(pattern, replace, text, flags=re.MULTILINE)


def _place(path: str) -> str:
    """Where a path of the repository is on the site. Source files are shown as pages."""
    if path in _FROM_ROOT or path.startswith("docs/"):
        return _FROM_ROOT.get(path, path.removeprefix("docs/"))
    return f"files/{path}" + (".md" if (ROOT / path).suffix in _LANGUAGES else "")


def relinked(text: str, path: str, targets: list[str]) -> str:
    """The page at `path` with its links for the site. Their targets are added to `targets`."""

    def replace(found: re.Match[str]) -> str:
        if not found["link"]:
            return found[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), found["link"]))
        targets.append(target)
        return "](" + posixpath.relpath(_place(target), posixpath.dirname(_place(path)) or ".")

    return re.sub(rf"{CODE}|\]\((?!\w+:|/)(?P<link>[^)#\s]+)", replace, text)


def _listing(path: str) -> str:
    """The page that shows a source file, or lists a folder."""
    source = ROOT / path
    if source.is_dir():
        inside = sorted(file.name for file in source.glob("[!_.]*"))
        body = "\n".join(f"- [{name}]({source.name}/{name})" for name in inside)
    else:
        body = fenced(source.read_text("utf-8"), _LANGUAGES[source.suffix])
    return blocks("---\nsearch: {exclude: true}\n---", f"# `{path}`", body)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    targets: list[str] = []
    for path, place in _FROM_ROOT.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / path)))
    paths = {place: path for path, place in _FROM_ROOT.items()}
    for page in files.documentation_pages():
        path = paths.get(page.src_uri, f"docs/{page.src_uri}")
        page.content_string = relinked(expanded(page.content_string), path, targets)
    linked = partial(File.generated, config, inclusion=InclusionLevel.NOT_IN_NAV)
    for name, picture in gallery.pictures().items():
        files.append(linked(name, content=picture))
    for path in targets:  # a folder's page adds more
        if files.get_file_from_path(place := _place(path)) or not (ROOT / path).exists():
            continue
        if place.endswith(".md"):
            files.append(linked(place, content=relinked(_listing(path), path, targets)))
        else:
            files.append(linked(place, abs_src_path=str(ROOT / path)))
    return files
