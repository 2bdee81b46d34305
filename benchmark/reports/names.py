"""Titles: a label or a name, with only the settings that tell it from its namesakes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from disbench.departures import VARIANT, Departure, variants
from disbench.spec import (
    CODE_KEYS,
    INPUT_KEY,
    INPUT_VERSION_KEY,
    WITNESS_KEY,
    Params,
    whole_numbers,
)

KINDS = ("dataset", "regime", "model")
PARAMS = {"dataset": "dataset_params", "regime": "regime_params", "model": "params"}
POOLED, OLD, TUNED = "pooled", "(old)", "(tuned)"
_KNOW_WHICH_FACTORS_CHANGED = ("gvae", "mlvae")
_UNEVEN: tuple[str, ...] = (
    "steps",
    "likelihood",
    "train.optimizer",
    "train.lr_schedule",
    "train.grad_clip",
)
_UNEVEN += (INPUT_KEY, f"{INPUT_KEY}.source")
"""Shown wherever trained models differ in them."""


class Named(NamedTuple):
    """A data set, regime, model or metric, with its settings. `likeness` sets the last four."""

    name: str
    params: Params
    label: str | None = None
    kind: str | None = None  # dataset, regime, metric, or the kind of a model's runs
    mark: str = ""  # follows its name in every title
    twin: str = ""  # its label, where a study holds its settings with other weights too
    pinned: bool = False  # the same without labels, so that its weights count as a setting
    departures: tuple[Departure, ...] = ()  # of a model

    @property
    def shown(self) -> str:
        ours = VARIANT if self.is_variant else ""
        return " ".join(filter(None, [self.label or self.name, self.mark, ours]))

    @property
    def is_variant(self) -> bool:
        return bool(variants(self.departures))

    @property
    def old(self) -> bool:
        return OLD in self.mark

    @property
    def plugins(self) -> dict[str, str]:
        return self.params.get("plugins", {})

    @property
    def version(self) -> int:
        """A data set or a regime has none, though a setting of theirs may be called so."""
        stored = str(self.params.get("version"))
        return int(stored) if stored.isdigit() and self.kind not in KINDS else 0

    @property
    def settings(self) -> Params:
        """Without the hashes of its source and of what that computes, which `mark` stands for."""
        hashes = ["plugins", WITNESS_KEY, INPUT_VERSION_KEY]
        if self.pinned:
            hashes = ["plugins"]
        elif self.kind in ("encoder", "own_encoder"):
            hashes.append("revision")
        elif self.kind == "dataset" and self.plugins:
            hashes.append("fingerprint")
        return {key: value for key, value in self.params.items() if key not in hashes}

    @property
    def lineage(self) -> tuple:
        """The same for all settings of one version of it."""
        own = self.name in self.plugins
        return self.name, own, self.version, self.mark, self.twin, self.is_variant

    @property
    def likeness(self) -> str:
        """The same for what is alike, on any data."""
        return repr((self.lineage, self.settings))

    @property
    def in_full(self) -> Params:
        """All that was stored, with its name where a label hides that."""
        return ({"name": self.name} if self.label else {}) | self.params

    def answers_to(self, text: str) -> bool:
        """`text` is its name or label, followed by any of its settings as `key=value`."""
        own = set(assignments(self.params))
        return any(
            f"{text} ".startswith(f"{start} ") and own.issuperset(text[len(start) :].split())
            for start in (self.shown, self.label or self.name, self.name)
        )

    @property
    def supervision(self) -> str:
        """What a model learned from besides images, if anything."""
        pairs = "pairs"
        if self.name in _KNOW_WHICH_FACTORS_CHANGED:
            pairs += ", and which factors changed"
        elif self.params.get("threshold") == "known":
            pairs += ", and how many factors changed"
        kinds = {
            "pairing": pairs,
            "labelled_rows": f"{self.params.get('labelled_rows')} labelled rows",
            "sensitive": "labels of its sensitive factors",
        }
        found = [text for key, text in kinds.items() if self.params.get(key)]
        return " and ".join(found) if self.kind == "method" else ""

    def without(self, *keys: str) -> "Named":
        return self._replace(params={k: v for k, v in self.params.items() if k not in keys})


def trial_mark(validation: object) -> str:
    """It keeps a trial apart from a final run with its settings, and from the other kind's."""
    return f"({validation} trial)" if isinstance(validation, str) else ""


def spelled(value: Any) -> str:
    """A setting's value without spaces or quotes, and with 4.0 as 4."""
    if isinstance(value, str):
        return value
    text = json.dumps(whole_numbers(value), separators=(",", ":"), ensure_ascii=False)
    return text.replace('"', "")


def assignments(params: Params) -> list[str]:
    return [f"{key}={spelled(value)}" for key, value in params.items()]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def differences(entries: Sequence[Named], across: Sequence[str] = ()) -> list[list[str]]:
    """For each entry, `key=value` where its namesakes differ, or `across` the trained entries."""
    keys, settings = [(e.shown, e.name) for e in entries], [e.settings for e in entries]
    sizes, names = Counter(keys), Counter(shown for shown, _ in set(keys))
    values = Counter(
        (key, k, repr(v)) for key, own in zip(keys, settings, strict=True) for k, v in own.items()
    )
    methods = [e.params for e in entries if e.kind == "method" and e.params.get("steps") != 0]
    trained = {k: {repr(params.get(k)) for params in methods} for k in across}
    found = []
    for e, key, own in zip(entries, keys, settings, strict=True):
        apart = {"name": e.name} if names[e.shown] > 1 and e.label not in (None, e.name) else {}
        for k, v in own.items():
            if values[key, k, repr(v)] < sizes[key] or trained.get(k, set()) - {repr(v)}:
                apart[k] = v[:15] if (e.name, k) == ("user", "fingerprint") else v
        found.append(assignments(apart))
    return found


def titles(entries: Sequence[Named]) -> list[str]:
    """Unlike entries never share a title, whatever their labels, so titles can be grouped by."""
    holders: dict[str, dict[str, int]] = defaultdict(dict, {POOLED: {"": 1}})
    found = []
    for entry, apart in zip(entries, differences(entries, _UNEVEN), strict=True):
        title = " ".join([entry.shown, *apart])
        number = holders[title].setdefault(entry.likeness, len(holders[title]) + 1)
        found.append(title if number == 1 else f"{title} #{number}")
    return found


def method_titles(models: Sequence[Named]) -> list[str]:
    """Without their settings."""
    code = [{key: v for key, v in m.params.items() if key in CODE_KEYS} for m in models]
    return titles([m._replace(params=own) for m, own in zip(models, code, strict=True)])


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def slug(*parts: str) -> str:
    """A file name, or an anchor, that is safe whatever the parts hold."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(parts)).strip("-")[:100]
