"""dSprites' random looks, and NVIDIA's two sets from archives in their layout."""

import io
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from disbench.datasets import DATASETS, DataError, Dataset, DatasetInfo
from disbench.datasets.factors import grid_factors
from disbench.training.feed import Feed, ImagePool

SPRITE = np.zeros((1, 64, 64, 1), np.uint8)
SPRITE[:, :8] = 255


@pytest.fixture
def dressed(tmp_path, monkeypatch):
    monkeypatch.setenv("DISBENCH_DATA", str(tmp_path))
    ramp = np.broadcast_to(np.linspace(0, 255, 500)[:, None, None], (500, 400, 3))
    Image.fromarray(ramp.astype(np.uint8)).save(tmp_path / "The_Scream.jpg", quality=98)
    DATASETS["scream_dsprites"]().import_files(tmp_path, check_hashes=False)

    def make(name):
        info = DatasetInfo(name, (64, 64, 3), ("a",), (2,))
        dataset = Dataset(info, np.zeros((400, 1), int), lambda rows: SPRITE[0 * rows])
        dataset.look = DATASETS[name]().look()
        return dataset

    return make


def test_looks_follow_disentanglement_libs_formulas(dressed):
    colour, noisy, scream = (
        dressed(f"{name}_dsprites").images(slice(None)) / 255
        for name in ("color", "noisy", "scream")
    )
    assert not colour[:, 8:].any() and (colour[:, :8] == colour[:, :1, :1]).all()
    assert np.quantile(colour[:, 0, 0], [0, 0.5, 1]) == pytest.approx([0.5, 0.75, 1], abs=0.02)
    assert (noisy[:, :8] == 1).all()
    assert (noisy[:, 8:].mean(), noisy[:, 8:].var()) == pytest.approx((1 / 2, 1 / 12), abs=0.003)
    np.testing.assert_allclose(scream[:, 7], 1 - scream[:, 8], atol=0.012)
    # The painting is shrunk to 274 rows, and is half of the background.
    assert (scream[:, 63] - scream[:, 8]).mean() == pytest.approx(55 / 274 / 2, abs=0.003)


@pytest.mark.parametrize("name", ["color_dsprites", "noisy_dsprites", "scream_dsprites"])
def test_a_look_is_fixed_for_scoring_and_fresh_in_training(dressed, name):
    dataset, rows = dressed(name), np.array([3])
    assert (dataset.images([3, 5])[0] == dataset.images([4, 3])[1]).all()
    feed = Feed(ImagePool(dataset, [rows], torch.device("cpu")), [rows] * 2, [0, 1], 4, {}, None)
    batches = [feed.load(step) or feed.images.clone() for step in (0, 1, 60, 0)]
    assert len(torch.cat(batches[:3]).flatten(0, 1).unique(dim=0)) == 24
    assert torch.equal(batches[0], batches[3])
    draws = np.random.default_rng(0).random((1, 5), np.float32)
    on_device = feed._pool.look(torch.from_numpy(SPRITE), torch.from_numpy(draws), torch)
    np.testing.assert_array_equal(on_device, dataset.look(SPRITE, draws))


@pytest.mark.parametrize(
    "name, labels, rows",
    [("falcor3d", "train-rec.labels", 233_280), ("isaac3d", "labels.npy", 737_280)],
)
def test_nvidias_archives_convert_in_any_order(tmp_path, monkeypatch, name, labels, rows):
    monkeypatch.setenv("DISBENCH_DATA", str(tmp_path / "data"))
    kind = DATASETS[name]
    whole = kind().contents()
    assert len(whole) == rows
    small = replace(whole, factors={"a": 3, "b": 4}, test_size=2, categorical=(), default_pair=None)
    monkeypatch.setattr(kind, "contents", lambda self: small)
    members = {}
    for number in np.random.default_rng(0).permutation(12):
        Image.new("RGB", (128, 128), (20 * number, 0, 9)).save(file := io.BytesIO(), "png")
        members[f"Set/images/{number:06}.png"] = file.getvalue()
    np.save(file := io.BytesIO(), grid_factors((3, 4)) / [2, 3])

    def pack(members):
        file = kind().files()[0]  # an archive that was packed again will do
        path = tmp_path / (file.name if name == "falcor3d" else file.other_names[0])
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for member, content in members.items():
                    archive.writestr(member, content)
            return path
        with tarfile.open(path, "w:gz") as archive:
            for member, content in members.items():
                entry = tarfile.TarInfo(member)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        return path

    with pytest.raises(DataError, match=f"lacks {labels}"):
        kind().import_files(pack(members))
    kind().import_files(pack(members | {f"Set/{labels}": file.getvalue()}))
    dataset = kind().load()
    red = dataset.images(slice(None))[:, 30, 30, 0]
    np.testing.assert_array_equal(red, 20 * (dataset.factors @ [4, 1]))
