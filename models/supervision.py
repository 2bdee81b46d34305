"""Settings to derive from, for a method that trains on pairs or on a few labelled rows."""

from typing import Literal

from pydantic import Field, PositiveInt

from disbench.models.method import FixedFloat, MethodSettings


class PairSettings(MethodSettings):
    """Each image of a batch comes with one of `batch.partners`."""

    pairing: Literal["observational", "interventional", "laplace", "given"] = "observational"
    """How each row's [partner](data.md#pairs) is drawn. On data that has its own pairs, the default
    is `given`.
    """
    changed: PositiveInt | Literal["random"] = 1
    """How many factors differ within an `observational` or `interventional` pair. `random` draws
    that number for each pair.
    """
    step_rate: FixedFloat = Field(default=1.0, gt=0)
    """The rate of the steps in `laplace` pairs. A higher rate makes smaller steps."""
    changing_categories: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """The categorical factors that also change in `laplace` pairs. A study defaults to those of
    Klindt et al.: MPI3D's two colours and SmallNORB's lighting.
    """

    def supervision(self) -> dict[str, bool]:
        return super().supervision() | {"pairs": True}


class LabelSettings(MethodSettings):
    """Each batch comes with `batch.labelled`, drawn from a few of the training rows."""

    labelled_rows: PositiveInt = 1000
    """The number of training rows whose labels the method sees."""

    def supervision(self) -> dict[str, bool]:
        return super().supervision() | {"labels": True}
