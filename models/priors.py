"""Priors other than the standard normal."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.noise import Noise


class Prior(nn.Module):
    def log_density(self, z: Tensor) -> Tensor:
        """[B, D] -> [B]."""
        raise NotImplementedError

    def sample(self, count: int, noise: Noise) -> Tensor:
        """[count, D] exact samples. Not differentiable, and not for use inside a loss."""
        raise NotImplementedError


def _gamma_variates(shape: Tensor, uniform: Tensor) -> Tensor:
    """Gamma(shape, 1) in float64, by inverting its distribution function."""
    from scipy.special import gammaincinv

    variates = gammaincinv(shape.double().numpy(force=True), uniform.double().numpy(force=True))
    return torch.from_numpy(variates).to(uniform.device)


class LpNested(Prior):
    """Independent subspaces of equal size (Stühmer et al., ISA-VAE, eq. 7 to 11).

    The density is proportional to exp(−f(z)^p0 / s), where f is the p0-norm of the subspaces'
    p1-norms. With `learned`, each subspace has an exponent of its own, which starts at p1.
    """

    p0: Tensor
    p1: Tensor
    s: Tensor

    def __init__(
        self, subspaces: int, size: int, p0: float, p1: float, s: float, learned: bool
    ) -> None:
        super().__init__()
        self.subspaces, self.size = subspaces, size
        for name, value in ("p0", p0), ("p1", p1), ("s", s):
            self.register_buffer(name, torch.tensor(value, dtype=torch.float64), persistent=False)
        self.log_ratio = nn.Parameter(torch.zeros(subspaces)) if learned else None

    def exponents(self) -> Tensor:
        """[subspaces]."""
        if self.log_ratio is None:
            return self.p1.expand(self.subspaces)
        return self.p1 * self.log_ratio.exp()

    def _log_surface(self) -> Tensor:
        """Of the unit sphere f(z) = 1 (eq. 8)."""

        def node(p: Tensor, children: int, leaves_each: int) -> Tensor:
            above = children * (leaves_each / p).lgamma()
            return above - (children - 1) * p.log() - (children * leaves_each / p).lgamma()

        root, inner = node(self.p0, self.subspaces, self.size), node(self.exponents(), self.size, 1)
        return self.subspaces * self.size * math.log(2) + root + inner.sum()

    def log_density(self, z: Tensor) -> Tensor:
        p, shape = self.exponents(), self.subspaces * self.size / self.p0
        # At z = 0 the gradients of |z|^p, in z and in p, would be NaN without the floor.
        log_z = z.abs().clamp(min=1e-20).log().unflatten(1, (self.subspaces, self.size))
        f_to_p0 = ((p[:, None] * log_z).logsumexp(2) * self.p0 / p).exp().sum(1)
        radial = self.p0.log() - shape.lgamma() - shape * self.s.log() - f_to_p0 / self.s
        return radial - self._log_surface()

    @torch.no_grad()
    def sample(self, count: int, noise: Noise) -> Tensor:
        """Algorithm 1, less its first radius, which step 4 would divide out again."""

        def on_sphere(p: Tensor, leaves_each: int, *shape: int) -> Tensor:
            gammas = _gamma_variates(leaves_each / p, noise.uniform(count, *shape))
            return (gammas / gammas.sum(-1, keepdim=True)) ** (1 / p)

        between = on_sphere(self.p0, self.size, self.subspaces)
        within = on_sphere(self.exponents()[:, None], 1, self.subspaces, self.size)
        latents = self.subspaces * self.size
        gamma = _gamma_variates(latents / self.p0, noise.uniform(count, 1))
        sizes = (self.s * gamma) ** (1 / self.p0) * (between[:, :, None] * within).flatten(1)
        signs = noise.normal(count, latents)
        return sizes.to(signs.dtype).copysign(signs)


class FactorialFlow(Prior):
    """A normalising flow for each latent (Chen et al. 2018, §5.4), at first the standard normal.

    Each layer is the planar step z + (a / w) tanh(w (z − c)) towards the normal base. Its slope
    lies between 1 and 1 + a, and a > −1 keeps it invertible.
    """

    def __init__(self, latents: int, depth: int) -> None:
        super().__init__()
        self.centre = nn.Parameter(torch.randn(depth, latents))
        self.log_sharpness = nn.Parameter(torch.zeros(depth, latents))
        self.raw_slope = nn.Parameter(torch.zeros(depth, latents))

    def _gains(self) -> tuple[Tensor, Tensor]:
        """a and w, [depth, D] each."""
        return F.softplus(self.raw_slope) / math.log(2) - 1, self.log_sharpness.exp()

    def _to_base(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """[B, D] -> its image in the base, and the logarithm of that map's slope."""
        a, w = self._gains()
        bends = []
        for centre, sharpness, height in zip(self.centre, w, a / w, strict=True):
            bends.append((sharpness * (z - centre)).tanh())
            z = z + height * bends[-1]
        return z, (a * (1 - torch.stack(bends, dim=1) ** 2)).log1p().sum(1)

    def log_density(self, z: Tensor) -> Tensor:
        base, log_slope = self._to_base(z)
        return (log_slope - (base**2 + math.log(2 * math.pi)) / 2).sum(1)

    @torch.no_grad()
    def sample(self, count: int, noise: Noise) -> Tensor:
        """Inverts the flow by bisection: no layer moves a point further than |a / w|."""
        z = base = noise.normal(count, self.centre.shape[1])
        a, w = self._gains()
        reach = (a / w).abs().sum(0)
        for _ in range(50):
            reach = reach / 2
            z = z - reach * (self._to_base(z)[0] - base).sign()
        return z


class CorrelatedNormal(nn.Module):
    """N(0, R), with a learned correlation matrix R that starts as I (Esmaeili et al. 2018, §5)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.below = nn.Parameter(torch.zeros(size, size))

    def root(self) -> Tensor:
        """R's Cholesky factor, whose rows have unit length."""
        unit = torch.eye(len(self.below), dtype=self.below.dtype, device=self.below.device)
        return F.normalize(self.below.tril(-1) + unit, dim=1)

    def dependence(self, mean: Tensor, logvar: Tensor) -> Tensor:
        """[B]: the mean of log p(z) − Σ_j log p(z_j) under each diagonal Gaussian [B, D]."""
        root = self.root()
        unit = torch.eye(len(root), dtype=root.dtype, device=root.device)
        inverse = torch.linalg.solve_triangular(root, unit, upper=False)
        excess = inverse.T @ inverse - unit  # of the precision
        squares = ((mean @ excess) * mean + excess.diagonal() * logvar.exp()).sum(1)
        return -squares / 2 - root.diagonal().log().sum()


class ClassChain(nn.Module):
    """Discrete variables, each with learned probabilities given the one before (the same, §5).

    The marginals stay uniform: were they free, a β above 2 would make the objective unbounded.
    """

    def __init__(self, variables: int, classes: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(variables - 1, classes, classes))

    def log_transitions(self) -> Tensor:
        """[variables − 1, class before, class]. Sinkhorn's scaling makes columns sum to 1 too."""
        logits: Tensor = self.logits
        for _ in range(10):
            logits = logits.log_softmax(1).log_softmax(2)
        return logits

    def dependence(self, probabilities: Tensor) -> Tensor:
        """[B]: the mean of log p(c) − Σ_k log p(c_k) under each [B, variables, classes]."""
        ratios = self.log_transitions() + math.log(self.logits.shape[-1])
        pairs = probabilities[:, :-1, :, None] * probabilities[:, 1:, None]
        return (pairs * ratios).sum((1, 2, 3))

    def sample(self, count: int, noise: Noise) -> Tensor:
        """[count, variables, classes]: exact samples, one-hot."""
        links, classes, _ = self.logits.shape
        gumbel = -(-noise.uniform(links + 1, count, classes).log()).log()
        drawn = [gumbel[0].argmax(1)]
        for transition, own in zip(self.log_transitions(), gumbel[1:], strict=True):
            drawn.append((transition[drawn[-1]] + own).argmax(1))
        return F.one_hot(torch.stack(drawn, dim=1), classes).to(self.logits)
