"""Each loader on small made-up files in its official layout."""

import gzip
import io
import struct
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from disbench.datasets import DATASETS, REGIMES, DataError, split
from disbench.datasets.generalisation import PRESETS


def imported(name, path, **settings):
    spec = DATASETS[name](**settings)
    spec.import_files(path, check_hashes=False)
    dataset = spec.load()
    return dataset.images(np.arange(len(dataset))), dataset.factors


def noise(*shape, top=256):
    return np.random.default_rng(0).integers(top, size=shape, dtype=np.uint8)


def full_grid(*sizes):
    return np.array(list(np.ndindex(*sizes)))


def jpeg(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95)
    return buffer.getvalue()


def mat(**arrays):
    buffer = io.BytesIO()
    savemat(buffer, arrays)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", ["npz", "hdf5"])
def test_dsprites(shrink, tmp_path, suffix):
    shrink(DATASETS["dsprites"], (3, 2, 2, 2, 2))
    pixels, classes = noise(48, 64, 64, top=2), full_grid(1, 3, 2, 2, 2, 2)
    path = tmp_path / f"dsprites_ndarray_co1sh3sc6or40x32y32_64x64.{suffix}"
    if suffix == "npz":
        np.savez_compressed(path, imgs=pixels, latents_classes=classes, metadata={"a": "pickle"})
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("imgs", data=pixels, chunks=(12, 2, 4), compression="gzip")
            file["latents/classes"] = classes
    images, factors = imported("dsprites", tmp_path, source="official")
    assert np.array_equal(images[..., 0], pixels * 255)
    assert np.array_equal(factors, classes[:, 1:])


def test_shapes3d(shrink, tmp_path, monkeypatch):
    shrink(DATASETS["shapes3d"], (2, 1, 2, 2, 2, 3))
    monkeypatch.setattr("disbench.datasets.arrays.BLOCK_BYTES", 7 * 64 * 64 * 3)
    pixels, indices = noise(48, 64, 64, 3), full_grid(2, 1, 2, 2, 2, 3)
    values = indices * [0.1, 0.1, 0.1, 0.5 / 7, 1, 30] + [0, 0, 0, 0.75, 0, -30]
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=pixels, chunks=(20, 4, 4, 1), compression="gzip")
        file["labels"] = values
    images, factors = imported("shapes3d", tmp_path)
    assert np.array_equal(images, pixels)
    assert np.array_equal(factors, indices)

    with h5py.File(tmp_path / "3dshapes.h5", "r+") as file:
        file["labels"][:] = values[::-1]
    with pytest.raises(DataError, match="official order"):
        imported("shapes3d", tmp_path)


def test_mpi3d(shrink, tmp_path, monkeypatch):
    shrink(DATASETS["mpi3d"], (2, 1, 2, 1, 1, 3, 2))
    monkeypatch.setattr("disbench.datasets.arrays.BLOCK_BYTES", 7 * 64 * 64 * 3)
    pixels = noise(24, 64, 64, 3)
    np.savez_compressed(tmp_path / "mpi3d_toy.npz", images=pixels)
    images, factors = imported("mpi3d", tmp_path, variant="toy")
    assert np.array_equal(images, pixels)
    assert np.array_equal(factors, full_grid(2, 1, 2, 1, 1, 3, 2))
    assert DATASETS["mpi3d"](variant="real").status() != "ready"

    np.savez(tmp_path / "other.npz", images=pixels[:5])
    with pytest.raises(DataError, match="has 5 images"):
        imported("mpi3d", tmp_path / "other.npz")


def car(number):
    """Each view's colour is (car, azimuth, elevation), below a white top half."""
    views = np.full((128, 128, 3, 24, 4), 255, np.uint8)
    views[64:, :, 0] = number
    views[64:, :, 1] = np.arange(24)[:, None]
    views[64:, :, 2] = np.arange(4)
    content = mat(im=views, mask=np.zeros((128, 128, 24, 4), np.uint8))
    return f"data/cars/car_{number:03}_mesh.mat", content


def test_cars3d(shrink, tmp_path, write_tar):
    shrink(DATASETS["cars3d"], (4, 24, 2))
    members = [car(1), ("data/shapes48.mat", b"unrelated"), car(199)]
    members.append(("data/cars/list.txt", b"car_199_mesh\ncar_001_mesh\n"))
    write_tar(tmp_path / "nips2015-analogy-data.tar.gz", members)
    images, factors = imported("cars3d", tmp_path)
    elevation, azimuth, listed = factors.T
    assert images.shape == (192, 64, 64, 3)
    assert (images[:, 10, 50] == 255).all()
    assert np.array_equal(images[:, 50, 10].T, [np.array([199, 1])[listed], azimuth, elevation])


def test_smallnorb(shrink, tmp_path):
    shrink(DATASETS["smallnorb"], (2, 2, 2, 3, 2))
    cells = full_grid(2, 2, 2, 3, 2)

    def write(name, array):
        magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
        sizes = (*array.shape, 1, 1)[: max(3, array.ndim)]
        header = struct.pack(f"<{2 + len(sizes)}i", magic, array.ndim, *sizes)
        (tmp_path / f"{name}.mat.gz").write_bytes(gzip.compress(header + array.tobytes()))

    for instance, instances, part in ((1, "46789", "training"), (0, "01235", "testing")):
        stem = f"smallnorb-5x{instances}x9x18x6x2x96x96-{part}"
        rows = np.random.default_rng(0).permutation(np.flatnonzero(cells[:, 1] == instance))
        pairs = np.zeros((24, 2, 96, 96), np.uint8)
        pairs[:, 0, :48] = 200 + rows[:, None, None]
        write(f"{stem}-dat", pairs)
        write(f"{stem}-cat", cells[rows, 0].astype("<i4"))
        write(f"{stem}-info", (cells[rows, 1:] * [4, 1, 2, 1]).astype("<i4"))
    images, factors = imported("smallnorb", tmp_path)
    assert np.array_equal(factors, cells)
    assert np.array_equal(images[:, 31, 63, 0], 200 + np.arange(48))
    assert not images[:, 32:].any()


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_faces3d(shrink, tmp_path, dtype):
    import torch

    shrink(DATASETS["faces3d"], (2, 3, 2, 2))
    pixels = noise(2, 3, 2, 2, 64, 64)
    torch.save(torch.from_numpy(pixels.astype(dtype)), tmp_path / "basel_face_renders.pth")
    images, factors = imported("faces3d", tmp_path)
    assert np.array_equal(images[..., 0], pixels[tuple(factors.T)])


def test_faces3d_runs_no_code_from_its_pickle(empty_home, tmp_path):
    import torch

    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save(Toucher(), tmp_path / "basel_face_renders.pth")
    with pytest.raises(DataError, match="not the official layout"):
        imported("faces3d", tmp_path)
    assert not (tmp_path / "touched").exists()


def write_idx(folder, pixels, labels, train):
    for part, rows in (("train", slice(train)), ("t10k", slice(train, None))):
        count = len(labels[rows])
        content = struct.pack(">4i", 2051, count, 28, 28) + pixels[rows].tobytes()
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
        content = struct.pack(">2i", 2049, count) + labels[rows].tobytes()
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(content)


@pytest.fixture
def small_mnist(empty_home, monkeypatch, tmp_path):
    monkeypatch.setattr("disbench.datasets.loaders.mnist._TRAIN", 50)
    monkeypatch.setattr("disbench.datasets.loaders.mnist._TEST", 100)
    pixels, labels = noise(150, 28, 28), np.arange(150, dtype=np.uint8) % 10
    write_idx(tmp_path, pixels, labels, 50)
    return pixels, labels


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist"])
def test_idx_sets_keep_their_official_split(small_mnist, tmp_path, name):
    images, factors = imported(name, tmp_path)
    assert np.array_equal(images[..., 0], small_mnist[0])
    assert np.array_equal(factors[:, 0], small_mnist[1])
    rows = split(DATASETS[name](), REGIMES["independent"]())
    assert (sorted(rows.train), sorted(rows.test)) == (list(range(50)), list(range(50, 150)))


def test_colored_mnist_paints_the_strokes(small_mnist, tmp_path):
    pixels, labels = small_mnist
    images, factors = imported("colored_mnist", tmp_path)
    assert np.array_equal(factors, [(label, color) for label in labels for color in range(10)])
    for color, rgb in {0: (1, 0, 0), 1: (1, 0.6, 0), 5: (0, 1, 1), 8: (0.8, 0, 1)}.items():
        assert np.abs(images[color::10] - pixels[..., None] * np.array(rgb)).max() < 0.51


@pytest.mark.parametrize("name", [name for name in REGIMES if name not in PRESETS])
def test_colored_mnist_never_trains_on_a_test_digit_in_any_colour(small_mnist, tmp_path, name):
    _, factors = imported("colored_mnist", tmp_path)
    rows = split(DATASETS["colored_mnist"](), REGIMES[name]())
    assert sorted(rows.test // 10) == list(range(50, 150))
    assert (rows.train // 10 < 50).all()
    assert len(np.unique(factors[rows.test], axis=0)) == 100


def test_thickness_and_width_of_bars():
    from disbench.datasets.loaders.mnist import thickness_and_width

    bars = np.zeros((3, 200, 200), np.uint8)
    bars[0, 10:190, 10:13] = bars[1, 10:190, 10:16] = 255
    for row in range(10, 190):
        bars[2, row, row : row + 3] = 255
    thickness, width = thickness_and_width(bars).T
    assert thickness == pytest.approx([3, 6, 3 / 2**0.5], rel=0.05)
    assert width == pytest.approx(np.sqrt((np.array([3, 6, 3]) ** 2 - 1) / 12), rel=1e-3)


def test_celeba(shrink, tmp_path):
    shrink(DATASETS["celeba"], rows=6, official_split=(3, 2))
    attributes = [name.title() for name in DATASETS["celeba"]().info().factor_names]
    signs = noise(6, 40, top=2).astype(int) * 2 - 1
    names = [f"{number:06}.jpg" for number in range(1, 7)]
    with zipfile.ZipFile(tmp_path / "img_align_celeba.zip", "w") as archive:
        archive.writestr("../../escaped.jpg", b"")
        for row, name in enumerate(names):
            face = np.full((218, 178, 3), 255, np.uint8)
            face[16:202] = (40 * row, 100, 0)
            archive.writestr(f"img_align_celeba/{name}", jpeg(face))
    lines = [n + "".join(f" {s:2}" for s in row) for n, row in zip(names, signs, strict=True)]
    text = "\r\n".join(["6", " ".join(attributes) + " ", *lines, ""])
    (tmp_path / "list_attr_celeba.txt").write_text(text)
    parts = zip(names, "000122", strict=True)
    (tmp_path / "list_eval_partition.txt").write_text("".join(f"{n} {p}\n" for n, p in parts))

    images, factors = imported("celeba", tmp_path)
    assert np.array_equal(factors, signs == 1)
    colors = np.array([(40 * row, 100, 0) for row in range(6)])
    assert np.abs(images[:, 2:-2] - colors[:, None, None]).max() < 12  # No white margin is left.
    rows = split(DATASETS["celeba"](), REGIMES["independent"]())
    assert (sorted(rows.train), sorted(rows.test)) == ([0, 1, 2], [4, 5])
    assert not list(tmp_path.parent.rglob("escaped*"))


@pytest.fixture
def flowers(shrink, tmp_path):
    shrink(DATASETS["flowers102"], rows=3)
    (tmp_path / "imagelabels.mat").write_bytes(mat(labels=np.array([[77, 1, 102]], np.uint8)))
    shapes = {3: (50, 90, 3), 1: (90, 70, 3), 2: (80, 80)}
    return [
        (f"jpg/image_{number:05}.jpg", jpeg(np.full(shape, 60 * number, np.uint8)))
        for number, shape in shapes.items()
    ]


def test_flowers102(flowers, tmp_path, write_tar):
    write_tar(tmp_path / "102flowers.tgz", flowers)
    images, factors = imported("flowers102", tmp_path)
    assert factors.tolist() == [[76], [0], [101]]
    assert images.shape == (3, 64, 64, 3)
    assert images.mean(axis=(1, 2, 3)) == pytest.approx([60, 120, 180], abs=1)


def test_an_archive_cannot_write_outside_its_folder(flowers, tmp_path, write_tar, monkeypatch):
    (tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a" / "b")
    link = tarfile.TarInfo("jpg/image_link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    names = ["../escaped", "jpg/../../escaped", f"{tmp_path}/escaped", "jpg/image_link/escaped"]
    write_tar(tmp_path / "102flowers.tgz", [link, *((name, b"x") for name in names), *flowers])
    images, _ = imported("flowers102", tmp_path)
    assert len(images) == 3
    assert not list(tmp_path.rglob("escaped"))


def test_an_incomplete_archive_leaves_no_cache(flowers, tmp_path, write_tar, empty_home):
    write_tar(tmp_path / "102flowers.tgz", flowers[:2])
    with pytest.raises(DataError, match=r"image_00002.jpg.*not the official layout"):
        imported("flowers102", tmp_path)
    assert not list(empty_home.glob("flowers102/converted*"))


def test_other_files_are_refused_or_get_a_fingerprint_of_their_own(small_mnist, tmp_path):
    spec = DATASETS["mnist"]()
    fingerprints = {spec.fingerprint()}
    with pytest.raises(DataError, match=r"not the official train-images.*hash.*--skip-hash"):
        spec.import_files(tmp_path)
    for pixels in (small_mnist[0], 255 - small_mnist[0]):
        write_idx(tmp_path, pixels, small_mnist[1], 50)
        assert np.array_equal(imported("mnist", tmp_path)[0][..., 0], pixels)
        fingerprints.add(spec.fingerprint())
    assert len(fingerprints) == 3
