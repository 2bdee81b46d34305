"""Scores of the generative model itself, which need no factors."""

from typing import ClassVar

import numpy as np
from pydantic import Field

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
    """Negative log-likelihood of an image given one posterior sample, in nats."""

    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        return Result(_mean_of(sample, "nll", "likelihood"))


class Elbo(Metric):
    """Evidence lower bound per image, in nats: −(reconstruction + KL to the prior).

    The bound of Kingma and Welling (2014).
    """

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        nll = _mean_of(sample, "nll", "likelihood")
        return Result(-nll - _mean_of(sample, "kl", "KL divergence to its prior"))


class TotalCorrelation(Metric):
    """Total correlation of the aggregate posterior between latents or blocks, in nats.

    Chen et al. (2018), eq. 1: E[log q(z) − Σ_j log q(z_j)], where q is the exact mixture of the
    posteriors of `rows` rows, at one draw from each. For sharp posteriors it grows with `rows`.
    """

    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}

    rows: int = Field(2000, ge=2, le=100_000)

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        std, available = posterior_std(sample), len(sample.codes)
        count = min(self.rows, available)
        chosen = rng.choice(available, count, replace=False)
        mean, std = sample.codes[chosen].T, std[chosen].T  # [D, rows]
        draws = mean + std * rng.standard_normal(mean.shape)
        log_std = np.log(std)

        def log_mixture(log_density: np.ndarray) -> float:
            """The sum over draws of the log of the mean over components of [draws, rows]."""
            peak = log_density.max(axis=1, keepdims=True)
            # The floor spares exp its slow path for results that underflow.
            scaled = np.exp(np.maximum(log_density - peak, -100))
            return float(np.sum(peak[:, 0] + np.log(scaled.mean(axis=1))))

        total, step = 0.0, max(1, 2**15 // count)
        for start in range(0, count, step):
            joint = np.zeros((min(step, count - start), count))
            for unit in sample.units:
                # The Gaussians' constant cancels between the joint and the marginals.
                z = (draws[unit, start : start + step, None] - mean[unit, None]) / std[unit, None]
                log_density = (-0.5 * z * z - log_std[unit, None]).sum(axis=0)
                total -= log_mixture(log_density)
                joint += log_density
            total += log_mixture(joint)
        short = (
            f"only {count} rows were available of rows = {self.rows}, and the score depends on it"
        )
        return Result(total / count, warnings=[short] if count < self.rows else [])
