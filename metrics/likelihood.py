"""Scores of the generative model itself, which need no factors."""

from typing import ClassVar

import numpy as np

from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample


def _mean_of(sample: Sample, key: str, description: str) -> float:
    if key not in sample.extras:
        raise NotApplicable(f"needs the model's {description}, and it has none")
    return float(sample.extras[key].sum() / len(sample.codes))


def posterior_std(sample: Sample) -> np.ndarray:
    """[N, D] standard deviations of the Gaussian posteriors."""
    if sample.logvar is None:
        raise NotApplicable("needs logvar: a Gaussian posterior for every latent")
    if np.abs(sample.logvar).max(initial=0) > 150:
        raise NotApplicable("logvar goes beyond ±150, where densities cannot be compared")
    return np.exp(sample.logvar / 2)


class Reconstruction(Metric):
    """The negative log-likelihood −log p(x | z) in nats per image. Lower is better.

    It is taken at one sample of the posterior. It comes from the model, so files of codes have no
    such score. Compare it only at the same resolution and likelihood.
    """

    needs = ("extras",)
    label_free = True
    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        return Result(_mean_of(sample, "nll", "likelihood"))


class Elbo(Metric):
    """The evidence lower bound (ELBO) in nats per image.

    It is minus the sum of `reconstruction` and the KL divergence to the prior (Kingma and Welling
    2014). It needs a model that has both, so files of codes have no such score. Compare it only at
    the same resolution and likelihood.
    """

    needs = ("extras",)
    label_free = True

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        nll = _mean_of(sample, "nll", "likelihood")
        return Result(-nll - _mean_of(sample, "kl", "KL divergence to its prior"))
