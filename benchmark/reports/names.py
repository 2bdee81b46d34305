"""Short labels: a name, with only those of its settings that tell it from its namesakes."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from disbench.spec import Params, whole_numbers


class Named(NamedTuple):
    """A data set, regime, model or metric, with its settings."""

    name: str
    params: Params

    def without(self, key: str) -> "Named":
        return Named(self.name, {k: v for k, v in self.params.items() if k != key})


def spelled(value: Any) -> str:
    """A setting's value without spaces or quotes, and with 4.0 as 4."""
    if isinstance(value, str):
        return value
    text = json.dumps(whole_numbers(value), separators=(",", ":"), ensure_ascii=False)
    return text.replace('"', "")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def differences(entries: Sequence[Named]) -> list[list[str]]:
    """For each entry, `key=value` for every setting in which the entries of its name differ."""
    namesakes = defaultdict(list)
    for name, params in entries:
        namesakes[name].append(params)
    varying = {
        name: [
            key
            for key in dict.fromkeys(key for params in group for key in params)
            if len({repr(params.get(key, ...)) for params in group}) > 1
        ]
        for name, group in namesakes.items()
    }
    return [
        [f"{key}={spelled(params[key])}" for key in varying[name] if key in params]
        for name, params in entries
    ]


def titles(entries: Sequence[Named]) -> list[str]:
    return [" ".join([e.name, *d]) for e, d in zip(entries, differences(entries), strict=True)]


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


def listed(items: Sequence[str], most: int = 6) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
