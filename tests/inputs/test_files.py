"""Files as people save them."""

import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from disbench.base.errors import UsageError
from disbench.inputs.columns import Columns
from disbench.inputs.reading import read_inputs

FACTORS = ["shape", "pos_x"]
TABLE = pd.DataFrame(
    {
        "z0": [0.25, -1.5, 1234.5, 3e-7],
        "z1": [1.125, 2.0, -0.75, 0.5],
        "shape": ["egg", "box", "egg", "café"],
        "pos_x": [0.5, 1.0, 0.5, 0.25],
    }
)
CSV = TABLE.to_csv(index=False, lineterminator="\n")
SEMICOLONS = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


def parquet(frame):
    buffer = io.BytesIO()
    frame.to_parquet(buffer)
    return ".parquet", buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(content, name="codes.csv", **columns):
        path = tmp_path / name
        if isinstance(content, tuple):
            path, content = path.with_suffix(content[0]), content[1]
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_inputs(path, columns=Columns(**{"factors": FACTORS, **columns}))

    return call


SAME = {
    "clean": CSV,
    "semicolons and decimal commas": SEMICOLONS,
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "one column with points": TABLE.astype({"z1": str}).to_csv(sep=";", decimal=","),
    "tabs": CSV.replace(",", "\t"),
    "aligned with spaces": TABLE.astype(str).to_string(index=False),
    "numpy's header": "# " + CSV.replace(",", " "),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "UTF-16": CSV.encode("utf-16"),
    "Windows-1252": CSV.encode("cp1252"),
    "gzip": (".csv.gz", gzip.compress(CSV.encode())),
    "pandas index": TABLE.to_csv(),
    "shuffled pandas index": TABLE.set_axis([7, 2, 9, 2]).to_csv(),
    "index saved twice": pd.read_csv(io.StringIO(TABLE.to_csv())).to_csv(),
    "reset index": TABLE.reset_index().to_csv(index=False),
    "R's row names": TABLE.to_csv(index_label=False),
    "titles": "Codes by shape, pos_x and more\n\n# seed 3\n,,,\n" + CSV,
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": CSV.replace("\n", "\n\n , , , \n"),
    "blank columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "repeated header": CSV.replace("\n-1.5", f"\n{CSV.splitlines()[0]}\n-1.5"),
    "letter case": CSV.replace("shape,pos_x", "Shape, POS X ").replace("egg", "Egg", 1),
    "typographic minus": CSV.replace("-1.5", "−1.5"),
    "spaces between thousands": SEMICOLONS.replace("1234", "1\u00a0234"),
    "a unit": TABLE.assign(pos_x=TABLE.pos_x.map("{} px".format)).to_csv(),
    "file names": TABLE.assign(file=[f"{n:04}.png" for n in range(4)]).to_csv(index=False),
    "row numbers": TABLE.assign(frame=[2, 1, 3, 4]).to_csv(),
    "other column order": TABLE[["pos_x", "z0", "shape", "z1"]].to_csv(index=False),
    "parquet": parquet(TABLE.set_axis([7, 2, 9, 4])),
    "parquet indexed by a factor": parquet(TABLE.set_index("shape")),
    "parquet with vectors": parquet(TABLE[FACTORS].assign(z=TABLE[["z0", "z1"]].values.tolist())),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_a_clean_file(form, read):
    loaded = read(SAME[form])
    np.testing.assert_array_equal(loaded.codes, TABLE[["z0", "z1"]])
    assert [f.values.tolist() for f in loaded.factors] == TABLE[FACTORS].T.to_numpy().tolist()


REFUSED = {
    "line 3, column 'z0': 'NaN' is a missing value": CSV.replace("-1.5", "NaN"),
    "line 2, column 'z1': 'nan' is a missing value": TABLE.assign(z1="nan").to_csv(),
    "line 3, column 'z0': '-inf' is infinite": CSV.replace("-1.5", "-inf"),
    "line 3, column 'z0': '#DIV/0!' is not a number": CSV.replace("-1.5", "#DIV/0!"),
    "'0.5 m' is not a number": TABLE.assign(z1="0.5 m").to_csv(),
    "'5 cm' is not a plain number": TABLE.assign(pos_x=["5 cm", "1 m"] * 2).to_csv(),
    "'wide' is not a number": CSV.replace("box,1.0", "box,wide"),
    "line 3: 3 cells": CSV.replace("-1.5,", ""),
    "Quote values that hold ','": CSV.replace(".", ","),
    "different decimal marks": SEMICOLONS.replace("-1,5", "-1.5"),
    "'1,250' is ambiguous": "z0;shape;pos_x\n1,250;a;1\n7;b;2\n",
    "'1.250' is ambiguous": "z0;shape;pos_x\n1.250;a;0,5\n7;b;2\n",
    "'Total' looks like a summary": CSV + "1233.25,2.875,Total,2.25\n",
    "2 columns are called 'shape'": CSV.replace("z1", "shape"),
    "several columns are called z0": CSV.replace("z1", "z0"),
    "Did you mean 'shapes'": CSV.replace("shape", "shapes"),
    "1 logvar columns .* for 2 latents": TABLE.assign(logvar_0=0.5).to_csv(),
    "none below the header": CSV.splitlines()[0],
    "empty": "",
    "not a text table": bytes(range(1, 256)) + b"\0",
    "damaged": (".parquet", parquet(TABLE)[1][:-20]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses_by_name(message, read):
    with pytest.raises(UsageError, match=message):
        read(REFUSED[message])


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.25), (".", 1250)])
def test_the_user_settles_the_decimal_mark(decimal, value, read):
    assert read("z0;shape;pos_x\n1,250;a;1\n", decimal=decimal).codes.tolist() == [[value]]


def test_patterns_choose_columns_and_logvar_pairs_by_number(read):
    table = TABLE.assign(logvar_1=-1.5, logvar_0=-0.5, loss=3.5).to_csv()
    for choice in ({"latents": ["z*"]}, {"ignore": ["loss"]}):
        loaded = read(table, **choice)
        assert loaded.latent_names == ["z0", "z1"]
        assert loaded.logvar[0].tolist() == [-0.5, -1.5]


def test_a_forgotten_factor_is_pointed_out(read):
    table = TABLE.assign(hue=[0, 1, 1, 3])
    assert "left out hue" in read(table.to_csv()).notes[-1]
    assert "only whole numbers: hue" in read(table.rename(columns={"z0": "a"}).to_csv()).notes[-1]


class Tripwire:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["codes.npz", "codes.npy", "codes.pkl", "disguised.csv"])
def test_nothing_is_unpickled(name, tmp_path):
    path, wire = tmp_path / name, Tripwire(tmp_path / "unpickled")
    if name.endswith(".npz"):
        np.savez(path, codes=np.array([wire]), factors=[1])
    elif name.endswith(".npy"):
        np.save(path, np.array([wire]))
    else:
        path.write_bytes(pickle.dumps(wire))
    with pytest.raises(UsageError, match="not a text table" if "csv" in name else "is a pickle"):
        read_inputs(path, path if name.endswith(".npy") else None)
    assert not wire.path.exists()


def test_archives_that_are_wrong(tmp_path, read):
    np.savez(tmp_path / "a.npz", z=[1], factors=[1])
    whole = (tmp_path / "a.npz").read_bytes()
    for content, message in ((whole, "holds: z, factors"), (whole[:99], "cut short")):
        with pytest.raises(UsageError, match=message):
            read(content, "b.npz")
    with pytest.raises(UsageError, match=r"none\.npz: there is no such file"):
        read_inputs(tmp_path / "none.npz")
