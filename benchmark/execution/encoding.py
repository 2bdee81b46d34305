"""Running a trained model over the rows that get scored."""

from collections import defaultdict

import numpy as np
import torch

from disbench.datasets import Dataset, Split
from disbench.models import Method, SeededNoise, as_floats
from disbench.store.codes import CachedCodes

SCORED_ROWS = 15_000
_CHUNK = 500


class Encoder:
    """Encodes the first `SCORED_ROWS` of a split. The images stay on the device between models."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self._dataset, self._device = dataset, device
        self._rows, self._images = np.zeros(0, int), torch.zeros(0)

    @torch.no_grad()
    def encode(self, model: Method, split: Split, part: str, seed: int) -> CachedCodes:
        rows, info = getattr(split, part)[:SCORED_ROWS], self._dataset.info
        if not np.array_equal(rows, self._rows):
            self._images = torch.from_numpy(self._dataset.images(rows)).to(self._device)
            self._rows = rows
        dtype = next(model.parameters()).dtype
        noise = SeededNoise(seed, self._device, dtype)
        parts = defaultdict(list)
        for pixels in self._images.split(_CHUNK):
            images = as_floats(pixels, dtype)
            codes = model.encode(images)
            parts["codes"].append(codes.mean)
            if codes.logvar is not None:
                parts["logvar"].append(codes.logvar)
            else:
                parts["partial_logvar"].append(model.partial_logvar(images))
            for name, values in model.bound(images, noise).items():
                parts[f"extra_{name}"].append(values)
        arrays = {name: torch.cat(chunks).cpu().numpy() for name, chunks in parts.items()}
        arrays["rows"] = rows.astype(np.int32)
        if info.factor_names:
            arrays["factors"] = self._dataset.factors[rows].astype(np.int32)
            trained_on = self._dataset.factors[split.train[:SCORED_ROWS]]
            arrays["training_factors"] = trained_on.astype(np.min_scalar_type(trained_on.max()))
        layout = {
            "factor_names": info.factor_names,
            "categorical": info.categorical,
            "blocks": model.blocks(),
            "sensitive": model.sensitive(),
            "discrete": model.discrete_variables(),
        }
        return CachedCodes(arrays, layout)
