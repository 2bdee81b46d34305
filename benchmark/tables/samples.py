"""Make a sample of a user's inputs, as a study on the same data set would."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from disbench.base.errors import UsageError
from disbench.datasets import DATASETS
from disbench.metrics import Sample, make_sample
from disbench.tables.columns import matching
from disbench.tables.inputs import Inputs, factor_positions


def sample_of(
    inputs: Inputs,
    dataset: str | None,
    categorical: Sequence[int | str],
    block_size: int,
    **options: Any,
) -> Sample:
    """A built-in `dataset` names the factors and says which are categorical, unless the user did.

    `options` go to `make_sample`.
    """
    names = inputs.factor_names
    if dataset in DATASETS and inputs.factors is not None:
        info = DATASETS[dataset]().info()
        numbered = [f"factor_{k}" for k in range(len(info.factor_names))]
        if list(names or numbered) == numbered and _width(inputs.factors) == len(numbered):
            names = info.factor_names
        if not categorical:
            known = [info.factor_names[k] for k in info.categorical]
            categorical = [name for name in known if matching(name, names or ())]
            inputs.notes += [
                f"{dataset} has the categorical factor {name}, and no factor here has that name, "
                "so scores may differ from a study's. Say which factors are categorical"
                for name in known
                if name not in categorical
            ]
    if block_size != 1:
        width = _width(inputs.codes)
        if block_size < 1 or width % block_size:
            raise UsageError(f"--block-size {block_size} does not divide the {width} latents")
        options["blocks"] = np.arange(width).reshape(-1, block_size).tolist()
    return make_sample(
        inputs.codes,
        inputs.factors,
        factor_names=names,
        categorical=[k for c in categorical for k in factor_positions(c, names or ()) or [c]],
        logvar=inputs.logvar,
        **options,
    )


def _width(matrix: Any) -> int:
    return np.shape(matrix)[1] if np.ndim(matrix) > 1 else 1
