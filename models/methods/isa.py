"""ISA-VAE (Stühmer et al.): a prior of independent subspaces, which no rotation leaves alone."""

from typing import Any, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from disbench.models.method import MethodSettings, Setup
from disbench.models.methods.beta_tcvae import MinibatchTC
from disbench.models.methods.vae import VAE, BetaVAE
from disbench.models.priors import LpNested


class IsaSettings(MethodSettings):
    latents: PositiveInt = 20
    beta: NonNegativeFloat = 2.0
    """β, the weight of the KL term in `isa_vae`, and of the total correlation in `isa_tcvae`."""
    subspaces: PositiveInt = 5
    """The number of subspaces. They have equal sizes, so it must divide `latents`."""
    p0: PositiveFloat = 2.1
    """The exponent of the norm across the subspaces. It is never learned."""
    p1: PositiveFloat | None = None
    """The exponent of the norm within a subspace. It defaults to 2.2, or starts at 2 if it is
    learned.
    """
    s: PositiveFloat = 2.0
    """The scale of the prior. The paper gives none, so we chose the value at which exponents of 2
    give the standard normal.
    """
    learn_exponents: bool = False
    """Whether each subspace learns its own `p1`. `bench show` and `bench report --learned` draw the
    learned values.
    """

    @model_validator(mode="after")
    def _equal_subspaces(self) -> Self:
        if self.latents % self.subspaces:
            raise ValueError(
                f"latents ({self.latents}) must be a multiple of subspaces ({self.subspaces})"
            )
        return self

    def resolve(self, factor_names: tuple[str, ...]) -> Self:
        return self.model_copy(update={"p1": self.p1 or (2.0 if self.learn_exponents else 2.2)})


class _IsaPrior(VAE):
    prior: LpNested

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        size = settings.latents // settings.subspaces
        self.prior = LpNested(
            settings.subspaces, size, settings.p0, settings.p1, settings.s, settings.learn_exponents
        )

    def learned(self) -> dict[str, list[float]]:
        if not self.settings.learn_exponents:
            return {}
        return {"exponents": self.prior.exponents().tolist()}


class IsaVAE(_IsaPrior, BetaVAE):
    """A β-VAE with an Lp-nested prior of independent subspaces (Stühmer et al. 2020).

    The standard normal prior looks the same after any rotation of the latents, and this prior does
    not. Its density is proportional to exp(−f(z)^p0 / s), where f(z) is the p0-norm of the
    subspaces' p1-norms (the paper's eq. 7 to 12 and algorithm 1). The KL term is estimated from a
    sample. We floor |z| at 1e-20 to keep the gradients finite.

    The default exponents are so close to 2 that they have little effect on a short run. See [the
    results on mixed sources](reproduction.md#mixed-sources).
    """

    class Settings(IsaSettings, BetaVAE.Settings):
        pass


class IsaTCVAE(_IsaPrior, MinibatchTC):
    """A β-TCVAE with an Lp-nested prior of independent subspaces (Stühmer et al. 2020).

    It has the loss of [`beta_tcvae`](#beta_tcvae) and the prior of [`isa_vae`](#isa_vae).
    """

    class Settings(IsaSettings, MinibatchTC.Settings):
        pass
