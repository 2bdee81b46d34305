"""Running a model over the rows that get scored."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch

from disbench.datasets import Dataset, Split
from disbench.models import Encoder, Method, SeededNoise, as_floats
from disbench.store.codes import CachedCodes

SCORED_ROWS = 15_000
_CHUNK = 500


class RowEncoder:
    """Encodes the first `SCORED_ROWS` of a split. The images stay on the device between models.

    An encoder that is the same for every regime is run over the test rows only once.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._dataset: Dataset | None = None
        self._rows, self._images = np.zeros(0, int), torch.zeros(0)
        self._last: tuple[Encoder, dict[str, np.ndarray]] | None = None

    def encode(
        self,
        model: Method,
        dataset: Dataset,
        split: Split,
        part: str,
        seed: int,
        progress: Callable[[int, int], None] = lambda done, total: None,
        bound: bool = True,
    ) -> CachedCodes:
        """Without `bound`, the ELBO's terms are left out: those of features are not the data's."""
        rows, info = getattr(split, part)[:SCORED_ROWS], dataset.info
        if dataset is not self._dataset or not np.array_equal(rows, self._rows):
            self._images = torch.from_numpy(dataset.images(rows)).to(self._device)
            self._dataset, self._rows, self._last = dataset, rows, None
        again = self._last if self._last and self._last[0] is model else None
        outputs = again[1] if again else self._outputs(model, seed, progress, bound)
        self._last = (model, outputs) if isinstance(model, Encoder) else None
        arrays = outputs | {"rows": rows.astype(np.int32)}
        if info.factor_names:
            arrays["factors"] = dataset.factors[rows].astype(np.int32)
            trained_on = dataset.factors[split.train[:SCORED_ROWS]]
            signed = np.min_scalar_type(-max(1, trained_on.max() + 1))
            arrays["training_factors"] = trained_on.astype(signed)
        layout = {
            "factor_names": info.factor_names,
            "categorical": info.categorical,
            "blocks": model.blocks(),
            "sensitive": model.sensitive(),
            "discrete": model.discrete_variables(),
            "tied_pairs": [joint["factors"] for joint in split.summary["joints"]],
        }
        return CachedCodes(arrays, layout)

    @torch.no_grad()
    def _outputs(
        self, model: Method, seed: int, progress: Callable[[int, int], None], bound: bool
    ) -> dict[str, np.ndarray]:
        dtype = next(model.parameters()).dtype
        noise, parts, done = SeededNoise(seed, self._device, dtype), defaultdict(list), 0
        for pixels in self._images.split(
            model.batch_size if isinstance(model, Encoder) else _CHUNK
        ):
            progress(done, len(self._images))
            images, done = as_floats(pixels, dtype), done + len(pixels)
            codes = model.encode(images)
            parts["codes"].append(codes.mean)
            if codes.logvar is not None:
                parts["logvar"].append(codes.logvar)
            else:
                parts["partial_logvar"].append(model.partial_logvar(images))
            for name, values in model.bound(images, noise).items() if bound else ():
                parts[f"extra_{name}"].append(values)
        return {name: torch.cat(chunks).cpu().numpy() for name, chunks in parts.items()}
