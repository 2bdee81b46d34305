"""HFVAE and β-SVAE: "Hierarchical Disentangled Representations"."""

from typing import Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.densities import (
    Concrete,
    Gaussian,
    RelaxedCategorical,
    class_pull,
    decompose_kl,
)
from disbench.models.method import Batch, Codes, Loss, Method, MethodSettings, Setup
from disbench.models.noise import Noise
from disbench.models.priors import ClassChain, CorrelatedNormal


class BetaSVAE(Method):
    """A β-VAE with both Gaussian and relaxed discrete latents (Esmaeili et al. 2018, §6).

    The loss is reconstruction + β KL. The code holds groups in this order: the Gaussians, each
    Concrete variable, and all the Bernoulli variables together. `latents` counts only the
    Gaussians. A discrete group is scored by its probabilities, as one block.

    With `density: categorical`, the metrics `elbo` and `reconstruction` decode one-hot samples.
    """

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 4.0
        """β, the weight of the KL term in `beta_svae`, and of the TC between groups in `hfvae`."""
        concrete: int = Field(1, ge=0, le=1000)
        """The number of Concrete variables, which are relaxed categorical variables."""
        classes: int = Field(3, ge=2)
        """The number of classes of each Concrete variable."""
        bernoulli: NonNegativeInt = 0
        """The number of relaxed Bernoulli variables."""
        temperature: PositiveFloat = 0.66
        """The temperature of the relaxation. The paper gives none."""
        density: Literal["categorical", "concrete"] = "categorical"
        """How a relaxed sample's density is computed. `categorical`, which is our choice, takes the
        probability of its class. `concrete` takes the relaxed density.
        """

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.widths = [settings.classes] * settings.concrete
        if settings.bernoulli:
            self.widths.append(settings.bernoulli)
        image, logits = setup.image_shape, sum(self.widths)
        self.encoder = setup.architecture.posterior(image, settings.latents, logits)
        self.decoder = setup.architecture.decoder(settings.latents + logits, image)

    def _groups(self, outputs: Tensor) -> tuple[Gaussian, list[Concrete]]:
        """The distributions that an encoder's outputs stand for."""
        latents, concrete = self.settings.latents, self.settings.concrete
        mean, logvar, *parts = outputs.split([latents, latents, *self.widths], dim=1)
        logits = [part[:, None] for part in parts[:concrete]]
        # A relaxed Bernoulli variable is a Concrete one with two classes.
        logits += [torch.stack([part, torch.zeros_like(part)], 2) for part in parts[concrete:]]
        kind = Concrete if self.settings.density == "concrete" else RelaxedCategorical
        return Gaussian(mean, logvar), [kind(x, self.settings.temperature) for x in logits]

    def _codes(self, z: Tensor, log_probabilities: list[Tensor]) -> Tensor:
        concrete = self.settings.concrete
        parts = [y[:, 0].exp() for y in log_probabilities[:concrete]]
        parts += [y[:, :, 0].exp() for y in log_probabilities[concrete:]]
        return torch.cat([z, *parts], dim=1)

    def _draw(
        self, images: Tensor, noise: Noise, one_hot: bool = False
    ) -> tuple[dict[str, Tensor], list[Any]]:
        """The bound's terms at one sample, and each group's distribution with its sample."""
        q, discrete = self._groups(self.encoder(images))
        z, ys = q.sample(noise), [group.sample(noise) for group in discrete]
        drawn = list(zip(discrete, ys, strict=True))
        kl = torch.cat([q.kl(), *(group.kl(y) for group, y in drawn)], dim=1).sum(1)
        if one_hot:
            ys = [torch.where(y < y.amax(-1, keepdim=True), -torch.inf, 0).to(y) for y in ys]
        nll = self.setup.likelihood.nll(self.decoder(self._codes(z, ys)), images)
        return {"nll": nll, "kl": kl}, [(q, z), *drawn]

    def loss(self, batch: Batch) -> Loss:
        bound, _ = self._draw(batch.images, batch.noise)
        reconstruction, kl = bound["nll"].mean(), bound["kl"].mean()
        terms = {"reconstruction": reconstruction, "kl": kl}
        return Loss(reconstruction + self.settings.beta * kl, terms)

    def encode(self, images: Tensor) -> Codes:
        q, discrete = self._groups(self.encoder(images))
        return Codes(self._codes(q.mean, [group.logits.log_softmax(-1) for group in discrete]))

    def partial_logvar(self, images: Tensor) -> Tensor:
        return self._groups(self.encoder(images))[0].logvar

    def discrete_variables(self) -> tuple[tuple[int, ...], ...]:
        given = self.settings
        sizes = [given.latents, *[given.classes] * given.concrete, *[1] * given.bernoulli]
        return tuple(tuple(part.tolist()) for part in torch.arange(sum(sizes)).split(sizes)[1:])

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        z = noise.normal(count, self.settings.latents)
        _, discrete = self._groups(z.new_zeros(count, 2 * z.shape[1] + sum(self.widths)))
        return self._codes(z, [group.sample(noise) for group in discrete])

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        """A relaxed sample says more than its class, so a categorical KL needs one-hot samples."""
        return self._draw(images, noise, one_hot=self.settings.density == "categorical")[0]

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        sizes = [*[1] * self.settings.latents, *self.widths]
        if max(sizes) == 1:
            return None
        return tuple(tuple(block.tolist()) for block in torch.arange(sum(sizes)).split(sizes))


class LearnedPrior(nn.Module):
    """Dependence among the Gaussians, among the Concrete variables, and among the Bernoullis."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.gaussians = CorrelatedNormal(settings.latents)
        kinds = {
            "concrete": (settings.concrete, settings.classes),
            "bernoulli": (settings.bernoulli, 2),
        }
        self.chains: Any = nn.ModuleDict({k: ClassChain(*n) for k, n in kinds.items() if n[0] > 1})

    def dependence(self, q: Gaussian, discrete: list[Concrete]) -> Tensor:
        """[2, B]: the mean of log p − log Π p under q, between groups and within them."""
        within = self.gaussians.dependence(q.mean, q.logvar)
        between, classes = torch.zeros_like(within), [g.logits.softmax(-1) for g in discrete]
        if "concrete" in self.chains:
            count = len(self.chains.concrete.logits) + 1
            between = self.chains.concrete.dependence(torch.cat(classes[:count], dim=1))
        if "bernoulli" in self.chains:
            within = within + self.chains.bernoulli.dependence(classes[-1])
        return torch.stack([between, within])

    def redraw(self, codes: Tensor, noise: Noise) -> Tensor:
        """Samples of this prior, from codes that were drawn from the product of its marginals."""
        codes, latents = codes.clone(), len(self.gaussians.below)
        codes[:, :latents] = codes[:, :latents] @ self.gaussians.root().T
        if "concrete" in self.chains:
            classes = self.chains.concrete.sample(len(codes), noise).flatten(1)
            codes[:, latents : latents + classes.shape[1]] = classes
        if "bernoulli" in self.chains:
            bits = self.chains.bernoulli.sample(len(codes), noise)[..., 0]
            codes[:, -bits.shape[1] :] = bits
        return codes


class HFVAE(BetaSVAE):
    """A VAE that penalises dependence between and within groups of latents (Esmaeili et al. 2018).

    It has the groups of [`beta_svae`](#beta_svae). The KL term is split into four as in the paper's
    eq. 9, and the parts are estimated from the batch with its eq. 13:

        reconstruction + α I(x; z) + β TC between groups + γ TC within groups + dimension-wise KL

    With `density: categorical`, we sum each part over the classes of each discrete variable, which
    gives the logits an unbiased gradient.

    The loss hardly depends on which group holds an image's class. The Gaussians tend to learn the
    class first, and β then keeps the discrete variable at its prior. `head_start` and `logit_gain`
    counter this, and a run that uses either is marked as our variant. See [the
    results](reproduction.md#hfvae).

    `prior: learned` is the option of the paper's §5, which its experiments do not use. We chose its
    form, and have tested only its arithmetic. The Gaussians get a correlation matrix, and each
    discrete variable gets probabilities that depend on the previous variable of its kind. The
    marginals stay fixed, and β and γ then draw each TC towards that of the prior.
    """

    version = 2

    class Settings(BetaSVAE.Settings):
        alpha: NonNegativeFloat = 1.0
        """α, the weight of the mutual information between the data and the code."""
        gamma: NonNegativeFloat = 3.0
        """γ, the weight of the TC within groups."""
        # Both are ours. None until resolved, and in runs of version 1, which had neither.
        head_start: NonNegativeInt | None = None
        """Our variant: the number of steps over which an extra penalty of 50 × the Gaussians' KL
        fades to 0. It defaults to 0, which adds no penalty.
        """
        logit_gain: PositiveInt | None = None
        """Our variant: a factor on the encoder's discrete logits, which makes them learn faster. It
        defaults to 1.
        """
        prior: Literal["factorial", "learned"] = Field(
            "factorial", exclude_if=lambda name: name == "factorial"
        )
        """`factorial` makes all variables independent. `learned` learns their dependence, and needs
        `density: categorical`.
        """

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            if self.prior == "learned" and self.density == "concrete":
                raise ValueError(
                    "`prior: learned` is over classes, and needs `density: categorical`"
                )
            defaults = {"head_start": 0, "logit_gain": 1}
            unset = {key: value for key, value in defaults.items() if getattr(self, key) is None}
            return self.model_copy(update=unset)

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        setup.require_batch(2, "estimating the total correlation")
        self.prior = LearnedPrior(settings) if settings.prior == "learned" else None

    def _groups(self, outputs: Tensor) -> tuple[Gaussian, list[Concrete]]:
        gaussian, logits = outputs.tensor_split([2 * self.settings.latents], dim=1)
        return super()._groups(torch.cat([gaussian, logits * (self.settings.logit_gain or 1)], 1))

    def _holding_back(self, q: Gaussian, step: Tensor) -> Tensor | float:
        """A fading penalty on the Gaussians, so that the discrete variables learn first.

        Else the Gaussians take the class, and then β keeps it out of the discrete variables.
        """
        if not self.settings.head_start:
            return 0.0
        return 50 * (1 - step / self.settings.head_start).clamp(min=0) * q.kl().sum(1).mean()

    def loss(self, batch: Batch) -> Loss:
        bound, drawn = self._draw(batch.images, batch.noise)
        log_q = [q.log_density(z[:, None]) for q, z in drawn]
        log_prior = torch.cat([q.prior().log_density(z) for q, z in drawn], dim=1).sum(1)
        rows, log_joint = self.setup.train_size, torch.cat(log_q, dim=2).sum(2)
        parts = torch.stack(decompose_kl(log_q, log_prior, rows))
        for (q, _), pairs in zip(drawn, log_q, strict=True):
            if isinstance(q, RelaxedCategorical):
                parts = parts + class_pull(log_joint, pairs, q.logits.log_softmax(-1), rows)
        information, between, within, marginal = parts
        kl = bound["kl"].mean()
        if self.prior is not None:  # terms A and i match the prior's TC, which is now not 0
            gains = self.prior.dependence(drawn[0][0], [q for q, _ in drawn[1:]]).mean(1)
            between, within, kl = between - gains[0], within - gains[1], kl - gains.sum()
        reconstruction, s = bound["nll"].mean(), self.settings
        penalty = s.alpha * information + s.beta * between + s.gamma * within + marginal
        return Loss(
            reconstruction + penalty + self._holding_back(drawn[0][0], batch.step),
            terms={
                "reconstruction": reconstruction,
                "kl": kl,
                "mutual_information": information,
                "tc_between": between,
                "tc_within": within,
                "dimension_kl": marginal,
            },
        )

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        codes = super().sample_prior(count, noise)
        return codes if self.prior is None else self.prior.redraw(codes, noise)

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        terms = super().bound(images, noise)
        if self.prior is not None:
            terms["kl"] -= self.prior.dependence(*self._groups(self.encoder(images))).sum(0)
        return terms
