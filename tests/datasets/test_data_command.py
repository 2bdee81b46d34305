import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from disbench.base.errors import UsageError
from disbench.cli.data import app
from disbench.datasets import DATASETS, REGIMES, UserData, split
from disbench.datasets.preview import draw_preview


def bench_data(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def status(name):
    return next(line for line in bench_data("list").splitlines() if line.startswith(name))


@pytest.fixture
def mine(tmp_path, grid, empty_home):
    path = tmp_path / "mine.npz"
    np.savez(path, images=grid[0], factors=grid[1] * 10, factor_names=["a", "b", "c"])
    return path


def test_import_makes_a_set_ready(shrink, tmp_path):
    shrink(DATASETS["mpi3d"], (1, 1, 1, 1, 1, 2, 2))
    np.savez(tmp_path / "any name.npz", images=np.zeros((4, 64, 64, 3), np.uint8))
    assert status("mpi3d").endswith("downloads on first use")
    assert status("celeba").endswith("bench data import celeba PATH")
    bench_data("import", "mpi3d", tmp_path / "any name.npz", "--skip-hash")
    assert status("mpi3d").endswith("ready")
    assert "mpi3d is ready: 4 images" in bench_data("fetch", "mpi3d")


def test_preview_prints_the_values_and_draws(mine, tmp_path):
    regime = "{name: correlated, factors: [b, c], sigma: 1e-1}"
    out = tmp_path / "new" / "joint.png"
    printed = bench_data("preview", mine, "--regime", regime, "--set", "test_size=7", "--out", out)
    assert "a: 0=0, 1=10, 2=20" in printed
    assert "53 training" in printed
    assert "correlation of b and c: 0.9" in printed
    with Image.open(out) as picture:
        assert picture.width > picture.height


def test_the_preview_shows_the_splits_images_and_joint(mine):
    spec = UserData(path=mine)
    rows = split(spec, REGIMES["held_out"](ranges={"a": (0, 1), "b": (0, 1)}))
    *sheets, joint = draw_preview(spec.load(), rows, "title").axes
    for sheet, numbers in zip(sheets, (rows.train, rows.test, rows.held_out), strict=True):
        assert np.array_equal(sheet.images[0].get_array()[:8, :6], spec.load().images(numbers)[0])
    assert joint.images[0].get_array().tolist() == rows.summary["joints"][0]["counts"]
    assert (joint.get_ylabel(), joint.get_xlabel()) == ("a", "b")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fetch shape3d", "Did you mean 'shapes3d'"),
        ("fetch celeba", "cannot be downloaded automatically"),
        ("fetch mnist --set resolution", "KEY=VALUE"),
        ("fetch mnist --set resolution=[", "YAML"),
        ("fetch mnist --set test_size=10001", "at most 10,000"),
        ("import mine .", "needs no import"),
        ("import mnist nowhere", "does not exist"),
        ("import dsprites .", "lacks dsprites_ndarray"),
        ("preview shapes3d --regime corelated", "Did you mean 'correlated'"),
        ("preview mnist --regime correlated", "two or more factors"),
        ("preview shapes3d --out picture.txt", "must end in"),
    ],
)
def test_bad_commands_are_refused(empty_home, arguments, message):
    with pytest.raises(UsageError, match=message):
        bench_data(*arguments.split())
