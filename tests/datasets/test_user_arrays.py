import os
import pickle
import shutil

import h5py
import numpy as np
import pytest

from disbench.datasets import REGIMES, DataError, UserData, load_dataset, split

NAMES = ["shape", "size", "x"]
pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.fixture
def save(tmp_path):
    def save(name="data.npz", **arrays):
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return save


def everything(path, **settings):
    dataset = load_dataset(path, **settings)
    return dataset.images(slice(None)), dataset.factors


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x // 255,
        lambda x: x > 0,
        lambda x: x.astype(">i8"),
        lambda x: x.astype(np.float32),
        lambda x: (x / 255).astype(np.float16),
        lambda x: x.transpose(0, 3, 1, 2) / 255,
        np.asfortranarray,
    ],
)
def test_the_same_data_in_any_order_and_form_loads_the_same(save, grid, form, monkeypatch):
    monkeypatch.setattr("disbench.datasets.arrays.BLOCK_BYTES", 2_000)
    images, factors = grid
    plain = UserData(path=save("plain.npz", images=images, factors=factors, factor_names=NAMES))
    order = np.random.default_rng(1).permutation(60)
    values = factors * [1, 0.1, 15] + [1, 0.5, -30]
    other = UserData(
        path=save(images=form(images[order]), factors=values[order], factor_names=NAMES)
    )
    loaded_images, loaded_factors = everything(other.path)
    assert np.array_equal(loaded_images, images)
    assert np.array_equal(loaded_factors, factors)
    assert (other.fingerprint(), other.params()) == (plain.fingerprint(), plain.params())
    assert np.array_equal(order[other.source_rows()], np.arange(60))
    assert other.factor_values()["size"] == ["0.5", "0.6", "0.7", "0.8"]


def test_rows_with_equal_factors_load_in_one_order_too(save, grid):
    images, factors = grid
    forwards = everything(save("a.npz", images=images, factors=factors[:, 0]))
    backwards = everything(save("b.npz", images=images[::-1], factors=factors[::-1, 0]))
    assert np.array_equal(forwards[0], backwards[0])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_grey_level_survives_floats(save, dtype):
    levels = np.arange(256).reshape(4, 8, 8)
    images, factors = everything(save(images=(levels / 255).astype(dtype)))
    assert np.array_equal(images[..., 0], levels)
    assert factors.shape == (4, 0)


def test_a_dark_start_does_not_decide_the_range(save, monkeypatch):
    monkeypatch.setattr("disbench.datasets.arrays.BLOCK_BYTES", 16)
    pixels = np.array([0, 1, 200], np.uint8).repeat(16).reshape(3, 4, 4, 1)
    assert np.array_equal(everything(save(images=pixels))[0], pixels)


@pytest.mark.parametrize("names_as", ["array", "attribute"])
def test_part_of_a_grid_in_hdf5(tmp_path, grid, names_as):
    images, factors = grid
    kept = (factors[:, 2] != 1) & (factors.sum(axis=1) < 8)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["images"], file["factors"] = images[kept, ..., 0], factors[kept]
        (file if names_as == "array" else file["factors"].attrs)["factor_names"] = NAMES
    dataset = load_dataset(tmp_path / "data.h5", categorical=["shape"])
    info = dataset.info
    assert (info.factor_names, info.factor_sizes) == (tuple(NAMES), (3, 4, 4))
    assert (info.image_shape, info.categorical) == ((8, 6, 1), (0,))
    assert np.array_equal(np.array([0, 2, 3, 4])[dataset.factors[:, 2]], factors[kept, 2])
    assert np.array_equal(dataset.images(slice(None)), images[kept, ..., :1])


def test_unlabelled_data_splits(save, grid):
    rows = split(UserData(path=save(images=grid[0])), REGIMES["independent"]())
    assert sorted([*rows.train, *rows.test]) == list(range(60))
    assert (len(rows.test), rows.summary["joints"]) == (12, [])


def test_the_fingerprint_follows_the_content(save, grid, tmp_path, empty_home, monkeypatch):
    images, factors = grid
    path = save(images=images, factors=factors)
    seen = {UserData(path=path).fingerprint()}
    assert UserData(path=shutil.copy(path, tmp_path / "copy.npz")).fingerprint() in seen
    factors[0, 0] = 1
    seen.add(UserData(path=save(images=images, factors=factors)).fingerprint())
    images[59, 0, 0, 0] ^= 1
    seen.add(UserData(path=save(images=images, factors=factors)).fingerprint())
    assert len(seen) == 3
    assert len(list(empty_home.rglob("images.npy"))) == 2  # Outdated conversions are removed.
    monkeypatch.delattr("disbench.datasets.opening.array_source")
    assert UserData(path=path).fingerprint() in seen  # An unchanged file is not read again.


def test_a_file_edited_during_a_study_never_loads_under_its_old_fingerprint(save, grid):
    planned = UserData(path=save(images=grid[0]))
    planned.fingerprint()
    in_a_worker = pickle.loads(pickle.dumps(planned))
    edited = UserData(path=save(images=255 - grid[0]))
    assert np.array_equal(in_a_worker.load().images(slice(None)), grid[0])
    assert edited.fingerprint() != UserData(path=save("old.npz", images=grid[0])).fingerprint()
    with pytest.raises(DataError, match="changed while it was in use"):
        in_a_worker.load()


@pytest.mark.parametrize("cache", ["converted again", "deleted"])
def test_a_chmod_does_not_fail_a_queued_job(save, grid, empty_home, cache):
    planned = UserData(path=save(images=grid[0]))
    planned.fingerprint()
    in_a_worker = pickle.loads(pickle.dumps(planned))
    (mapped,) = (path.stat().st_ino for path in empty_home.rglob("images.npy"))
    planned.path.chmod(0o440)
    os.utime(planned.path, (0, 0))
    if cache == "deleted":
        shutil.rmtree(empty_home / "user")
    else:
        assert UserData(path=planned.path).fingerprint() == planned.fingerprint()
        assert [path.stat().st_ino for path in empty_home.rglob("images.npy")] == [mapped]
    assert np.array_equal(in_a_worker.load().images(slice(None)), grid[0])


def test_what_is_left_out_is_said(save, grid, caplog):
    images, factors = grid
    load_dataset(save("a.npz", images=images, labels=factors))
    assert "unlabelled. Unused: labels" in caplog.text
    dataset = load_dataset(save(images=images[:20], factors=factors[:20], factor_names=NAMES))
    assert "'shape'" in caplog.text and "never varies" in caplog.text
    assert dataset.info.factor_names == ("size", "x")


def test_continuous_factors_are_cut_into_bins_and_ids_are_refused(save):
    values = np.random.default_rng(0).exponential(size=400)
    factors = np.column_stack([values, np.arange(400) % 3 * 0.1 + 0.2 * (np.arange(400) % 2)])
    spec = UserData(path=save(images=np.zeros((400, 4, 4)), factors=factors), bins=8)
    with pytest.raises(DataError, match=r"400 values in 400 rows.*set bins"):
        load_dataset(save("ids.npz", images=np.zeros((400, 4, 4)), factors=np.arange(400)))
    assert load_dataset(spec.path).info.factor_sizes == (20, 5)
    bins = spec.load().factors[:, 0]
    assert np.array_equal(bins, values.argsort().argsort()[spec.source_rows()] // 50)
    assert spec.info().factor_sizes == (8, 5)


@pytest.mark.parametrize("values", [10.0 ** np.arange(-9, 1), 1e9 + np.arange(10) / 10])
def test_close_but_different_values_stay_apart(save, values):
    dataset = load_dataset(save(images=np.zeros((10, 4, 4)), factors=values))
    assert dataset.info.factor_sizes == (10,)


def test_settings_resolve_what_cannot_be_guessed(save):
    pixels = np.random.default_rng(0).integers(256, size=(5, 4, 4, 4))
    path = save(images=pixels / 127.5 - 1)
    images, _ = everything(path, layout="channels_first", pixel_range=(-1, 1))
    assert np.array_equal(images, pixels.transpose(0, 2, 3, 1))
    with pytest.raises(DataError, match="outside pixel_range"):
        load_dataset(path, layout="channels_first", pixel_range=(0, 1))


ONES = np.ones((6, 8, 8))
PAIRS = np.arange(12).reshape(6, 2)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"imgs": ONES}, "no array named 'images'. It holds: imgs"),
        ({"images": ONES.reshape(384)}, r"shape \(384,\)"),
        ({"images": ONES[:0]}, "holds 0 images"),
        ({"images": ONES[:0], "factors": PAIRS[:0]}, "holds 0 images"),
        ({"images": np.ones((6, 8, 8, 8))}, "Set layout"),
        ({"images": -ONES}, "Set pixel_range"),
        ({"images": ONES * 1.2}, "Set pixel_range"),
        ({"images": ONES * 4095}, "Set pixel_range"),
        ({"images": ONES * np.nan}, "NaN"),
        ({"images": ONES.astype(object)}, "Python objects"),
        ({"images": ONES, "factors": PAIRS.T}, "a row for each of the 6 images"),
        ({"images": ONES, "factors": np.where(PAIRS == 5, np.inf, 1)}, "row 2 of .*factor_1.* inf"),
        ({"images": ONES, "factors": PAIRS, "factor_names": ["a"]}, "needs 2 different names"),
        ({"images": ONES, "factors": PAIRS, "factor_names": ["a", "a"]}, "needs 2 different"),
        ({"images": ONES, "factors": PAIRS, "factor_names": ["a", None]}, "Python objects"),
    ],
)
def test_bad_arrays_are_refused(save, arrays, message, empty_home):
    with pytest.raises(DataError, match=message):
        load_dataset(save(**arrays))
    assert not list(empty_home.rglob("*.npy"))


def test_unknown_factor_names_get_a_suggestion(save, grid):
    path = save(images=grid[0], factors=grid[1], factor_names=NAMES)
    for setting in ("factors", "categorical"):
        with pytest.raises(DataError, match="Did you mean 'shape'") as refusal:
            load_dataset(path, **{setting: ["shap"]})
        assert refusal.value.setting == setting


@pytest.mark.parametrize(("keep", "message"), [(500, "cut short"), (0, "neither")])
def test_cut_off_files_are_refused(save, grid, keep, message):
    path = save(images=grid[0])
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DataError, match=message):
        load_dataset(path)


def external_link(file):
    file["images"] = h5py.ExternalLink("part0.h5", "x")


def chain_of_links(file):
    with h5py.File(file.filename + ".middle", "w") as middle:
        middle["inner/y"] = h5py.ExternalLink("part0.h5", "x")
    file["group/far"] = h5py.ExternalLink("main.h5.middle", "inner")
    file["images"] = h5py.SoftLink("/group/far/y")


def virtual(file):
    layout = h5py.VirtualLayout((20, 4), "f8")
    layout[:] = h5py.VirtualSource("part0.h5", "x", (20, 4))
    file.create_virtual_dataset("images", layout)


def numbered_virtual(file):
    space = h5py.h5s.create_simple((20, 4), (h5py.h5s.UNLIMITED, 4))
    space.select_hyperslab((0, 0), (h5py.h5s.UNLIMITED, 1), (20, 1), (20, 4))
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_virtual(space, b"part%b.h5", b"x", h5py.h5s.create_simple((20, 4)))
    h5py.h5d.create(file.id, b"images", h5py.h5t.NATIVE_DOUBLE, space, dcpl=layout)


def external_storage(file):
    raw = file.filename.replace("main.h5", "part0.raw")
    file.create_dataset("images", (20, 4), "f8", external=[(raw, 0, 640)])


@pytest.mark.parametrize(
    "keep", [external_link, chain_of_links, virtual, numbered_virtual, external_storage]
)
def test_an_edit_is_noticed_wherever_hdf5_keeps_an_array(keep, tmp_path, save):
    with h5py.File(tmp_path / "main.h5", "w") as file:
        keep(file)
    for vectors in np.random.default_rng(0).random((2, 20, 4)):
        vectors.tofile(tmp_path / "part0.raw")
        with h5py.File(tmp_path / "part0.h5", "w") as part:
            part["x"] = vectors
        plain = UserData(path=save(images=vectors))
        assert UserData(path=tmp_path / "main.h5").fingerprint() == plain.fingerprint()
    for part in tmp_path.glob("part0.*"):
        part.unlink()
    with pytest.raises(DataError):
        load_dataset(tmp_path / "main.h5")


def test_a_conversion_by_an_earlier_recipe_is_not_served(save, grid, empty_home, monkeypatch):
    path = save(images=grid[0], factors=grid[1])
    with monkeypatch.context() as earlier:
        earlier.setattr("disbench.datasets.opening._RECIPE", 1)
        earlier.setattr("disbench.datasets.conversion.chosen_factors", lambda *_: [])
        assert UserData(path=path).info().factor_sizes == ()
    assert UserData(path=path).info().factor_sizes == (3, 4, 5)
    assert len(list(empty_home.rglob("images.npy"))) == 1
