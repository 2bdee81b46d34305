"""The same codes and factors in the forms that people have, against the plain arrays."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disbench import Columns, score_codes
from disbench.metrics import InputError

rng = np.random.default_rng(0)
NAMES, ROWS = ["kind", "size", "turn"], 150
V = rng.integers((3, 4, 6), size=(ROWS, 3))
Z = np.hstack([V + rng.normal(0, 0.3, V.shape), rng.normal(size=(ROWS, 1))]).round(4)
CODES, LABELS = pd.DataFrame(Z).add_prefix("z"), pd.DataFrame(V, columns=NAMES)
WHOLE, FILES = CODES.join(LABELS), [f"im{k}.png" for k in range(ROWS)]
ORDER = rng.permutation(ROWS)
TWICE, WORDS = [FILES[1], *FILES[1:]], np.array([*"uvwxyz"])
METRICS = ["mig", "sap_r2", "mcc"]
PLAIN = score_codes(Z, V, METRICS).values


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def csv(frame, name="a.csv", **options):
    frame.to_csv(name, **{"index": False, **options})
    return name


def parquet(frame, name="a.parquet"):
    frame.to_parquet(name)
    return name


def npz(name="a.npz", **arrays):
    np.savez(name, **arrays)
    return name


def hdf(arrays):
    with h5py.File("a.h5", "w") as file:
        file.update(arrays)
    return "a.h5"


def text(array, name, **options):
    np.savetxt(name, array, **options)
    return name


def scored(codes, factors=None, metrics=METRICS, categorical=(), dataset=None, **columns):
    chosen = Columns(**{key.rstrip("_"): value.split(",") for key, value in columns.items()})
    return score_codes(
        codes, factors, metrics, columns=chosen, categorical=categorical, dataset=dataset
    )


def whole(source, names="kind,size,turn", **columns):
    chosen = Columns(factors=names.split(","), **{k: v.split(",") for k, v in columns.items()})
    return score_codes(source, None, METRICS, columns=chosen)


def like(prefix):
    """Columns that would ruin the scores as latents."""
    return pd.DataFrame(-Z + 0.01).add_prefix(prefix)


def tensors(array):
    import torch

    return torch.tensor(array, requires_grad=array.dtype.kind == "f")


def torch_dataset():
    from torch.utils.data import TensorDataset

    return TensorDataset(tensors(Z), tensors(V))


def printed(values, form):
    return [form.format(value) for value in values]


# What to call, and a note that it must give.
SAME = {
    # Which columns are the codes
    "spreads": (lambda: whole(csv(WHOLE.join(like("std")))), "left out std0"),
    "spreads in a pattern": (lambda: whole(csv(WHOLE.join(like("z_var"))), latents="z*"), "z_var0"),
    "log-variances": (lambda: whole(csv(WHOLE.join(like("z_log_var_")))), ""),
    "losses": (lambda: whole(csv(WHOLE.assign(**like("kl").set_axis([*"abcd"], axis=1)))), "a, b"),
    "row numbers": (lambda: whole(csv(WHOLE.assign(frame=ORDER + 1))), "left out frame"),
    "hexadecimal ids": (lambda: whole(csv(WHOLE.assign(h=printed(ORDER, "{:x}e999")))), "out h"),
    "a DataFrame with all of it": (lambda: whole(WHOLE.assign(file=FILES)), "left out file"),
    "a saved index in a DataFrame": (lambda: scored(CODES.reset_index(), LABELS), "row index"),
    "factors among unnumbered latents": (
        lambda: scored(WHOLE.set_axis([*"abcd", *NAMES], axis=1), LABELS),
        "kind, size, turn: also a factor",
    ),
    "no header": (lambda: whole(text(np.hstack([Z, V]), "a.txt", fmt="%g"), "4,5,6"), ""),
    # What the factors are
    "numbered one-hot": (
        lambda: whole(csv(pd.get_dummies(WHOLE, columns=["turn"])), "kind,size,turn_*"),
        "as one factor, turn",
    ),
    "worded one-hot": (
        lambda: scored(Z, pd.get_dummies(LABELS.assign(turn=np.array([*"uvwxyz"])[V[:, 2]]))),
        "as one factor, turn",
    ),
    "one-hot arrays": (lambda: scored(Z, np.hstack([np.eye(c.max() + 1)[c] for c in V.T])), "hot"),
    "printed tensors": (
        lambda: whole(
            csv(
                WHOLE.assign(
                    z0=printed(Z[:, 0], "tensor({}, device='cuda:0', grad_fn=<SelectBackward0>)"),
                    size=printed(V[:, 1], "tensor([{}])"),
                    turn=printed(V[:, 2], "np.int64({})"),
                )
            )
        ),
        "",
    ),
    "rounding": (
        lambda: scored(Z, np.where(ORDER[:, None] % 2, V / 7, (V / 7).astype(np.float32))),
        "differ only by rounding",
    ),
    "letter case": (lambda: whole(csv(WHOLE), "KIND,Size,turn"), ""),
    # Kept apart
    "two tables": (lambda: scored(csv(CODES, sep=";", decimal=","), csv(LABELS, "b.csv")), ""),
    "two files from savetxt": (lambda: scored(text(Z, "a.txt"), text(V, "b.txt", fmt="%d")), ""),
    "a shared id": (
        lambda: scored(
            csv(CODES.assign(sample=ORDER), index=True),
            csv(LABELS.assign(sample=ORDER).sort_values("kind"), "b.csv"),
        ),
        "paired the rows by sample",
    ),
    "file names under two headings, and labels to spare": (
        lambda: scored(
            csv(CODES.assign(path=FILES)),
            csv(pd.concat([LABELS.assign(file=FILES), LABELS.assign(file=ORDER)])[::-1], "b.csv"),
        ),
        "paired the rows by path",
    ),
    "a named index": (
        lambda: scored(CODES.rename_axis("id"), LABELS.rename_axis("id").iloc[ORDER]),
        "paired the rows by id",
    ),
    "file names as Parquet's index": (
        lambda: scored(parquet(CODES.set_axis(FILES)), csv(LABELS.assign(f=FILES).iloc[ORDER])),
        "paired the rows",
    ),
    "ids in archives": (
        lambda: scored(npz(codes=Z, id=np.arange(ROWS)), npz("b.npz", factors=V[ORDER], id=ORDER)),
        "paired the rows by id",
    ),
    "counted rows beside file names": (
        lambda: scored(csv(CODES, index=True), csv(LABELS.assign(file=FILES), "b.csv")),
        "paired the rows by position",
    ),
    "numbered ids in the sheet alone": (
        lambda: scored(Z, csv(LABELS.assign(image=ORDER + 500)), factors_=",".join(NAMES)),
        "by position, since only one of the two files has ids: image of the factors",
    ),
    "a shuffled index in the codes alone": (
        lambda: scored(csv(CODES.set_axis(ORDER), index=True), V),
        "by position, since only one of the two files has ids: the index of the codes",
    ),
    "a repeated id in the same order": (
        lambda: scored(CODES.assign(path=TWICE), LABELS.assign(file=TWICE)),
        "paired the rows by path",
    ),
    "codes without a header, and named factors": (
        lambda: scored(
            text(Z, "a.txt"), csv(LABELS.assign(x=1), "b.csv"), factors_=",".join(NAMES)
        ),
        "",
    ),
    "arrays whose paths end alike": (
        lambda: whole(hdf({"codes": Z, **LABELS.add_suffix("/values")}), "*/values"),
        "",
    ),
    "an array and a table with ids": (lambda: scored(Z, csv(LABELS.assign(file=FILES))), "an id"),
    "other keys": (lambda: whole(npz(mu=Z, y=V, factors=V[::-1]), "y", latents="mu"), "factors"),
    "a key for each factor": (lambda: whole(npz(codes=Z, **LABELS)), ""),
    "a group": (lambda: scored(hdf({"run/codes": Z, "run/factors": V, "factors": V[::-1]})), ""),
    "a group of vectors": (
        lambda: scored(hdf({"codes": Z, **LABELS.add_prefix("factors/")})),
        "",
    ),
    "one of two groups": (
        lambda: scored(
            hdf({"a/codes": -Z[::-1], "a/factors": V[::-1] // 2, "b/codes": Z, "b/factors": V}),
            latents="b/codes",
        ),
        "not scored in a.h5: a, a/codes",
    ),
    # Shapes
    "feature maps": (lambda: scored(Z[:, :, None, None], V), ""),
    "record arrays": (lambda: scored(CODES.to_records(), LABELS.to_records(index=False)), "index"),
    "lists in cells": (lambda: whole(csv(LABELS.assign(z=Z.tolist()))), ""),
    "arrays in cells": (lambda: whole(csv(LABELS.assign(z=list(Z)))), ""),
    "vectors of factors": (lambda: whole(parquet(CODES.assign(y=list(V))), "y"), ""),
    "a list of rows": (lambda: scored(list(tensors(Z)), [list(row) for row in tensors(V)]), ""),
    "a list of maps": (lambda: scored(list(tensors(Z[:, :, None, None])), V), ""),
    "a list of batches": (lambda: scored(tensors(Z).split(64), tensors(V).split(64)), ""),
    "a torch Dataset": (lambda: scored(torch_dataset()), ""),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_scores_of_the_plain_arrays(form):
    call, note = SAME[form]
    found = call()
    assert found.values == pytest.approx(PLAIN, abs=1e-6)
    assert found.summary.startswith("150 rows; 4 latents")
    assert note in "\n".join(found.notes)


REFUSED = {
    r"could be mu\* or z\*.*--latents": lambda: whole(csv(WHOLE.join(like("mu")))),
    "cut short to '...'": lambda: whole(csv(LABELS.assign(z="[0.1 0.2 ... 0.4]"))),
    "no header": lambda: whole(text(Z, "a.csv", delimiter=",")),
    "If the factors' file has no header": lambda: scored(Z, text(np.sort(V[:, 0]), "b", fmt="%d")),
    "150 rows .* have 149": lambda: scored(csv(CODES), csv(LABELS[1:], "b.csv")),
    "no row for id 0;": lambda: scored(
        csv(CODES.assign(id=ORDER)), csv(LABELS.assign(id=ORDER + 1), "b.csv")
    ),
    "several rows for id": lambda: scored(
        csv(CODES.assign(id=ORDER // 2)), csv(LABELS.assign(id=ORDER[::-1] // 2), "b.csv")
    ),
    "the index of the factors in a different order": lambda: scored(
        csv(CODES, index=True), csv(LABELS.iloc[ORDER], "b.csv", index=True)
    ),
    "ids of the codes is id of the factors in a different": lambda: scored(
        npz(codes=Z, ids=ORDER), csv(LABELS.assign(id=range(ROWS)))
    ),
    "several rows for file im1.png": lambda: scored(
        CODES.assign(path=TWICE), LABELS.assign(file=TWICE).iloc[ORDER].reset_index(drop=True)
    ),
    "file is blank in 1 row of the codes": lambda: scored(
        CODES.assign(file=["", *FILES[1:]]), LABELS.assign(file=FILES)
    ),
    "no row for path stray.png;": lambda: scored(
        CODES.assign(path=["stray.png", *FILES[1:]]), csv(LABELS.assign(file=FILES).iloc[ORDER])
    ),
    "ids that do not match: path has im0.png.* file has IM0.PNG": lambda: scored(
        CODES.assign(path=FILES), LABELS.assign(file=[name.upper() for name in FILES])
    ),
    "ids that do not match: frame has": lambda: scored(
        CODES.assign(frame=ORDER), LABELS.assign(number=[7, *range(ROWS - 1)])
    ),
    "ids that do not match: site has": lambda: scored(
        CODES.assign(site=WORDS[V[:, 0]]), LABELS.assign(site=WORDS[V[:, 1]])
    ),
    "line 1: this row comes again": lambda: scored(Z, text(WORDS[V[:, 0]], "b", fmt="%s")),
    "seems to have no header": lambda: scored(
        Z, csv(LABELS.assign(kind=WORDS[V[:, 0]]).iloc[:, :2], header=False)
    ),
    "a/codes, b/codes. Choose one with --latents": lambda: scored(
        hdf({"a/codes": Z, "b/codes": Z})
    ),
    "holds: mu, y. Name the arrays": lambda: scored(npz(mu=Z, y=V)),
    "Name one with --factors: y": lambda: scored(npz(codes=Z, y=V)),
    "'factor_names' in a.npz holds Python": lambda: scored(
        npz(codes=Z, factors=V, factor_names=np.array(NAMES, object))
    ),
    "is an archive of a.csv. Unpack": lambda: whole(csv(WHOLE, "a.csv.zip")),
    r"\.json files are not read": lambda: whole(csv(WHOLE, "a.json")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses_with_the_true_cause(message):
    with pytest.raises(InputError, match=message) as refusal:
        REFUSED[message]()
    assert "damaged" not in str(refusal.value)


def test_latents_in_several_families_or_named_like_factors_are_all_scored():
    for names in (["content0", "content1", "style0", "style1"], [*NAMES, "rest"]):
        assert scored(CODES.set_axis(names, axis=1), LABELS).values == pytest.approx(PLAIN)


def test_the_id_that_joins_two_files_may_be_a_factor():
    sheet = pd.DataFrame({"who": WORDS, "odd": np.arange(6) % 2})[::-1]
    found = scored(CODES.assign(who=WORDS[V[:, 2]]), csv(sheet), "mig", factors_="who,odd")
    assert found.values == pytest.approx(scored(Z, np.c_[V[:, 2], V[:, 2] % 2], "mig").values)


def test_log_variances_are_paired_by_id_too():
    logvar = csv(like("v").assign(file=FILES).iloc[ORDER], "v.csv")
    found = score_codes(CODES.assign(file=FILES), V, "mig", logvar=logvar).sample
    np.testing.assert_allclose(found.logvar, 0.01 - found.codes, atol=1e-9)


def test_an_arrays_column_of_row_numbers_is_pointed_out():
    assert "row numbers" in scored(CODES.reset_index().to_numpy(), V).notes[0]


def test_attributes_score_alike_however_their_two_values_are_written():
    bits = V > 1
    expected = scored(Z, bits.astype(int), ["mig", "sap"], categorical=[0, 1, 2]).values
    for no, yes in [(-1, 1), ("-1", "+1"), (False, True), ("no", "yes"), ("-", "+")]:
        labels = csv(pd.DataFrame(np.where(bits, yes, no), columns=NAMES))
        assert scored(Z, labels, ["mig", "sap"], NAMES).values == pytest.approx(expected, abs=0.02)


def test_dsprites_own_labels():
    five = np.hstack([V, rng.integers(8, size=(ROWS, 2))])
    metrics = ["sap", {"name": "dci", "trees": 2}]
    expected = scored(Z, five, metrics, dataset="dsprites")
    six = np.hstack([np.zeros((ROWS, 1), int), five])
    theirs = pd.DataFrame(six, columns=["color", "shape", "scale", "orientation", "posX", "posY"])
    for labels in (six, theirs):
        assert scored(Z, labels, metrics, dataset="dSprites").values == expected.values
    turned = scored(Z, theirs.iloc[:, ::-1], metrics, dataset="dsprites")
    assert turned.metrics[1].metric.max_depth == (2, 2, 4, 2, 4)
    assert turned.sample.categorical == (4,)
    assert "If their order differs" in scored(Z, five[:, ::-1], dataset="dsprites").notes[0]
    assert "Did you mean 'dsprites'" in scored(Z, five, dataset="dsprite").notes[0]


@pytest.mark.parametrize(
    ("usual", "ours"), [("FactorVAE", "kim_mnih"), ("β-VAE score", "higgins"), ("MIG", "mig")]
)
def test_usual_names_lead_to_ours(usual, ours):
    assert list(scored(Z, V, usual).values) == [ours]


@st.composite
def saved(draw):
    """A function that saves a frame as some program would, and gives the file's name."""
    separator = draw(st.sampled_from(",;\t| "))
    options = {
        "sep": separator,
        "decimal": draw(st.sampled_from(".,")),
        "index": draw(st.booleans()),
        "quoting": draw(st.integers(0, 2)),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n", "\n\n"])),
        "float_format": draw(st.sampled_from([None, "%.4f", "%.6e"])),
    }
    title = draw(st.sampled_from(["", "", "Run 3\n", "# seed 3, β = 4\n\n", separator * 3 + "\n"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    case = draw(st.sampled_from([str, str.upper, str.title]))
    shuffle, as_parquet = draw(st.booleans()), draw(st.integers(0, 5)) == 0

    def save(frame, path, by_id):
        frame = frame.rename(columns=case)
        if shuffle and by_id:
            frame = frame.sample(frac=1, random_state=len(frame.columns))
        if as_parquet:
            return parquet(frame, f"{path}.parquet")
        path.write_bytes((title + frame.to_csv(**options)).encode(encoding))
        return path

    save.spaced = separator == " "
    return save


@settings(max_examples=60)
@given(
    saved(),
    saved(),
    st.sampled_from(["z{}", "mu_{}", "latent {}", "{}"]),
    st.sets(st.sampled_from(["file", "loss", "sigma", "words", "one-hot", "apart"])),
)
def test_any_ordinary_form_gives_the_same_scores_or_a_refusal(
    tmp_path_factory, first, second, naming, extras
):
    folder = tmp_path_factory.mktemp("forms")
    codes, labels = pd.DataFrame(Z).rename(columns=naming.format), LABELS.copy()
    if "loss" in extras:
        codes["total loss"] = Z[:, 0] * 2
    if "sigma" in extras:
        codes = codes.join(like("sigma_"))
    if "words" in extras:
        labels["kind"] = np.array(["big cat", "café", "dog"])[V[:, 0]]
    if "one-hot" in extras:
        labels = pd.get_dummies(labels, columns=["turn"], dtype=int)
    ids = {"file": FILES} if "file" in extras else {}
    try:
        if "apart" in extras:
            one, other = codes.assign(**ids), labels.assign(**ids)
            found = scored(first(one, folder / "a", ids), second(other, folder / "b", ids))
        else:
            found = whole(
                first(codes.join(labels).assign(**ids), folder / "a", True), "kind,size,turn*"
            )
    except InputError as refusal:
        assert first.spaced or second.spaced, refusal  # nothing else leaves these tables in doubt
    else:
        assert found.values == pytest.approx(PLAIN, abs=1e-6)


def test_ids_that_cannot_be_read_never_give_way_to_position():
    codes = npz(codes=Z[ORDER], files=np.array(FILES, object)[ORDER])
    with pytest.raises(InputError, match=r"'files' in a\.npz may hold the rows' ids"):
        scored(codes, csv(LABELS.assign(file=FILES)))
    assert scored(codes, V[ORDER]).values == pytest.approx(PLAIN)
