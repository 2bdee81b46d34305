"""What a method is told about its run."""

from disbench.datasets import DatasetInfo, DatasetSpec
from disbench.models import Architecture, Setup
from disbench.spec import INPUT_VERSION_KEY, Params


def input_info(data: DatasetSpec, params: Params) -> DatasetInfo:
    """Of what a run with these `params` is fed: the data, or its encoder's features."""
    facts = params.get(INPUT_VERSION_KEY)
    return data.info().as_vectors(facts["width"]) if facts else data.info()


def make_setup(architecture: Architecture, data: DatasetSpec, params: Params) -> Setup:
    info = input_info(data, params)
    return Setup(
        architecture=architecture,
        image_shape=info.image_shape,
        factor_names=info.factor_names,
        factor_sizes=info.factor_sizes,
        train_size=data.sizes()[0],
        batch_size=params.get("batch_size", 0),
        steps=params.get("steps", 0),
    )
