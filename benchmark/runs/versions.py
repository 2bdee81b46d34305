"""Which version of a user's part this is: one that the results already know, or a new one."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from disbench.base.errors import UsageError, first_line
from disbench.plugins import FilePlugin, Plugin
from disbench.plugins.witness import Witness, agree, rounded_hash
from disbench.spec import WITNESS_KEY, Params, digest
from disbench.store.folders import ResultsFolder
from disbench.store.plugins import CodeFolder, Version
from disbench.store.upgrades import released_copy

Observe = Callable[[dict[str, Plugin]], Witness]
_BLIND = "not witnessed"
_ELSEWHERE = 1e-3
"""The tolerance of a worker's check, which may run on another kind of machine."""


class Versions:
    """Names the versions that a study uses. `results` hold the earlier ones, whose names stand."""

    def __init__(self, results: ResultsFolder | None) -> None:
        self.results = results
        self.remarks: list[str] = []
        self._used: dict[tuple, tuple[Version, dict[str, Plugin]]] = {}
        self._released: dict[int, tuple[Plugin, str, bool]] = {}
        self._steady: set[str] = set()

    @cached_property
    def _stored(self) -> list[Version]:
        return self.results.code.versions() if self.results else []

    def _source(self, plugin: Plugin) -> tuple[str, bool]:
        """What runs call its source, and whether an earlier release stored this very code."""
        if id(plugin) not in self._released:
            found = self.results and released_copy(self.results.code, plugin)
            self._released[id(plugin)] = plugin, *(found or (plugin.source_hash, False))
        return self._released[id(plugin)][1:]

    def name(
        self,
        about: Params,
        plugins: dict[str, Plugin],
        observe: Observe,
        released: Callable[[dict[str, str]], str | None] = lambda sources: "",
        seen: Witness | None = None,
    ) -> tuple[dict[str, str], str]:
        """What runs store of this code: (a hash of each source, the name of the witness).

        `about` is all else that the witness depends on. `released` gives the name under which
        an earlier release stored the same, which is "" where it had no witness. `seen` is what
        `observe` has given already.
        """
        sources = {name: self._source(plugin)[0] for name, plugin in plugins.items()}
        case = digest([about, sources])
        if (key := (case, *map(id, plugins.values()))) in self._used:
            return sources, self._used[key][0].name
        earlier = [
            v for v in (*self._stored, *(v for v, _ in self._used.values())) if v.case == case
        ]
        witness = self._observed(plugins, observe, earlier, seen)
        version = next((v for v in earlier if agree(v.witness, witness)), None)
        if version is None:
            changed = earlier or any(v.sources == sources and not v.released for v in self._stored)
            as_released = all(self._source(plugin)[1] for plugin in plugins.values())
            name = released(sources) if as_released and not changed else None
            # A run goes on from one with fewer steps only if their witnesses share a name.
            new = digest([about | {"steps": None}, sources, rounded_hash(witness)])
            version = Version(
                case, new if name is None else name, sources, witness, name is not None
            )
        self._used[key] = version, plugins
        return sources, version.name

    def params(self, about: Params, plugins: dict[str, Plugin], observe: Observe) -> Params:
        """`name`, as the keys of a run's settings. Built-ins have none."""
        if not plugins:
            return {}
        sources, witness = self.name(about, plugins, observe)
        return {"plugins": sources} | ({WITNESS_KEY: witness} if witness else {})

    def _observed(
        self,
        plugins: dict[str, Plugin],
        observe: Observe,
        earlier: list[Version],
        seen: Witness | None,
    ) -> Witness:
        names = " and ".join(plugins)
        try:
            witness = seen or observe(plugins)
            known = names in self._steady or any(agree(v.witness, witness) for v in earlier)
            if known or agree(witness, observe(plugins)):
                self._steady.add(names)
                return witness
            cause = "it gives different numbers each time, even with the same seed"
        except (Exception, SystemExit) as error:
            cause = f"it fails on made-up input ({first_line(error)})"
        self.remarks.append(
            f"Warning: {names} is known by its source alone, because {cause}. If a file that it "
            "reads changes, such as its weights, disbench will not notice."
        )
        exact = [p.digest for p in plugins.values() if not isinstance(p, FilePlugin)]
        return {_BLIND: [], **{digest: [] for digest in exact}}

    def keep(self, code: CodeFolder) -> None:
        """Store the plugins and their witnesses, for workers and for later."""
        witnesses: dict[int, list[str]] = defaultdict(list)
        for version, plugins in self._used.values():
            for plugin in plugins.values():
                witnesses[id(plugin)].append(version.name)
        copies = {}
        for key, (plugin, source, _) in self._released.items():
            if source != plugin.source_hash:
                code.note_successor(source, plugin.source_hash)
            if not isinstance(plugin, FilePlugin):  # its weights are in it, and not in its source
                plugin = replace(plugin, digest=digest([source, sorted(witnesses[key])]))
            copies[key] = code.keep(plugin)
        for version, plugins in self._used.values():
            code.note(replace(version, copies={n: copies[id(p)] for n, p in plugins.items()}))


def require_same(
    code: CodeFolder, name: str, observe: Callable[[], Witness], what: str, slack: float = 1
) -> bool:
    """Refuse code that no longer gives the witness called `name`. False if there is no telling."""
    recorded = [v.witness for v in code.versions(name) if _BLIND not in v.witness] if name else []
    if not recorded:
        return False
    try:
        now = observe()
    except Exception:
        return False  # if the real work fails too, it will say why
    if not any(agree(then, now, _ELSEWHERE * slack) for then in recorded):
        raise changed(what)
    return True


def changed(what: str) -> UsageError:
    return UsageError(
        f"the weights that {what} reads changed after this run was planned, or another of its "
        "files did, so it now computes different numbers. Run the study again."
    )
