"""Plugins as a results folder keeps them, and whether this user may run them unasked."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from disbench.base.errors import StorageError, UsageError
from disbench.plugins import FilePlugin, LivePlugin, Plugin
from disbench.plugins.witness import Witness
from disbench.spec import WITNESS_KEY, Estimator, Params, RunSpec, with_inputs
from disbench.store.files import publish, publish_json, read_json


class UntrustedCode(UsageError):
    """Stored code that this user has never run."""


def metric_code(estimator: Estimator) -> Params:
    """The hashes in a plugin's `version`, under the keys that a run's settings have for them."""
    _, source, witness, *_ = *estimator.version.split("+"), "", ""
    return {"plugins": {estimator.name: source}, WITNESS_KEY: witness} if source else {}


def code_of(
    runs: Iterable[RunSpec], estimators: Iterable[Estimator] = ()
) -> Iterator[tuple[Params, str]]:
    """The settings and the witness's name of each run's models, regime and data, then metrics'."""
    for run in runs:
        for model in with_inputs([run]):
            key = "revision" if model.kind == "own_encoder" else WITNESS_KEY
            yield model.params, model.params.get(key, "")
        yield run.regime_params, run.regime_params.get(WITNESS_KEY, "")
        yield run.dataset_params, run.dataset_params["fingerprint"]
    for params in map(metric_code, estimators):
        yield params, params.get(WITNESS_KEY, "")


def _content(plugin: Plugin) -> Params:
    return {key: value for key, value in asdict(plugin).items() if key != "source_hash"}


def _checksum(plugin: Plugin) -> str:
    return hashlib.sha256(json.dumps(_content(plugin), sort_keys=True).encode()).hexdigest()


def _mark_of_trust(plugin: Plugin) -> Path:
    return platformdirs.user_state_path("disbench") / "trusted" / _checksum(plugin)


@dataclass(frozen=True)
class Version:
    """What some plugins computed in one `case`: one set of settings, on one shape of data."""

    case: str
    name: str  # as runs store it
    sources: dict[str, str]
    witness: Witness
    released: bool  # the name is an earlier release's
    copies: dict[str, str] = field(default_factory=dict)  # the stored files that workers load


@dataclass(frozen=True)
class CodeFolder:
    """`plugins/` in a results folder."""

    path: Path

    def file(self, digest: str) -> Path:
        return self.path / f"{digest}.json"

    def read(self, digest: str) -> Plugin:
        """Runs nothing."""
        with suppress(TypeError, AttributeError, KeyError, SyntaxError):
            data = read_json(self.file(digest))
            checksum = data.pop("checksum", None)
            plugin = LivePlugin(**data) if "pickled" in data else FilePlugin(**data)
            unsealed = checksum is None and isinstance(plugin, FilePlugin)
            named = digest in (plugin.digest, plugin.source_hash)
            if named and (unsealed or checksum == _checksum(plugin)):
                return plugin
        raise UsageError(
            f"the stored code {self.file(digest)} is missing, or does not match its hash, so it "
            "is not run. Running its study again restores it."
        )

    def copies_of(self, params: Params, witness: str = "") -> dict[str, str]:
        """The files that hold the plugins of these stored settings, by the plugins' names."""
        witness = witness or params.get(WITNESS_KEY, "")
        sources = params.get("plugins", {})
        for version in self.versions(witness) if witness and sources else ():
            if version.sources == sources:
                return version.copies
        later = {name: self.successor(source) for name, source in sources.items()}
        return sources | {name: now for name, now in later.items() if self.file(now).exists()}

    def plugins_of(self, params: Params, witness: str = "") -> dict[str, Plugin]:
        return {name: self.read(copy) for name, copy in self.copies_of(params, witness).items()}

    def keep(self, plugin: Plugin) -> str:
        """Store a plugin of the user's own, who may from now on run it from any results folder."""
        name = plugin.source_hash if isinstance(plugin, FilePlugin) else plugin.digest
        publish_json(self.file(name), _content(plugin) | {"checksum": _checksum(plugin)})
        with suppress(StorageError):  # a read-only home only means that `--trust` is needed
            publish(_mark_of_trust(plugin), b"", durable=False)
        return name

    def versions(self, name: str = "*") -> list[Version]:
        found = map(read_json, sorted(self.path.glob(f"*-{name}.witness")))
        return [Version(**version) for version in found if version]

    def note(self, version: Version) -> None:
        path = self.path / f"{version.case}-{version.name}.witness"
        if read_json(path) != asdict(version):
            publish_json(path, asdict(version))

    def note_successor(self, released: str, source_hash: str) -> None:
        """Record that code which an earlier release stored has this source."""
        publish_json(self.path / f"{released}.source", source_hash)

    def successor(self, released: str) -> str:
        return read_json(self.path / f"{released}.source") or ""

    def note_home(self, revision: str, folder: Path) -> None:
        """Record where an encoder's weights are. They may be large, so they are not copied."""
        publish_json(self.path / f"{revision}.home", str(folder))

    def home(self, revision: str) -> Path | None:
        folder = read_json(self.path / f"{revision}.home")
        return Path(folder) if folder else None

    def require_trust(self, digest: str) -> None:
        """Refuse code that may be someone else's."""
        plugin = self.read(digest)
        if _mark_of_trust(plugin).exists():
            return
        if isinstance(plugin, FilePlugin) and self._in_working_folder(plugin):
            return
        raise UntrustedCode(
            f"this run needs the code of {plugin.main}, stored in {self.file(digest)}, which you "
            "have not run before. That code would run with all your permissions. If you trust "
            "its source, add --trust (in Python, trust=True)."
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
