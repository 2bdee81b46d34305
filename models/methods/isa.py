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
    subspaces: PositiveInt = 5
    p0: PositiveFloat = 2.1
    p1: PositiveFloat | None = None
    s: PositiveFloat = 2.0
    learn_exponents: bool = False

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
    """β-VAE with an Lp-nested prior of independent subspaces (Stühmer et al., eq. 12)."""

    class Settings(IsaSettings, BetaVAE.Settings):
        pass


class IsaTCVAE(_IsaPrior, MinibatchTC):
    """β-TCVAE with an Lp-nested prior of independent subspaces (Stühmer et al.)."""

    class Settings(IsaSettings, MinibatchTC.Settings):
        pass
