"""A study in one zip file. It comes from a stranger, so it is checked before it is unpacked.

bundle.json       the study's name, the data's settings, the plugins' witnesses, the versions
results.db        the study's runs, with their settings, data fingerprints and scores
code/HASH/*.py    each plugin's source. What runs is what a reader finds here
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from disbench.base.errors import UsageError, first_line
from disbench.plugins import FilePlugin, LivePlugin, Plugin
from disbench.provenance import versions
from disbench.spec import Params
from disbench.store import portions
from disbench.store.database import Database
from disbench.store.files import publish, read_json
from disbench.store.plugins import CodeFolder, Version
from disbench.store.portions import Portion

FORMAT = 1
MOST_BYTES, MOST_FILES = 10**9, 10_000
_MANIFEST, _ROWS = "bundle.json", "results.db"
_MEMBER = re.compile(r"bundle\.json|results\.db|code/[0-9a-f]{16}(/(?!\.\.?/)[^/\\:\0]+)+\.py")
_Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Manifest(BaseModel):
    format: int = FORMAT
    study: str
    versions: dict[str, str] = Field(default_factory=versions)  # of what wrote the bundle
    data: dict[str, Params]  # by `RunSpec.data_key`, with a file's name in place of its path
    plugins: dict[_Hash, Params] = {}  # by the name of the stored copy, without `sources`
    witnesses: list[Version] = []


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    database: Database
    plugins: dict[str, Plugin]

    def keep_code(self, code: CodeFolder) -> None:
        """Store the plugins as the user's own. Only for one who has said that they trust them."""
        for name, plugin in self.plugins.items():
            if (kept := code.keep(plugin)) != name:
                code.note_successor(name, kept)
        for version in self.manifest.witnesses:
            code.note(version)


def is_bundle(given: object) -> bool:
    return isinstance(given, str | Path) and str(given).lower().endswith(".zip")


def write_bundle(
    path: Path, database: Database, portion: Portion, manifest: Manifest, plugins: dict[str, Plugin]
) -> None:
    members: dict[str, bytes] = {}
    for name, plugin in plugins.items():
        manifest.plugins[name] = asdict(plugin)
        for file, source in manifest.plugins[name].pop("sources", {}).items():
            members[f"code/{name}/{file}"] = source.encode()
    with TemporaryDirectory(prefix="disbench-") as scratch:
        portions.save(database, portion, Path(scratch, _ROWS))
        members[_ROWS] = Path(scratch, _ROWS).read_bytes()
    members[_MANIFEST] = manifest.model_dump_json(indent=1).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in sorted(members.items()):
            archive.writestr(name, content)
        _check(path, archive.infolist())
    publish(path, packed.getvalue())


def _check(path: Path, members: list[zipfile.ZipInfo]) -> None:
    size = sum(member.file_size for member in members)
    if size > MOST_BYTES or len(members) > MOST_FILES:
        raise UsageError(
            f"{path} would unpack to {size / 1e6:,.0f} MB in {len(members):,} files. A bundle "
            f"may have {MOST_BYTES / 1e6:,.0f} MB and {MOST_FILES:,} files."
        )
    seen = set()
    for member in members:
        name = member.filename
        # Only these are read piece by piece, and so never past the size that they declare.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not _MEMBER.fullmatch(name) or name.casefold() in seen or not plain:
            raise UsageError(
                f"{path} is refused: its entry {name!r} is not as `bench bundle` writes it."
            )
        seen.add(name.casefold())
    if not {_MANIFEST, _ROWS} <= seen:
        raise UsageError(f"{path} is not a bundle: it lacks {_MANIFEST} or {_ROWS}.")


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """Unpacked into a temporary folder. None of its code is run."""
    with TemporaryDirectory(prefix="disbench-bundle-") as scratch:
        folder = Path(scratch)
        try:
            if path.stat().st_size > MOST_BYTES:
                raise UsageError(f"{path} is over the {MOST_BYTES / 1e6:,.0f} MB of a bundle.")
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                _check(path, members)
                archive.extractall(folder, members)
            data = read_json(folder / _MANIFEST)
            if data["format"] > FORMAT:
                raise UsageError(f"{path} was written by a newer disbench. Upgrade to read it.")
            manifest = Manifest.model_validate(data)
            plugins = {name: _plugin(folder, name, p) for name, p in manifest.plugins.items()}
        except FileNotFoundError:
            raise UsageError(f"there is no bundle at {path}.") from None
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
            *(ValidationError, KeyError, TypeError, SyntaxError, UnicodeError),
        ) as error:
            raise UsageError(
                f"{path} is damaged, or is not a bundle ({first_line(error)})."
            ) from None
        for name, plugin in plugins.items():
            if name not in (plugin.digest, plugin.source_hash):
                raise UsageError(f"in {path}, code/{name} is not the code that made the scores.")
        names = [part for version in manifest.witnesses for part in (version.case, version.name)]
        if odd := [name for name in names if not re.fullmatch(r"[\w:.-]*", name)]:
            raise UsageError(
                f"{path} is damaged: {odd[0]!r} is not a valid name for a plugin's version."
            )
        yield Bundle(path, manifest, Database(folder / _ROWS), plugins)


def _plugin(folder: Path, name: str, fields: Params) -> Plugin:
    if "pickled" in fields:
        return LivePlugin(**fields)
    root = folder / "code" / name
    files = (path for path in root.rglob("*.py") if path.is_file())
    sources = {file.relative_to(root).as_posix(): file.read_bytes().decode() for file in files}
    plugin = FilePlugin(fields["main"], sources, fields["imports"])
    plugin.syntax[plugin.main]  # it must be there, and all must be Python
    return plugin
