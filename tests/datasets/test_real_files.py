"""The real MNIST and Fashion-MNIST files, from `DISBENCH_TEST_DATA`."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from scipy.special import entr

from disbench.datasets import DATASETS, REGIMES, load_dataset, split
from disbench.datasets.cache import silent


@pytest.fixture(scope="module")
def mnist(real_data):
    spec = DATASETS["mnist"](morphology=True)
    if spec.status() != "ready":
        spec.import_files(real_data / "mnist")
    return spec


@pytest.fixture(scope="module")
def scores(mnist, real_data, tmp_path_factory):
    """{(data set, metric): value} from one `bench run` on all the sets whose files are at hand."""
    names = ["mnist", "colored_mnist"]
    if (real_data / "fashion-mnist" / "train-images-idx3-ubyte.gz").exists():
        DATASETS["fashion_mnist"]().import_files(real_data / "fashion-mnist")
        names.append("fashion_mnist")
    sizes = {"resolution": 14, "train_size": 3000, "test_size": 1500}
    study = {
        "name": "real",
        "dataset": [{"name": name, **sizes} for name in names],
        "models": [{"name": "vae", "architecture": "mlp_small", "lr": 0.003}],
        "seeds": 1,
        "train": {"steps": 300},
        "metrics": ["mig", "reconstruction"],
    }
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.yaml").write_text(json.dumps(study))
    bench = [sys.executable, "-c", "from disbench.cli import main; main()"]
    subprocess.run([*bench, "run", "study.yaml", "--device", "cpu"], cwd=folder, check=True)
    with closing(sqlite3.connect(folder / "results.db")) as db:
        rows = db.execute("select dataset, metric, value from results")
        return {(name, metric): value for name, metric, value in rows}


def test_mnist_has_its_published_statistics(mnist):
    data = mnist.load()
    assert data.factors[:5, 0].tolist() == [5, 0, 4, 1, 9]
    test_counts = np.bincount(data.factors[60_000:, 0])
    assert test_counts.tolist() == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert data.images(np.arange(60_000)).mean() / 255 == pytest.approx(0.1307, abs=1e-4)


def test_fashion_mnists_test_files_pass_the_hash_check(real_data):
    for file in DATASETS["fashion_mnist"]().files()[2:]:
        assert file.fault(real_data / "fashion-mnist" / file.name, silent) is None
        assert file.fault(real_data / "mnist" / file.name, silent) is not None


def test_the_zero_shot_split_withholds_thick_sevens_and_narrow_zeros(mnist):
    boxes = ({"digit": 7, "thickness": (7, 9)}, {"digit": 0, "width": (0, 2)})
    data, rows = mnist.load(), split(mnist, REGIMES["held_out"](combinations=boxes))

    def ink(numbers, digit):
        return data.images(numbers[data.factors[numbers, 0] == digit]) > 127

    assert ink(rows.held_out, 7).mean() > 1.3 * ink(rows.train, 7).mean()
    narrow, others = (ink(r, 0).sum(axis=2).max(axis=1) for r in (rows.held_out, rows.train))
    assert narrow.mean() < others.mean() - 1
    assert rows.summary["largest_test_correlation"] < 0.35


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist", "colored_mnist"])
def test_a_study_trains_and_scores(scores, real_data, name):
    if name == "fashion_mnist" and not list(real_data.glob("fashion-mnist/train-images*")):
        pytest.skip("DISBENCH_TEST_DATA lacks Fashion-MNIST's training files")
    # No decoder that ignores its code does better than one that draws the mean image.
    data = load_dataset(name, resolution=14)
    mean = data.images(np.arange(0, len(data), 7)).mean(axis=0) / 255
    assert scores[name, "reconstruction"] < 0.92 * (entr(mean) + entr(1 - mean)).sum()
    assert 0 < scores[name, "mig"] < 1
