"""Titles: a label or a name, with only the settings that tell it from its namesakes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from disbench.spec import Params, RunSpec, whole_numbers
from disbench.store.labels import Labels, variant

KINDS = ("dataset", "regime", "model")
POOLED = "pooled"
_TOLD = ("gvae", "mlvae")
_UNEVEN = ("steps", "likelihood", "train.optimizer", "train.lr_schedule", "train.grad_clip")
"""Shown wherever trained models differ in them."""


class Named(NamedTuple):
    """A data set, regime, model or metric, with its settings."""

    name: str
    params: Params
    label: str | None = None
    old: bool = False  # it is an earlier version of a plugin

    @property
    def shown(self) -> str:
        return (self.label or self.name) + " (old)" * self.old

    def answers_to(self, text: str) -> bool:
        """`text` is its name or label, followed by any of its settings as `key=value`."""
        own = {f"{key}={spelled(value)}" for key, value in self.params.items()}
        return any(
            f"{text} ".startswith(f"{start} ") and own.issuperset(text[len(start) :].split())
            for start in (self.shown, self.name)
        )

    @property
    def supervision(self) -> str:
        """What a model learned from besides images, if anything."""
        kinds = {
            "pairing": "pairs, and which factors changed" if self.name in _TOLD else "pairs",
            "labelled_rows": f"{self.params.get('labelled_rows')} labelled rows",
            "sensitive": "labels of its sensitive factors",
        }
        return " and ".join(text for key, text in kinds.items() if self.params.get(key))

    def without(self, key: str) -> "Named":
        return self._replace(params={k: v for k, v in self.params.items() if k != key})


def spelled(value: Any) -> str:
    """A setting's value without spaces or quotes, and with 4.0 as 4."""
    if isinstance(value, str):
        return value
    text = json.dumps(whole_numbers(value), separators=(",", ":"), ensure_ascii=False)
    return text.replace('"', "")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def differences(entries: Sequence[Named], across: Sequence[str] = ()) -> list[list[str]]:
    """For each entry, `key=value` where its namesakes differ, or `across` the trained entries."""
    sizes = Counter((entry.shown, entry.name) for entry in entries)
    values = Counter((e.shown, e.name, k, repr(v)) for e in entries for k, v in e.params.items())
    trained = {k: {repr(e.params.get(k)) for e in entries if e.params.get("steps")} for k in across}
    names = Counter(shown for shown, _ in sizes)
    return [
        [f"name={e.name}"] * (names[e.shown] > 1 and e.label not in (None, e.name))
        + [
            f"{key}={spelled(value)[: 15 if key == 'fingerprint' and e.name == 'user' else None]}"
            for key, value in e.params.items()
            if values[e.shown, e.name, key, repr(value)] < sizes[e.shown, e.name]
            or trained.get(key, set()) - {repr(value)}
        ]
        for e in entries
    ]


def _without_hashes(entry: Named) -> Named:
    entry = entry.without("plugins")
    return entry if "steps" in entry.params else entry.without("revision")


def _few_hashes(entries: Sequence[Named]) -> list[Named]:
    """Hashes of code and of weights are long, so they are kept only where nothing else differs."""
    plain = [_without_hashes(entry) for entry in entries]
    whole = defaultdict(set)
    for entry, bare in zip(entries, plain, strict=True):
        whole[repr(bare)].add(repr(entry))
    return [e if len(whole[repr(p)]) > 1 else p for e, p in zip(entries, plain, strict=True)]


def titles(entries: Sequence[Named]) -> list[str]:
    """Unlike entries never share a title, whatever their labels, so titles can be grouped by."""
    holders: dict[str, dict[str, int]] = defaultdict(dict, {POOLED: {"": 1}})
    found = []
    for entry, apart in zip(entries, differences(_few_hashes(entries), _UNEVEN), strict=True):
        title = " ".join([entry.shown, *apart])
        number = holders[title].setdefault(repr(entry[:2]), len(holders[title]) + 1)
        found.append(title if number == 1 else f"{title} #{number}")
    return found


def run_titles(runs: Sequence[RunSpec], labels: Labels) -> dict[str, list[str]]:
    """For each of the `KINDS`, every run's title."""
    found = {}
    for kind, key in zip(KINDS, ("dataset_params", "regime_params", "params"), strict=True):
        pairs = [(getattr(run, kind), whole_numbers(getattr(run, key))) for run in runs]
        found[kind] = titles([Named(*pair, labels.get(variant(kind, *pair))) for pair in pairs])
    return found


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
