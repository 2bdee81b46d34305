"""AnnData, tables of features and sparse matrices, against the same data as plain arrays."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disbench import Columns, score_codes
from disbench.datasets import DataError, UserData
from disbench.datasets.loaders import user
from disbench.metrics import InputError

rng = np.random.default_rng(0)
V = rng.integers((3, 4), size=(200, 2))
X = np.maximum(0, np.c_[V, -V] + rng.normal(0.2, 0.5, (200, 4))).round(3)
LABELS = pd.DataFrame(V, columns=["kind", "size"])
TABLE = LABELS.join(pd.DataFrame(X).add_prefix("gene"))
BOTH, CELLS = ("kind", "size"), [f"cell{row}" for row in range(200)]
PLAIN = score_codes(X, LABELS, ["mig", "sap"], categorical=["kind"]).values


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("plain.npz", images=X, factors=V, factor_names=BOTH)


def same_data(path, **settings):
    found = UserData(path=path, **{"factors": BOTH, **settings})
    return found.fingerprint() == UserData(path="plain.npz").fingerprint()


def scores(codes, labels=None, categorical=(), **columns):
    chosen = Columns(**columns)
    return score_codes(
        codes, labels, ["mig", "sap"], columns=chosen, categorical=categorical
    ).values


@pytest.fixture
def cells():
    anndata = pytest.importorskip("anndata")
    obs = LABELS.astype({"kind": "category"}).assign(donor=np.arange(200) // 10, depth=X[:, 0])
    data = anndata.AnnData(sparse.csr_matrix(X), obs.set_axis(CELLS), obsm={"X_pca": X[:, ::-1]})
    for frame in (data.obs, data.var):  # anndata 0.12 cannot write the strings of pandas 3
        frame.index = frame.index.astype(object)
    data.write_h5ad("a.h5ad")
    return data


def test_anndata_as_codes_keeps_its_categories(cells):
    assert scores("a.h5ad", latents=["X"], factors=BOTH) == pytest.approx(PLAIN)
    assert scores(cells, latents=["x_pca"], factors=BOTH) == pytest.approx(PLAIN)
    paths = ["obs/kind/codes", "obs/size"]
    assert scores("a.h5ad", latents=["obsm/X_pca"], factors=paths) == pytest.approx(PLAIN)
    chosen = Columns(latents=["X"], factors=BOTH)
    assert "20 groups" in score_codes(cells, None, "mig", columns=chosen, group_by="donor").summary
    with pytest.raises(InputError, match="--latents: X, obsm/X_pca"):
        scores("a.h5ad", factors=BOTH)
    with pytest.raises(InputError, match="obs are: kind, size, donor"):
        scores("a.h5ad", latents=["X"])


def test_anndata_pairs_with_another_file_by_its_cells(cells):
    LABELS.assign(barcode=CELLS)[::-1].to_csv("labels.csv", index=False)
    assert scores("a.h5ad", "labels.csv", ["kind"], latents=["X"]) == pytest.approx(PLAIN)
    pd.DataFrame(X, CELLS).add_prefix("z")[::-1].to_csv("codes.csv")
    assert scores("codes.csv", "a.h5ad", factors=BOTH) == pytest.approx(PLAIN)


def test_anndata_as_a_studys_data(cells):
    assert same_data("a.h5ad") and not same_data("a.h5ad", images="obsm/X_pca")
    data = UserData(path="a.h5ad", factors=BOTH)
    assert data.info().categorical == (0,) and "group_by to donor" in data.warnings()[0]
    assert "4 of 20 groups" in UserData(path="a.h5ad", factors=BOTH, group_by="donor").summary()
    with pytest.raises(DataError, match="Say which columns"):
        UserData(path="a.h5ad").info()


def test_a_table_of_features_in_any_form(tmp_path):
    TABLE.to_csv("a.csv")
    TABLE.assign(name=CELLS)[::-1].to_csv("b.tsv", sep="\t", decimal=",", index=False)
    TABLE.to_parquet("c.parquet")
    LABELS.assign(vector=list(X)).to_parquet("d.parquet")
    (tmp_path / "1.png").touch()  # a figure beside the table does not make it a label sheet
    assert all(map(same_data, ["a.csv", "b.tsv", "c.parquet", "d.parquet"]))
    TABLE.assign(file=[f"{cell}.png" for cell in CELLS], batch=V[:, 0]).to_csv("e.csv")
    assert same_data("e.csv", features=("gene*",))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE.assign(batch=V[:, 0]), {}, "batch could be features"),
        (TABLE, {"factors": ("kind",)}, "size could be features"),
        (TABLE, {"factors": None}, "Say which columns"),
        (TABLE, {"factors": ("kinds",)}, "Did you mean 'kind'"),
        (TABLE, {"features": ("*",)}, "kind, size cannot be a feature"),
        (TABLE.assign(gene1=[None, *X[1:, 1]]), {}, "line 2, column 'gene1': '' is a missing"),
        (LABELS, {}, "has no features"),
    ],
)
def test_refuses_a_table_that_leaves_its_features_in_doubt(table, settings, message):
    table.to_csv("a.csv", index=False)
    with pytest.raises(DataError, match=message):
        same_data("a.csv", **settings)


def test_sparse_matrices_count_as_their_dense_forms():
    import torch

    sparse.save_npz("a.npz", sparse.coo_array(X))
    LABELS.to_csv("labels.csv", index=False)
    for codes in ("a.npz", sparse.csc_matrix(X), torch.tensor(X).to_sparse()):
        assert scores(codes, "labels.csv", ["kind"]) == pytest.approx(PLAIN)
    assert same_data("a.npz", labels="labels.csv")


def test_an_encoder_may_return_a_sparse_tensor(project):
    np.savez(project.path / "a.npz", images=X, factors=V)
    source = "def dense(x): return x.relu()\ndef thin(x): return x.relu().to_sparse()\n"
    (project.path / "own.py").write_text(source)
    data = {"path": "a.npz", "test_size": 120}
    project.write(models=["own.py:dense", "own.py:thin"], dataset=data, metrics=["mig"], seeds=1)
    project.run()
    (first,), (second,) = project.sql("select value from results")
    assert first == second > 0.05


def test_a_study_repeats_its_notes_on_a_table_that_is_converted_already(project, caplog):
    kinds = np.array(["big", "mid", "low"], object)[V[:, 0]]
    kinds[7] = "big."
    TABLE.assign(kind=kinds).to_csv(project.path / "a.csv", index=False)
    project.write(models=["pca"], dataset={"path": "a.csv", "factors": BOTH}, metrics=["mig"])
    for commands in 1, 2:
        project.run("--dry-run")
        assert caplog.text.count("are two classes. A typo?") == commands
        user._tell.cache_clear()  # as in a new process


def test_the_spelling_of_a_group_changes_no_run():
    TABLE.assign(donor=[f"d{row % 20}" for row in range(200)]).to_csv("a.csv", index=False)
    exact, loud = (UserData(path="a.csv", factors=BOTH, group_by=g) for g in ("donor", "DONOR"))
    assert exact.params() == loud.params() and loud.params()["group_by"] == "donor"


def test_a_sparse_matrix_says_that_its_sheets_ids_go_unused(caplog):
    sparse.save_npz("a.npz", sparse.coo_array(X))
    LABELS.assign(cell=CELLS).to_csv("labels.csv", index=False)
    assert same_data("a.npz", labels="labels.csv")
    assert "by position, and not by cell" in caplog.text


def test_a_study_warns_where_a_score_depends_on_the_order_of_words(project):
    words = TABLE.assign(kind=np.array(["big", "mid", "low"])[V[:, 0]])
    words.to_csv(project.path / "a.csv", index=False)
    data = {"path": "a.csv", "factors": BOTH, "test_size": 150}
    metrics = ["mcc", {"name": "downstream", "sizes": [10, 1000], "probe": "logistic"}]
    project.write(models=[{"name": "pca", "latents": 2}], dataset=data, metrics=metrics)
    assert "Skipped: part of downstream for 1 run" in project.run()
    assert "labels of kind were numbered" in " ".join(project.here("report").split())
