"""Cached codes: all that most metrics need of a checkpoint, as an `.npz` without pickles."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from disbench.base.factors import UNKNOWN, Factor
from disbench.metrics import Sample, make_sample
from disbench.store.files import publish, set_aside

_EXTRA = "extra_"
_DAMAGE = zipfile.BadZipFile, ValueError, KeyError, EOFError


class DamagedCodes(Exception):
    """The file was cut short or overwritten."""


@dataclass(frozen=True)
class CachedCodes:
    """`arrays` holds `rows`, those of a `Sample` that exist, and its extras as `extra_*`."""

    arrays: dict[str, np.ndarray]
    layout: dict[str, Any]  # factor_names, categorical, blocks, sensitive, discrete, tied_pairs

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays.values())

    def sample(self, decoder: Any = None, training: Sample | None = None) -> Sample:
        """The rows are in random order. Two thirds fit predictors, and the rest test them."""
        arrays, layout = self.arrays, dict(self.layout)
        columns = zip(
            layout.pop("factor_names"), np.transpose(arrays.get("factors", ())), strict=True
        )
        trained_on = arrays.get("training_factors")
        if trained_on is not None:
            trained_on = trained_on[(trained_on != UNKNOWN).all(axis=1)]
        return make_sample(
            arrays["codes"],
            [Factor.of(name, column, column != UNKNOWN) for name, column in columns] or None,
            train_rows=2 * len(arrays["codes"]) // 3,
            logvar=arrays.get("logvar"),
            partial_logvar=arrays.get("partial_logvar"),
            extras={k.removeprefix(_EXTRA): v for k, v in arrays.items() if k.startswith(_EXTRA)},
            decoder=decoder,
            training_factors=trained_on,
            training=training,
            **layout,
        )

    def publish(self, path: Path) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, layout=json.dumps(self.layout), **self.arrays)
        publish(path, buffer.getvalue())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as file:
                arrays = dict(file)
            layout = json.loads(arrays.pop("layout").item())
        except _DAMAGE as error:
            set_aside(path)
            raise DamagedCodes(
                f"{path} is damaged. It was set aside, and the next `bench run` makes it anew."
            ) from error
        return cls(arrays, layout)


def metrics_to_encode_for(path: Path) -> set[str]:
    """The metrics for which these codes must be cached anew, since earlier releases kept less."""
    with suppress(OSError, *_DAMAGE), path.open("rb") as raw, np.load(raw) as file:
        layout = json.loads(file["layout"].item())
        names = set() if "tied_pairs" in layout else {"pairwise_entanglement"}
        if "discrete" not in layout:
            names |= {"fairness"} if "logvar" in file else {"fairness", "mig_sampling"}
            names |= {"mig", "modularity"} if layout["blocks"] else set()
        return names
    return set()
