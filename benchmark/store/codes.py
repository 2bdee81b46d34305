"""Cached codes: all that most metrics need of a checkpoint, as an `.npz` without pickles."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from disbench.metrics import Sample, make_sample
from disbench.store.files import publish, set_aside

_EXTRA = "extra_"


class DamagedCodes(Exception):
    """The file was cut short or overwritten."""


@dataclass(frozen=True)
class CachedCodes:
    """`arrays` holds `codes`, `rows`, and `factors`, `logvar` and `extra_*` where they exist."""

    arrays: dict[str, np.ndarray]
    layout: dict[str, Any]  # factor_names, categorical, blocks, sensitive

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays.values())

    def sample(self, decoder: Any = None) -> Sample:
        """The rows are in random order. Two thirds fit predictors, and the rest test them."""
        arrays = self.arrays
        return make_sample(
            arrays["codes"],
            arrays.get("factors"),
            train_rows=2 * len(arrays["codes"]) // 3,
            logvar=arrays.get("logvar"),
            extras={k.removeprefix(_EXTRA): v for k, v in arrays.items() if k.startswith(_EXTRA)},
            decoder=decoder,
            **self.layout,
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
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
            set_aside(path)
            raise DamagedCodes(
                f"{path} is damaged. It was set aside, and the next `bench run` makes it anew."
            ) from error
        return cls(arrays, layout)
