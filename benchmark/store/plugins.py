"""Plugins as a results folder keeps them, and whether this user may run them unasked."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

import platformdirs

from disbench.base.errors import StorageError, UsageError
from disbench.plugins import FilePlugin, LivePlugin, Plugin
from disbench.store.files import publish, read_json


class UntrustedCode(UsageError):
    """Stored code that this user has never run."""


def _checksum(plugin: Plugin) -> str:
    return hashlib.sha256(json.dumps(asdict(plugin), sort_keys=True).encode()).hexdigest()


def _mark_of_trust(plugin: Plugin) -> Path:
    return platformdirs.user_state_path("disbench") / "trusted" / _checksum(plugin)


@dataclass(frozen=True)
class CodeFolder:
    """`plugins/` in a results folder."""

    path: Path

    def file(self, digest: str) -> Path:
        return self.path / f"{digest}.json"

    def read(self, digest: str) -> Plugin:
        """Runs nothing."""
        with suppress(TypeError, AttributeError, KeyError):
            data = read_json(self.file(digest))
            checksum = data.pop("checksum", None)
            plugin = LivePlugin(**data) if "pickled" in data else FilePlugin(**data)
            unsealed = checksum is None and isinstance(plugin, FilePlugin)
            if plugin.digest == digest and (unsealed or checksum == _checksum(plugin)):
                return plugin
        raise UsageError(
            f"the stored code {self.file(digest)} is missing, or does not match its hash, so it "
            "is not run. Running its study again restores it."
        )

    def known_as(self, plugin: FilePlugin) -> FilePlugin:
        """Release 1's runs keep their ids until the files that it did not hash are next edited."""
        earlier = replace(plugin, imports=None)
        with suppress(UsageError):
            if plugin.imports and self.read(earlier.digest) == earlier:
                first_seen = read_json(self.path / f"{earlier.digest}.imports") or plugin.imports
                return earlier if first_seen == plugin.imports else plugin
        return plugin

    def keep(self, plugin: Plugin) -> None:
        """Store a plugin of the user's own, who may from now on run it from any results folder."""
        content = asdict(plugin) | {"checksum": _checksum(plugin)}
        publish(self.file(plugin.digest), json.dumps(content).encode())
        with suppress(StorageError):  # a read-only home only means that `--trust` is needed
            publish(_mark_of_trust(plugin), b"", durable=False)

    def note_home(self, revision: str, folder: Path) -> None:
        """Record where an encoder's weights are. They may be large, so they are not copied."""
        publish(self.path / f"{revision}.home", json.dumps(str(folder)).encode())

    def home(self, revision: str) -> Path | None:
        folder = read_json(self.path / f"{revision}.home")
        return Path(folder) if folder else None

    def note_imports(self, plugin: FilePlugin) -> None:
        """Record the files that `known_as` let pass for release 1's."""
        earlier = replace(plugin, imports=None).digest
        publish(self.path / f"{earlier}.imports", json.dumps(plugin.imports).encode())

    def require_trust(self, digest: str, training: Path) -> None:
        """Refuse code that may be someone else's. `training` records a run that used it."""
        plugin = self.read(digest)
        if _mark_of_trust(plugin).exists():
            return
        if isinstance(plugin, FilePlugin):
            from_release_1 = "checksum" not in read_json(self.file(digest))
            if self._in_working_folder(plugin) or (from_release_1 and _written_here(training)):
                return
        raise UntrustedCode(
            f"this run needs the code of {plugin.main}, stored in {self.file(digest)}, which you "
            "have not run before. It could do anything that you can. If you trust its source, "
            "add --trust (in Python, trust=True)."
        )

    def _in_working_folder(self, plugin: FilePlugin) -> bool:
        """Or just below it, but not in a subfolder that results came in."""
        here = Path.cwd()
        below = [f for f in here.iterdir() if not self.path.is_relative_to(f)]
        below = [folder for folder in below if not any(folder.glob("*.runs"))]
        for folder in here, *below:
            with suppress(UsageError):
                if FilePlugin.read(folder / plugin.main).sources == plugin.sources:
                    return True
        return False


def _written_here(training: Path) -> bool:
    """This user trained the run in place: no copy or archive can set a file's change time."""
    status, record = training.stat(), read_json(training)
    mine = not hasattr(os, "getuid") or status.st_uid == os.getuid()
    written = datetime.fromisoformat(record["written_at"]).timestamp()
    return mine and 0 <= status.st_ctime - written < 3
