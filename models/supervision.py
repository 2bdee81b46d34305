"""Settings to derive from, for a method that trains on pairs or on a few labelled rows."""

from typing import Literal

from pydantic import Field, PositiveInt

from disbench.models.method import FixedFloat, MethodSettings


class PairSettings(MethodSettings):
    """Each image of a batch comes with one of `batch.partners`."""

    pairing: Literal["observational", "interventional", "laplace", "given"] = "observational"
    changed: PositiveInt | Literal["random"] = 1
    """How many factors differ within an observational or an interventional pair."""
    step_rate: FixedFloat = Field(default=1.0, gt=0)
    """Of Laplace pairs. The higher, the smaller the steps."""
    changing_categories: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """Categorical factors that Laplace pairs step too. In a study, those of Klindt et al."""

    def supervision(self) -> dict[str, bool]:
        return super().supervision() | {"pairs": True}


class LabelSettings(MethodSettings):
    """Each batch comes with `batch.labelled`, drawn from a few of the training rows."""

    labelled_rows: PositiveInt = 1000

    def supervision(self) -> dict[str, bool]:
        return super().supervision() | {"labels": True}
