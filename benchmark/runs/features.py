"""`train.input`: a frozen encoder's features in place of the data."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from disbench.datasets import Dataset, DatasetSpec
from disbench.datasets.vectors import Scaling
from disbench.models import Codes, Encoder, Method, as_floats
from disbench.runs.restore import Splits, encoder_of, save_fit
from disbench.spec import INPUT_VERSION_KEY, RunSpec, digest
from disbench.store.features import FeatureCache
from disbench.store.folders import ResultsFolder

Progress = Callable[[int, int], None]
"""Is told how many rows are done, of how many, after each batch. It may raise to stop."""

_ROW_CHOICES = ("train_size", "test_size", "split_seed")


class Features:
    """Of the encoder that `run` takes as its input. It is loaded only if a row is not cached."""

    def __init__(
        self,
        run: RunSpec,
        data: DatasetSpec,
        splits: Splits,
        results: ResultsFolder,
        device: torch.device,
    ) -> None:
        source = run.input
        assert source is not None
        self._source, self._data, self._results, self._device = source, data, results, device
        self._plain, facts = splits.dataset(run), run.params[INPUT_VERSION_KEY]
        self._width = facts["width"]
        same = {key: v for key, v in run.dataset_params.items() if key not in _ROW_CHOICES}
        key: list[object] = [run.dataset, same, source.model, source.params]
        if facts["fits"] or self._plain.info.standardised:  # then they depend on the training rows
            key += [run.data_key, run.regime, run.regime_params, bool(run.validation)]
        self._cache = FeatureCache(results.features(digest(key)), len(self._plain), self._width)

    @cached_property
    def encoder(self) -> Encoder:
        """A fit is kept, so that the rows of a later day are encoded like the earlier ones."""
        saved = self._cache.folder / "fit.safetensors"
        model = encoder_of(self._source, self._data, self._results, self._device, saved)
        if model.fits and not saved.exists():
            save_fit(model, saved)
        return model

    def prepare(self, rows: np.ndarray, progress: Progress = lambda done, total: None) -> None:
        """Cache these rows, and then give the encoder's memory back."""
        total, done = len(self._cache.missing(np.unique(rows))), 0

        def compute(some: np.ndarray) -> Iterator[np.ndarray]:
            nonlocal done
            for batch in self._batches(some):
                yield batch
                progress(done := done + len(batch), total)

        self._cache.fill(rows, compute)
        vars(self).pop("encoder", None)

    def dataset(self, train: np.ndarray) -> Dataset:
        """The features as vector data, standardised by the rows `train`."""
        return self._plain.as_vectors(self._width, self._read).fitted_to(train)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        self._cache.fill(rows, self._batches)
        return self._cache.read(rows)

    def _batches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        size, name = self.encoder.batch_size, f"{self._source.model}, the `train.input`,"
        for start in range(0, len(rows), size):
            # Batches of one size round alike, whichever rows happened to be missing.
            own = rows[start : start + size]
            stored = torch.from_numpy(self._plain.images(np.resize(own, size))).to(self._device)
            with torch.no_grad():
                found = self.encoder.encode(as_floats(stored, torch.float32)).mean[: len(own)]
            if found.shape[1:] != (self._width,):
                raise ValueError(
                    f"{name} gives features of shape {[*found.shape[1:]]}, and gave "
                    f"[{self._width}] on made-up rows"
                )
            if not found.isfinite().all():
                raise ValueError(f"{name} gave features that are NaN or infinite")
            yield found.float().cpu().numpy()


class Inputs:
    """What the runs on one data set are fed."""

    def __init__(
        self, data: DatasetSpec, splits: Splits, results: ResultsFolder, device: torch.device
    ) -> None:
        self._splits = splits
        self._open = partial(Features, data=data, splits=splits, results=results, device=device)
        self._last: tuple[str, Features, Dataset] | None = None

    def of(self, run: RunSpec, rows: np.ndarray, progress: Progress) -> Dataset:
        """The data as the run's model sees it, with `rows` ready to be read."""
        if (source := run.input) is None:
            return self._splits.dataset(run)
        if self._last and self._last[0] == source.id:
            self._last[1].prepare(rows, progress)
        else:
            features, train = self._open(run), self._splits.of(run).train
            features.prepare(train, progress)
            features.prepare(rows, progress)
            self._last = source.id, features, features.dataset(train)
        return self._last[2]


class OnFeatures(Method):
    """A model that trained on features, behind its encoder, so that it takes the data itself.

    `head` is the trained part, and `features` gives its input.
    """

    def __init__(self, head: Method, encoder: Encoder, scaling: Scaling) -> None:
        nn.Module.__init__(self)
        self.head, self.encoder, self._scaling = head, encoder, scaling
        self.settings, self.setup = head.settings, encoder.setup

    def features(self, images: Tensor) -> Tensor:
        batches = self._pixels(images).float().split(self.encoder.batch_size)
        found = torch.cat([self.encoder.encode(batch).mean for batch in batches]).double()
        scaled = (found - found.new_tensor(self._scaling.mean)) / found.new_tensor(self._scaling.sd)
        return scaled.float().to(next(self.head.parameters()))

    def encode(self, images: Tensor) -> Codes:
        return self.head.encode(self.features(images))

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        return self.head.blocks()

    def discrete_variables(self) -> tuple[tuple[int, ...], ...] | None:
        return self.head.discrete_variables()

    def sensitive(self) -> dict[str, int]:
        return self.head.sensitive()

    def learned(self) -> dict[str, list[float]]:
        return self.head.learned()
