"""A group's rows stay on one side of every split."""

import numpy as np
import pandas as pd
import pytest

import disbench
from disbench import Columns, score_codes
from disbench.datasets import REGIMES, DataError, UserData, split
from disbench.metrics import InputError, make_sample
from disbench.metrics.numerics import draw_folds

rng = np.random.default_rng(0)
OWNER = rng.permutation(np.repeat(np.arange(120), rng.integers(3, 14, 120)))
# A code tells who it is, and the label is a coin toss for each person.
CODES = rng.normal(size=(120, 4))[OWNER] + rng.normal(0, 0.01, (len(OWNER), 4))
LABEL = rng.integers(2, size=120)[OWNER]
TABLE = pd.DataFrame(CODES).add_prefix("z").assign(who=OWNER, ill=LABEL)
PROBE = {"name": "downstream", "sizes": [1000]}
ILL = Columns(factors=["ill"])


def test_random_labels_are_predicted_only_while_groups_leak():
    leaky = score_codes(TABLE, None, PROBE, columns=ILL)
    assert leaky.values["downstream"] > 0.95
    assert "give --group-by who" in leaky.notes[-1]
    whole = score_codes(TABLE, None, PROBE, columns=ILL, group_by="Who")
    assert whole.values["downstream"] == pytest.approx(0.5, abs=0.2)
    assert not whole.notes and "120 groups; 4 latents" in whole.summary
    assert not np.intersect1d(*whole.sample.split(whole.sample.groups)).size


def test_groups_come_from_either_file_or_an_array_in_any_row_order(tmp_path):
    sheet = TABLE[["who", "ill"]].drop_duplicates().sort_values("who")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    np.savez(tmp_path / "a.npz", codes=CODES, factors=LABEL, who=OWNER)
    by_cell = TABLE.assign(cell=[f"c{row}" for row in TABLE.index])
    expected = make_sample(CODES, LABEL, groups=OWNER)
    for codes, labels, groups in [
        (TABLE.drop(columns="ill"), tmp_path / "sheet.csv", "who"),
        (
            by_cell.filter(regex="z|cell"),
            by_cell[["cell", "who", "ill"]][::-1].to_records(False),
            "who",
        ),
        (tmp_path / "a.npz", None, "who"),
        (CODES[::-1], LABEL[::-1], [f"p{n}" for n in OWNER[::-1]]),
    ]:
        found = score_codes(codes, labels, "mig", group_by=groups).sample
        assert (found.train_rows, len(found.factor_names)) == (expected.train_rows, 1)
        assert np.array_equal(found.codes, expected.codes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "whom"}, "Did you mean 'who'"),
        ({"group_by": "who", "train_rows": 500}, "also among the first 500 rows"),
        ({"group_by": np.where(OWNER == 3, np.nan, OWNER)}, "is missing in"),
        ({"group_by": OWNER * 0}, "cannot be split"),
        ({"group_by": OWNER[1:]}, "mismatched lengths"),
    ],
)
def test_refuses_groups_that_cannot_hold(options, message):
    with pytest.raises(InputError, match=message):
        score_codes(TABLE, None, "mig", columns=ILL, **options)


def test_only_a_column_that_could_leak_is_warned_of():
    def warned(table, **options):
        notes = score_codes(table, None, "mig", columns=ILL, **options).notes
        return [note.split()[0] for note in notes if "looks like a group" in note]

    noise = np.arange(len(OWNER)) % 10
    table = TABLE.assign(plate=noise, state=np.array(["well", "sick"])[LABEL], Patient_ID=noise)
    assert warned(table) == ["who", "Patient_ID"]
    assert not warned(TABLE.sort_values("who"), train_rows=int((OWNER < 80).sum()))


def test_folds_keep_groups_whole():
    folds = draw_folds(len(OWNER), OWNER, 3, rng)
    assert len(set(zip(OWNER, folds, strict=True))) == 120 and set(folds) == {0, 1, 2}


@pytest.fixture
def people(project):
    np.savez(project.path / "a.npz", images=CODES, factors=LABEL, who=OWNER)
    return project.path / "a.npz"


@pytest.mark.parametrize("validation", ["balanced", "biased"])
def test_training_validation_and_test_share_no_group(people, validation):
    data, regime = UserData(path=people, group_by="who", test_size=150), REGIMES["independent"]()
    owners, final = OWNER[data.source_rows()], split(data, regime)
    trial = split(data, regime, None, validation)
    train, chosen, test = (set(owners[r]) for r in (trial.train, trial.validation, final.test))
    assert not (train & chosen or test & chosen or test & set(owners[final.train]))
    assert 150 <= len(final.test) < 163
    assert sorted([*final.train, *final.test]) == list(range(len(OWNER)))
    with pytest.raises(DataError, match="take all 120 groups"):
        UserData(path=people, group_by="who", test_size=len(OWNER) - 1).info()


def test_a_studys_metrics_keep_groups_whole(project, people):
    def run(**settings):
        data = {"path": "a.npz", "test_size": 700, **settings}
        project.write(models=[{"name": "pca", "latents": 3}], dataset=data, metrics=[PROBE])
        return project.run()

    assert "set group_by to who" in run()
    assert "looks like a group" not in run(group_by="who")
    grouped, leaky = sorted(set(disbench.load_results(project.db).downstream))
    assert grouped == pytest.approx(0.5, abs=0.2) and leaky > 0.95
