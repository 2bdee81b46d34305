"""Log densities, and the minibatch estimators of the aggregate posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from disbench.models.kernels import cpu
from disbench.models.kernels.cpu import losses
from disbench.models.noise import Noise

Estimator = Literal["weighted", "stratified"]


def _pixel_nll(logits: Tensor, images: Tensor) -> Tensor:
    return (F.softplus(logits) - logits * images).flatten(1).sum(1)


def pixel_nll(logits: Tensor, images: Tensor) -> Tensor:
    """[B]: the Bernoulli cross-entropy of each image, in nats, summed over its pixels."""
    alike = cpu.serves(logits, images) and logits.shape == images.shape and logits.ndim > 1
    if alike and not images.requires_grad:
        return losses.pixel_nll(_pixel_nll, logits, images)
    return _pixel_nll(logits, images)


def _gaussian_kl(mean: Tensor, logvar: Tensor) -> Tensor:
    return (mean**2 + logvar.exp() - logvar - 1) / 2


@dataclass(frozen=True)
class Gaussian:
    """A diagonal Gaussian for each row; `mean` and `logvar` are [B, D]."""

    mean: Tensor
    logvar: Tensor

    def sample(self, noise: Noise) -> Tensor:
        return self.mean + noise.normal(*self.mean.shape) * (self.logvar / 2).exp()

    def log_density(self, z: Tensor) -> Tensor:
        """Per latent. `z[:, None]` gives [B, B, D], with q(z_i | x_j) at [i, j]."""
        squares = (z - self.mean) ** 2 * (-self.logvar).exp()
        return -(squares + self.logvar + math.log(2 * math.pi)) / 2

    def kl(self) -> Tensor:
        """[B, D]: the KL divergence from the standard normal."""
        if cpu.serves(self.mean, self.logvar) and self.mean.shape == self.logvar.shape:
            return losses.gaussian_kl(_gaussian_kl, self.mean, self.logvar)
        return _gaussian_kl(self.mean, self.logvar)

    def prior(self) -> Self:
        """The standard normal of the same shape."""
        return type(self)(torch.zeros_like(self.mean), torch.zeros_like(self.logvar))


@dataclass(frozen=True)
class Concrete:
    """Relaxed one-hot variables (Maddison et al. 2017); `logits` is [B, variables, classes].

    Samples and densities are of the logarithm of the relaxed vector, which cannot underflow. The
    Jacobian cancels in every ratio of two such densities.
    """

    logits: Tensor
    temperature: Tensor

    def sample(self, noise: Noise) -> Tensor:
        gumbel = -(-noise.uniform(*self.logits.shape).log()).log()
        return ((self.logits + gumbel) / self.temperature).log_softmax(-1)

    def log_density(self, y: Tensor) -> Tensor:
        """Per variable. `y[:, None]` gives [B, B, variables], with q(y_i | x_j) at [i, j]."""
        classes = self.logits.shape[-1]
        constant = math.lgamma(classes) + (classes - 1) * self.temperature.log()
        return constant + (self.logits - self.temperature * y).log_softmax(-1).sum(-1)

    def prior(self) -> Self:
        """The same variables, with every class equally likely."""
        return replace(self, logits=torch.zeros_like(self.logits))

    def kl(self, y: Tensor) -> Tensor:
        """[B, variables]: the KL divergence from the prior, estimated at the sample `y`."""
        return self.log_density(y) - self.prior().log_density(y)


class RelaxedCategorical(Concrete):
    """The same samples, with the probability of the class at which each peaks for a density.

    That class is an exact categorical sample, so estimates have the categorical variable's values.
    Their gradients leave out how the logits change which class is drawn: `class_pull` adds that.
    """

    def log_density(self, y: Tensor) -> Tensor:
        peak = y.argmax(-1, keepdim=True) == torch.arange(y.shape[-1], device=y.device)
        return (self.logits.log_softmax(-1) * peak).sum(-1)

    def kl(self, y: Tensor) -> Tensor:
        """In closed form."""
        return _kl_from_uniform(self.logits)

    def marginal_kl(self) -> Tensor:
        """[variables]: the KL divergence of the batch's mean probabilities from the prior."""
        return _kl_from_uniform(self.logits.log_softmax(-1).logsumexp(0))


def _kl_from_uniform(logits: Tensor) -> Tensor:
    return (logits.softmax(-1) * logits.log_softmax(-1)).sum(-1) + math.log(logits.shape[-1])


def _log_weights(size: int, train_size: int, estimator: Estimator) -> tuple[float, float]:
    """Of a row's own posterior, and of each other in a batch of `size`."""
    if estimator == "weighted":
        return (-math.log(train_size * size),) * 2
    return -math.log(train_size), math.log((train_size - 1) / (train_size * (size - 1)))


def _log_mixture(log_q: Tensor, own: float, other: float) -> Tensor:
    if own == other:
        return log_q.logsumexp(1) + own
    size = len(log_q)
    weights = other + (own - other) * torch.eye(size, dtype=log_q.dtype, device=log_q.device)
    return (log_q + weights.reshape(size, size, *[1] * (log_q.ndim - 2))).logsumexp(1)


def log_aggregate(log_q: Tensor, train_size: int, estimator: Estimator) -> Tensor:
    """Estimate log q(z_i), [B, ...], from log q(z_i | x_j), [B, B, ...].

    `weighted` is eq. 3 of Chen et al. 2018. `stratified` is eq. 13 of Esmaeili et al. 2018: weight
    1/N on the diagonal and (N − 1)/(N (B − 1)) elsewhere, so that each row sums to 1.
    """
    return _log_mixture(log_q, *_log_weights(len(log_q), train_size, estimator))


def decompose_kl(
    log_q: Sequence[Tensor], log_prior: Tensor, train_size: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The four parts of the KL divergence from a factorial prior (Esmaeili et al. 2018, eq. 9).

    `log_q` has one [B, B, variables] array of log q(z_i | x_j) for each group, and `log_prior` is
    [B]. Returns I(x; z), the TC between groups, the TC within them, and the dimension-wise KL.
    """

    def aggregate(pairs: Tensor) -> Tensor:
        return log_aggregate(pairs, train_size, "stratified").mean(0).sum()

    by_group = torch.stack([group.sum(2) for group in log_q], dim=2)
    posterior = by_group.sum(2).diagonal().mean()
    joint, groups = aggregate(by_group.sum(2)), aggregate(by_group)
    variables = aggregate(torch.cat(list(log_q), dim=2))
    return posterior - joint, joint - groups, groups - variables, variables - log_prior.mean()


def class_pull(
    log_joint: Tensor, log_q: Tensor, log_probabilities: Tensor, train_size: int
) -> Tensor:
    """[4] zeros, whose gradients are those that `decompose_kl` lacks for a categorical group.

    `log_joint` [B, B] and `log_q` [B, B, variables] are log q(z_i | x_j) of all groups and of this
    one. Each variable takes each class in turn, with the rest as drawn, so the sum over classes
    of `log_probabilities` [B, variables, classes] is exact, and the gradient unbiased.
    """
    fixed, log_q = log_probabilities.detach(), log_q.detach()
    change = fixed - log_q[..., None]
    joint, group, variable = (
        log_aggregate(rest[..., None] + change, train_size, "stratified")
        for rest in (log_joint.detach()[..., None], log_q.sum(2, keepdim=True), log_q)
    )
    parts = torch.stack([fixed - joint, joint - group, group - variable, variable])
    return ((log_probabilities.exp() - fixed.exp()) * parts).sum((2, 3)).mean(1)


def _correlation(log_q: Tensor, own: float, other: float) -> Tensor:
    joint = _log_mixture(log_q.sum(2), own, other)
    return (joint - _log_mixture(log_q, own, other).sum(1)).mean()


def _total_correlation(z: Tensor, mean: Tensor, logvar: Tensor, own: float, other: float) -> Tensor:
    return _correlation(Gaussian(mean, logvar).log_density(z[:, None]), own, other)


def total_correlation(q: Gaussian, z: Tensor, train_size: int, estimator: Estimator) -> Tensor:
    """A minibatch estimate of KL(q(z) ‖ Π_j q(z_j)), from one sample `z` [B, D] of each row."""
    weights = _log_weights(len(z), train_size, estimator)
    plain = type(q) is Gaussian and z.ndim == 2 and z.shape == q.mean.shape == q.logvar.shape
    if plain and cpu.serves(z, q.mean, q.logvar):
        return losses.total_correlation(_total_correlation, z, q.mean, q.logvar, weights)
    return _correlation(q.log_density(z[:, None]), *weights)
