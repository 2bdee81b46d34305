"""The decisions that tables of codes and label sheets share."""

import pytest

from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError


def factor(cells, beside="7", delimiter="\t", **options):
    text = "".join(f"{cell}{delimiter}{beside}\n" for cell in cells)
    column, _ = read_columns(f"a{delimiter}b\n{text}".encode(), "f.csv", lambda row: "a" in row)
    values, notes = column.factor(**options)
    return values.tolist(), notes


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["TRUE", "false", "True"], {}, [1, 0, 1]),
        (["true", "0"], {}, [1, 0]),
        (["true", "maybe"], {}, ["true", "maybe"]),
        (["a", "A"], {}, ["a", "A"]),
        (["1,250", "0,5"], {}, [1.25, 0.5]),
        (["1,250", "1,000.5"], {}, [1250, 1000.5]),
        (["1,250", "7"], {"beside": "0,5"}, [1.25, 7]),
        (["1.250", "7"], {}, [1.25, 7]),
        (["1,250", "2,500"], {"order_only": True}, [1250, 2500]),
        (["1 250", "1’000", "−2e3"], {}, [1250, 1000, -2000]),
        (["10 px", "2.5 px"], {}, [10, 2.5]),
        (["+", "-"], {"categorical": True}, ["+", "-"]),
        (["0", "7", "A"], {"categorical": True}, ["0", "7", "A"]),
    ],
)
def test_values(cells, options, values):
    assert factor(cells, **options) == (values, [])


def test_labels_that_differ_in_case_are_one_class_whatever_the_order_of_rows():
    for cells in (["Egg", "box", "egg", "egg"], ["egg", "box", "egg", "Egg"]):
        values, (note,) = factor(cells)
        assert values == ["egg", "box", "egg", "egg"]
        assert "were taken as one class" in note


def test_classes_that_are_one_number_are_pointed_out():
    assert "'1.1' and '1.10'" in factor(["1.1", "1.10"], categorical=True)[1][0]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["7", "1,250"], {}, "line 3, .*'1,250' is ambiguous"),
        (["7", "1,250"], {"order_only": True}, "'1,250' is ambiguous"),
        (["7", "1,250"], {"beside": "0.5"}, "'1,250' is ambiguous"),
        (["7", "1.250"], {"delimiter": ";"}, "'1.250' is ambiguous"),
        (["0,5", "0.5"], {}, "different decimal marks"),
        (["7", "1 2"], {}, "'1 2' is not a number"),
        (["7", "1e999"], {}, "'1e999' is infinite"),
        (["7", "7 px"], {}, "'7 px' is not a number, though '7' is"),
    ],
)
def test_refusals(cells, options, message):
    with pytest.raises(UsageError, match=f"f.csv, .*{message.removeprefix('f.csv')}"):
        factor(cells, **options)


@pytest.mark.parametrize("twin", ["red egg.", "red_egg", "ｒｅｄ ｅｇｇ"])
def test_classes_that_may_be_one_are_pointed_out(twin):
    values, notes = factor(["red egg", "cup", twin])
    assert len(set(values)) == 3
    assert notes == [f"in a, 'red egg' and '{twin}' are two classes. A typo?"]
