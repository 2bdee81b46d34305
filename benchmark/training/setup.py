"""What a method is told about its run."""

from disbench.datasets import DatasetSpec
from disbench.models import Architecture, Setup
from disbench.spec import Params


def make_setup(architecture: Architecture, data: DatasetSpec, params: Params) -> Setup:
    info = data.info()
    return Setup(
        architecture=architecture,
        image_shape=info.image_shape,
        factor_names=info.factor_names,
        factor_sizes=info.factor_sizes,
        train_size=data.sizes()[0],
        batch_size=params.get("batch_size", 0),
        steps=params.get("steps", 0),
    )
