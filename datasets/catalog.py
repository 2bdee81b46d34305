"""Data sets by name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from disbench.base.errors import unknown
from disbench.base.settings import explain
from disbench.base.text import known_name
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.dataset import Dataset
from disbench.datasets.errors import DataError
from disbench.datasets.loaders.cars3d import Cars3D
from disbench.datasets.loaders.celeba import CelebA
from disbench.datasets.loaders.dsprites import DSprites
from disbench.datasets.loaders.dsprites_looks import ColorDSprites, NoisyDSprites, ScreamDSprites
from disbench.datasets.loaders.faces3d import Faces3D
from disbench.datasets.loaders.flowers102 import Flowers102
from disbench.datasets.loaders.mnist import MNIST, ColoredMNIST, FashionMNIST
from disbench.datasets.loaders.mpi3d import MPI3D
from disbench.datasets.loaders.nvidia3d import Falcor3D, Isaac3D
from disbench.datasets.loaders.shapes3d import Shapes3D
from disbench.datasets.loaders.smallnorb import SmallNORB
from disbench.datasets.loaders.user import UserData
from disbench.datasets.spec import DatasetSpec

Settings = TypeVar("Settings", bound=BaseModel)

DATASETS: dict[str, type[BuiltinData]] = {
    "dsprites": DSprites,
    "color_dsprites": ColorDSprites,
    "noisy_dsprites": NoisyDSprites,
    "scream_dsprites": ScreamDSprites,
    "shapes3d": Shapes3D,
    "mpi3d": MPI3D,
    "falcor3d": Falcor3D,
    "isaac3d": Isaac3D,
    "cars3d": Cars3D,
    "smallnorb": SmallNORB,
    "faces3d": Faces3D,
    "mnist": MNIST,
    "fashion_mnist": FashionMNIST,
    "colored_mnist": ColoredMNIST,
    "celeba": CelebA,
    "flowers102": Flowers102,
}


def load_dataset(name_or_path: str | os.PathLike[str], **settings: Any) -> Dataset:
    """A built-in data set by name, or your own by path, with the settings of a study's `dataset`.

    The result's `factors` holds [N, K] integer indices, and its `images([7, 3])` gives those rows
    as uint8 [n, H, W, C]. The first use renders, downloads or converts the data.
    """
    return find_dataset(name_or_path, settings).load()


def find_dataset(name_or_path: str | os.PathLike[str], settings: Mapping[str, Any]) -> DatasetSpec:
    """A built-in name wins over a folder of the same name, which `./NAME` reaches."""
    if isinstance(name_or_path, str):
        name = known_name(name_or_path, DATASETS)
        if name_or_path in DATASETS or (name in DATASETS and not Path(name_or_path).exists()):
            return validated(DATASETS[name], settings)
        if not set(name_or_path) & set("./\\~") and not (
            name_or_path and Path(name_or_path).exists()
        ):
            raise DataError(unknown("data set", name_or_path, DATASETS))
    return validated(UserData, {**settings, "path": name_or_path})


def validated(model: type[Settings], settings: Mapping[str, Any]) -> Settings:
    """The settings as a model, or a DataError about the first one that is wrong."""
    try:
        return model.model_validate(dict(settings))
    except ValidationError as error:
        setting, message = explain(error, settings, model.model_fields)
        raise DataError(message, setting) from None
