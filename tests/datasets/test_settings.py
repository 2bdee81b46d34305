import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disbench.datasets import DATASETS, DataError, load_dataset
from disbench.datasets.resize import area_resize

IMAGES = {
    **dict.fromkeys(["dsprites", "color_dsprites", "noisy_dsprites", "scream_dsprites"], 737_280),
    "falcor3d": 233_280,
    "isaac3d": 737_280,
    "shapes3d": 480_000,
    "mpi3d": 1_036_800,
    "cars3d": 17_568,
    "smallnorb": 48_600,
    "faces3d": 127_050,
    "mnist": 70_000,
    "fashion_mnist": 70_000,
    "colored_mnist": 700_000,
    "celeba": 202_599,
    "flowers102": 8_189,
}


@pytest.mark.parametrize("name", DATASETS)
def test_spelling_out_the_defaults_changes_nothing(name):
    spec = DATASETS[name]()
    params = spec.params()
    assert None not in params.values()
    again = DATASETS[name].model_validate_json(json.dumps(params), strict=True)
    assert (again.params(), again.info()) == (params, spec.info())
    assert (spec.info().name, len(spec.contents())) == (name, IMAGES[name])


def test_default_sizes_are_the_intervention_papers():
    assert DATASETS["dsprites"]().sizes() == (200_000, 50_000)
    assert DATASETS["shapes3d"]().sizes() == (100_000, 50_000)
    assert DATASETS["colored_mnist"]().sizes() == (60_000, 10_000)


@pytest.mark.parametrize(
    ("name", "settings", "setting", "message"),
    [
        ("dsprite", {}, None, "Did you mean 'dsprites'"),
        ("Fashion-MNIST", {"factors": ["clas"]}, "factors", "Did you mean 'class'"),
        ("", {}, None, "unknown data set"),
        ("nowhere.npz", {}, "path", "does not exist"),
        ("dsprites", {"resolutoin": 32}, "resolutoin", "Did you mean 'resolution'"),
        ("dsprites", {"resolution": 128}, "resolution", "less than or equal to 64"),
        ("dsprites", {"train_size": 700_000}, "train_size", "687,280 rows"),
        ("dsprites", {"test_size": 737_280}, "test_size", "at most 737,279"),
        ("mnist", {"test_size": 10_001}, "test_size", "at most 10,000"),
        ("mnist", {"train_size": 60_001, "test_size": 5}, "train_size", "60,000 rows"),
    ],
)
def test_bad_settings_are_refused_before_any_work(empty_home, name, settings, setting, message):
    with pytest.raises(DataError, match=message) as refusal:
        load_dataset(name, **settings)
    assert refusal.value.setting == setting
    assert not empty_home.exists()


sides = st.integers(1, 12)


@given(sides, sides, sides, sides)
def test_resizing_is_the_mean_over_each_new_pixel(height, width, new_height, new_width):
    images = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    fine = images.repeat(new_height, axis=1).repeat(new_width, axis=2)
    means = fine.reshape(2, new_height, height, new_width, width, 3).mean(axis=(2, 4))
    assert np.array_equal(area_resize(images, new_height, new_width), np.floor(means + 0.5))


@pytest.mark.parametrize("side", [32, 8, 4, 2])
def test_white_stays_white(side):
    assert (area_resize(np.full((1, 64, 64, 1), 255, np.uint8), side, side) == 255).all()
