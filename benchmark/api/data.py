"""Fetch, import and preview data sets."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disbench.base.errors import unknown
from disbench.base.text import known_name
from disbench.datasets import DATASETS, DataError, DatasetSpec, Regime, Split, UserData, split
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.catalog import find_dataset, validated
from disbench.runs.components import Catalog
from disbench.runs.kinds import DATA, REGIME

NameOrPath = str | os.PathLike[str]
Settings = Mapping[str, Any] | None


def find_data(given: NameOrPath | type, settings: Settings) -> DatasetSpec:
    if isinstance(given, type) or ".py:" in str(given):
        return validated(Catalog(Path()).find(DATA, given)[1], settings or {})
    return find_dataset(given, settings or {})


def find_regime(entry: Any) -> tuple[str, Regime]:
    """The name and the settings of a name, a class, or an entry as in a study."""
    given = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
    name, kind = Catalog(Path()).find(REGIME, given.pop("name", ""))
    return name, validated(kind, given)


def fetch_dataset(
    name: NameOrPath, settings: Settings = None, progress: Progress | None = None
) -> DatasetSpec:
    """Download, check and convert a data set, unless it is ready."""
    spec = find_data(name, settings)
    spec.prepare(progress)
    return spec


def import_dataset(
    name: str,
    path: str | os.PathLike[str],
    settings: Settings = None,
    progress: Progress | None = None,
    *,
    check_hashes: bool = True,
) -> BuiltinData:
    """Check and convert a built-in set's official files, at `path` or in it."""
    name = known_name(name, DATASETS)
    if name not in DATASETS:
        raise DataError(
            f"{unknown('data set', name, DATASETS)} Your own data needs no import: give a study "
            f"`dataset: {{path: {path}}}`."
        )
    # Only dSprites' official source has a file to import.
    source = {"source": "official"} if name == "dsprites" else {}
    spec = validated(DATASETS[name], {**source, **(settings or {})})
    spec.import_files(Path(path), progress, check_hashes=check_hashes)
    return spec


@dataclass(frozen=True, eq=False)
class Preview:
    """The rows that a regime draws from a data set."""

    title: str
    spec: DatasetSpec
    rows: Split

    def figure(self) -> Any:
        """Sample images beside the joint distribution, as a matplotlib figure."""
        from disbench.datasets.preview import draw_preview

        return draw_preview(self.spec.load(), self.rows, self.title)

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            self.figure().savefig(path, dpi=120, bbox_inches="tight")
        except OSError as error:
            raise DataError(f"Cannot write {path}: {error.strerror}. Choose another.") from error


def preview_dataset(
    name: NameOrPath,
    regime: str | Mapping[str, Any] = "independent",
    settings: Settings = None,
    progress: Progress | None = None,
) -> Preview:
    """`regime` is a name, or an entry as in a study."""
    spec = find_data(name, settings)
    regime_name, chosen = find_regime(regime)
    if not isinstance(spec, UserData):  # Refuse bad settings before a long download.
        chosen.resolve(spec.info())
    spec.prepare(progress)
    chosen = chosen.resolve(spec.info())
    details = chosen.model_dump(mode="json", exclude_none=True)
    described = ", ".join([regime_name, *(f"{key}: {value}" for key, value in details.items())])
    return Preview(f"{name}: {described}".replace("'", ""), spec, split(spec, chosen))
