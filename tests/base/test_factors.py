"""Labels mean the same to a study and to `bench score`, in whatever form they come."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from disbench import Columns, score_codes
from disbench.base.cells import TextColumn
from disbench.base.factors import read_factor
from disbench.datasets import UserData

ROWS = 120
WORDS = np.array(["big cat", "café", "dog", "egg"])
KINDS = ["whole", "fractions", "words", "one-hot words", "one-hot numbers", "continuous"]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for row in range(ROWS):
        Image.new("L", (4, 4), row).save(folder / f"{row}.png")
    return folder


def written(name, kind, classes):
    """The columns in which a user might hold these classes."""
    if kind.startswith("one-hot"):
        levels = WORDS if "words" in kind else [5, 10, 20, 40]
        return pd.DataFrame({f"{name}_{v}": 1.0 * (classes == k) for k, v in enumerate(levels)})
    values = WORDS[classes % 4] if kind == "words" else classes / (1 if kind == "whole" else 7)
    return pd.DataFrame({name: values})


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(KINDS), st.sampled_from([None, np.nan, -999])),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["csv", "semicolons", "npz", "hdf5"]),
    st.integers(0, 99),
)
def test_both_routes_find_the_true_factors(images, tmp_path_factory, drawn, form, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("labels")
    truth, parts = np.zeros((ROWS, len(drawn)), int), []
    for k, (kind, blank) in enumerate(drawn):
        hidden = np.arange(ROWS) < (0 if blank is None else 10)
        classes = np.where(hidden, -1, np.cumsum(~hidden) - 1)
        truth[:, k] = classes if kind == "continuous" else np.where(hidden, -1, classes % 4)
        rng.shuffle(truth[:, k])
        part = written("abc"[k], kind, truth[:, k])
        if kind == "words":
            blank = "-999.0" if blank == -999 else ""
        parts.append(part.mask(np.broadcast_to(truth[:, [k]] < 0, part.shape), blank))
    frame, codes = pd.concat(parts, axis=1), np.c_[np.arange(ROWS), rng.random(ROWS)]
    fields = [(n, "f4" if frame[n].dtype.kind == "f" else "S16") for n in frame]
    rows = [tuple(v.encode() if isinstance(v, str) else v for v in row) for row in frame.to_numpy()]
    arrays = {"images": codes, "factors": np.array(rows, fields)}
    if form == "npz":
        np.savez(path := folder / "data.npz", **arrays)
    elif form == "hdf5":
        with h5py.File(path := folder / "data.h5", "w") as file:
            file.update(arrays)
    else:
        style = {"sep": ";", "decimal": ","} if form == "semicolons" else {}
        named = frame.assign(file=[f"{row}.png" for row in range(ROWS)])
        named.to_csv(path := folder / "labels.csv", index=False, **style)
    source = {"path": images, "labels": str(path)} if path.suffix == ".csv" else {"path": path}

    study = UserData(**source, missing=-999)
    studied = study.load().factors[np.argsort(study.source_rows())]
    options = {"columns": Columns(missing=-999), "train_rows": 80}
    samples = [score_codes(codes, labels, "elbo", **options).sample for labels in (path, frame)]
    worded = tuple(k for k, (kind, _) in enumerate(drawn) if "words" in kind)
    for found in (study.info(), *samples):
        assert (found.factor_names, found.categorical) == (tuple("abc"[: len(drawn)]), worded)
    for k, (kind, _) in enumerate(drawn):
        known = truth[:, k] >= 0
        assert np.array_equal(studied[:, k] >= 0, known)
        found = [studied[known, k], *(sample.where(known).classes[:, k] for sample in samples)]
        for sample in samples:
            assert known.all() if sample.known is None else (sample.known[:, k] == known).all()
        for classes in found:
            if kind == "continuous":  # a row at a border may fall to either side
                assert set(classes) == set(range(20))
                assert np.abs(classes - truth[known, k] * 20 / known.sum()).max() < 1
            else:
                assert np.array_equal(classes, truth[known, k])


@pytest.mark.parametrize(
    ("column", "marker"),
    [
        *((["1", cell, "2"], -999.0) for cell in ["-999.0", "−999", "-9.99E+02", "-999,00"]),
        *((["egg", cell, "box"], None) for cell in ["", "--", "-", "\\N", "N/A"]),
        (["0,5", "-999.0", "1,5"], -999.0),
        (["1", "-999.0", "2"], "-999"),
        (["1", "1234567", "2"], 1234567.0),
        (["123456788", "123456789", "123456790"], 123456789.0),
        (["9.999", "9999", "2.5"], 9999.0),
        (["1 px", "-999 px", "2 px"], -999.0),
        (["1", "-999.9000244140625", "2"], -999.9),
        (["egg", "-999.0", "box"], -999.0),
        (["egg", "Unknown", "box"], "unknown"),
        (["+", "", "-"], None),
        (np.array([1, -999, 2]), "-999"),
        (np.array([1, -999.9, 2], np.float32), -999.9),
        (np.array([1, -999.9, 2], np.float32).astype(float), -999.9),
        (np.array([1, -9999, 2], np.float16), -9999.0),
        (np.array([1, 9.96921e36, 2], np.float32), 9.96921e36),
        (np.array([1, np.inf, 2]), "inf"),
        (np.array([b"1", b"-999.00", b"2"]), -999.0),
        (np.array([1, None, 2]), None),
        (pd.Series([1, None, 2], dtype="Int64"), None),
        (pd.Series(["a", None, "b"], dtype="string"), None),
        (pd.Series([1, -999, 2], dtype="category"), -999.0),
        (pd.Series(["NA", None, "EU"], dtype="category"), None),
    ],
)
def test_only_the_middle_label_is_missing(column, marker):
    column = TextColumn("a", column) if isinstance(column, list) else column
    assert read_factor("a", column, [], missing=marker).known.tolist() == [True, False, True]


def test_a_missing_label_is_not_the_number_that_stands_in_for_it(tmp_path):
    rng = np.random.default_rng(0)
    factors = rng.integers(-1, 2, (600, 2)).astype(float)
    codes, db = factors + rng.normal(0, 0.01, factors.shape), tmp_path / "a.db"
    whole, partly = (
        score_codes(codes, labels, "mig", shuffled=True, train_rows=400)
        for labels in (factors, np.where(factors < 0, np.nan, factors))
    )
    assert whole.save("mine", db) != partly.save("mine", db)
    assert partly.values["mig"] > 0.95 and partly.values["mig:shuffled"] < 0.05
    assert f"factor_0 is missing in {(factors[:, 0] < 0).sum()} of 600" in partly.notes[0]


@pytest.mark.parametrize(("values", "classes"), [(256, 256), (257, 20)])
def test_both_routes_draw_one_line_between_classes_and_continuous(values, classes, tmp_path):
    angles = np.arange(3000) % values / 2
    np.savez(tmp_path / "a.npz", images=angles[:, None], factors=angles)
    assert UserData(path=tmp_path / "a.npz").info().factor_sizes == (classes,)
    assert score_codes(angles, angles, "elbo").sample.class_count == classes


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        (["dog", "Dog", "dog."], ["were taken as one class", "are two classes. A typo?"]),
        (pd.Series(["B cell", "B-Cell", "T"], dtype="category"), ["are two classes. A typo?"]),
        (pd.Series(["B", "T", "nan"], dtype="category"), ["'nan' is a class of a"]),
        (pd.Series([-1, 1, 2], dtype="category"), []),
    ],
)
def test_doubtful_classes_get_a_note_each(labels, said):
    read_factor("a", labels, notes := [])
    assert len(notes) == len(said) and all(map(str.__contains__, notes, said))
