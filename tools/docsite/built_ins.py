"""An entry for each built-in method, network, encoder, metric, data set or regime."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from disbench.datasets import DatasetSpec, UserData
from docsite.settings import Setting, settings_of, settings_table
from docsite.writing import blocks, docstring, names


def _settings(name: str, kind: Any) -> list[Setting]:
    model = getattr(kind, "Settings", kind)
    return settings_of(model, name) if hasattr(model, "model_fields") else []


def _scores(name: str, kind: Any) -> str:
    parts = kind().all_outputs().items() if hasattr(kind, "outputs") else ()
    scores = [f"`{f'{name}.{part}'.rstrip('.')}` ({way} is better)" for part, way in parts]
    return f"**Score{'s' * (len(scores) > 1)}:** {', '.join(scores)}." if scores else ""


def _contents(kind: Any) -> str:
    """What a data set holds at its default settings."""
    if not (isinstance(kind, type) and issubclass(kind, DatasetSpec)):
        return ""
    spec = kind()
    held, (train, test) = spec.contents(), spec.sizes()
    height, width, channels = held.image_shape
    factors = (
        f"`{name}` ({size}{', categorical' if name in held.categorical else ''})"
        for name, size in held.factors.items()
    )
    facts = [
        f"- **Images:** {len(held):,} of {height} × {width} pixels, "
        f"{'grey' if channels == 1 else 'RGB'}.",
        f"- **Factors, with their numbers of values:** {', '.join(factors)}.",
        f"- **Default pair:** {names(held.default_pair or ()) or 'none'}.",
        f"- **Default rows:** {train:,} for training and {test:,} for testing.",
    ]
    return "\n".join(facts)


def entries(kinds: Mapping[str, Any], plural: str, heading: str) -> str:
    """A setting that most of them have in the same form is described once, before the entries."""
    settings = {name: _settings(name, kind) for name, kind in kinds.items()}
    counts = Counter(setting for own in settings.values() for setting in own)
    shared = [setting for setting, count in counts.items() if count > max(3, len(kinds) / 2)]
    anchor = f"settings-that-most-{plural.replace(' ', '-')}-share"
    parts = [" · ".join(f"[`{name}`](#{name})" for name in kinds)] if any(counts) else []
    if shared:
        parts += [f"{heading} Settings that most {plural} share", settings_table(shared)]
    for name, kind in kinds.items():
        own = [setting for setting in settings[name] if setting not in shared]
        parts += [
            f"{heading} `{name}`",
            docstring(kind, name),
            _scores(name, kind),
            _contents(kind),
        ]
        parts.append(settings_table(own))
        if common := ", ".join(setting.name for setting in settings[name] if setting in shared):
            parts.append(
                f"It {'also ' * bool(own)}takes the [shared settings](#{anchor}) {common}."
            )
    return blocks(*parts)


def user_data(heading: str) -> str:
    return settings_table(settings_of(UserData, "your own data"))
