import hashlib
import subprocess
import sys

import numpy as np
import pytest

from disbench.datasets import DATASETS, DataError, load_dataset
from disbench.datasets.cache import read_array

DSprites = DATASETS["dsprites"]


@pytest.fixture(scope="module")
def dsprites():
    return load_dataset("dsprites")


@pytest.mark.parametrize("name", ["dsprites_random_20000.npz", "dsprites_grid_46080.npz"])
def test_rendered_images_match_the_real_ones(dsprites, real_data, name):
    real = np.load(real_data / "dsprites" / name)
    wrong = np.count_nonzero(dsprites.images(real["index"])[..., 0] != real["imgs"] * 255)
    assert wrong == {20_000: 3, 46_080: 6}[len(real["index"])]
    assert np.array_equal(dsprites.factors[real["index"]], real["latents_classes"][:, 1:])


def test_the_whole_render_has_the_reference_hash(dsprites):
    digest = hashlib.sha256(read_array(DSprites().cache(), "images")).hexdigest()
    assert digest == "3a228f4037ef3d42a42588e0e01f1078aa2df13cfa17584e88c95ed9fb5672da"


@pytest.mark.parametrize(
    ("factors", "pixels", "box"),
    [
        ((0, 0, 0, 0, 0), 100, (11, 20, 11, 20)),
        ((0, 5, 5, 31, 0), 364, (3, 28, 35, 60)),
        ((1, 2, 10, 7, 20), 142, (28, 45, 18, 27)),
        ((2, 3, 23, 3, 28), 145, (39, 53, 14, 27)),
    ],
)
def test_factors_describe_their_image(dsprites, factors, pixels, box):
    (image,) = dsprites.images((dsprites.factors == factors).all(axis=1))
    y, x, _ = np.nonzero(image == 255)
    assert (len(y), (y.min(), y.max(), x.min(), x.max())) == (pixels, box)


def test_many_rows_in_any_order_at_a_lower_resolution(dsprites):
    rows = np.random.default_rng(0).integers(len(dsprites), size=700).repeat(2)
    one_by_one = np.concatenate([dsprites.images([row]) for row in rows])
    means = one_by_one.reshape(-1, 32, 2, 32, 2, 1).mean(axis=(2, 4))
    small = load_dataset("dsprites", resolution=32).images(rows)
    assert small.dtype == np.uint8
    assert np.array_equal(small, np.floor(means + 0.5))
    assert dsprites.images([]).shape == (0, 64, 64, 1)


@pytest.mark.parametrize("rows", [[737_280], [-1], [0.5], [[1]], [True]])
def test_bad_rows_are_refused(dsprites, rows):
    with pytest.raises(DataError, match=r"[Rr]ows"):
        dsprites.images(rows)


def test_the_official_file_is_never_mistaken_for_the_render():
    official, rendered = DSprites(source="official"), DSprites()
    assert official.fingerprint() != rendered.fingerprint()
    assert official.cache() != rendered.cache()


def test_the_import_and_the_descriptions_need_no_heavy_library_and_no_data(empty_home):
    script = """
import sys
from disbench.datasets import DATASETS
for kind in DATASETS.values():
    kind().info(), kind().params(), kind().fingerprint()
print(*{"torch", "h5py", "scipy", "PIL", "pooch", "pandas", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
    assert not empty_home.exists()
