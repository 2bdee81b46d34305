"""The names that a study can use."""

from dataclasses import dataclass, field
from typing import Any

from disbench import departures
from disbench.base.errors import UsageError, unknown
from disbench.runs.kinds import DATA, METRIC, MODEL, NETWORK, REGIME

_KINDS = {
    "models": MODEL,
    "architectures": NETWORK,
    "metrics": METRIC,
    "datasets": DATA,
    "regimes": REGIME,
}

_DEPARTURES = {
    "models": departures.MODELS,
    "architectures": departures.NETWORKS,
    "metrics": departures.METRICS,
}


@dataclass(frozen=True)
class Description:
    summary: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The defaults. A setting that has none is `...`."""
    remarks: list[str] = field(default_factory=list)


def list_names(kind: str) -> dict[str, Description]:
    """The built-in studies, models, architectures, metrics, datasets or regimes."""
    if kind == "studies":
        from disbench.study.locate import bundled_studies
        from disbench.study.yamlfile import read_yaml

        return {name: _study(read_yaml(path).plain()) for name, path in bundled_studies().items()}
    if kind not in _KINDS:
        raise UsageError(unknown("kind", kind, ["studies", *_KINDS]))
    found = {name: _component(name, part) for name, part in _KINDS[kind].built_in.items()}
    for name, declared in _DEPARTURES.get(kind, {}).items():
        about = found[name]
        for departure in (d for d in declared if d.variant):
            when = (
                "a variant of ours" if departure.when(about.settings) else "has a variant of ours"
            )
            about.remarks.append(f"{when}: {departure.text}")
    return found


def _study(study: dict[str, Any]) -> Description:
    profiles = ", ".join(study.get("profiles", ()))
    return Description(study.get("note", ""), {}, [f"profiles: {profiles}"] if profiles else [])


def _component(name: str, component: Any) -> Description:
    fields = getattr(getattr(component, "Settings", component), "model_fields", {})
    settings = {
        key: ... if info.is_required() else info.get_default(call_default_factory=True)
        for key, info in fields.items()
    }
    remarks = []
    if outputs := getattr(component, "outputs", None):
        parts = (f"{name}.{part}".rstrip(".") + f" ({way})" for part, way in outputs.items())
        remarks.append(f"scores (and which way is better): {', '.join(parts)}")
    if reason := getattr(component, "unstackable", None):
        remarks.append(f"trains one run at a time: {reason}")
    summary = " ".join((component.__doc__ or "").split("\n\n")[0].split())
    return Description(summary, settings, remarks)
