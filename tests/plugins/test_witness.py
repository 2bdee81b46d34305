"""Comparing witnesses, and the hash of a file's source."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disbench.plugins.imports import syntax_hash
from disbench.plugins.witness import agree, condensed, rounded_hash

ARRAYS = st.tuples(st.integers(0, 2**32 - 1), st.integers(1, 3000), st.floats(-3, 6)).map(
    lambda drawn: np.random.default_rng(drawn[0]).normal(size=drawn[1]) * 10 ** drawn[2]
)


@given(ARRAYS)
def test_rounding_to_float32_makes_no_difference(values):
    assert agree(condensed({"a": values}), condensed({"a": values.astype("f4")}))


@given(ARRAYS, st.floats(0, 1, exclude_max=True), st.sampled_from([0.01, np.nan, np.inf]))
def test_an_edit_to_any_one_value_is_seen(values, place, share):
    edited = values.copy()
    edited[int(place * len(values))] += share * abs(values).max()
    before, after = condensed({"a": values}), condensed({"a": edited})
    assert not agree(before, after) and rounded_hash(before) != rounded_hash(after)


@given(ARRAYS, st.floats(-8, -3))
def test_witnesses_with_one_hash_agree(values, power):
    before, after = (condensed({"a": values[:3] * scale}) for scale in (1, 1 + 10**power))
    assert agree(before, after) or rounded_hash(before) != rounded_hash(after)


SOURCE = "def f(x, y=None):\n    return g(x, 'a', 1.0)\n"


def test_comments_docstrings_and_layout_are_no_part_of_the_source():
    styled = '"""A."""\n\ndef f(\n  x,\n  y = None,\n):\n  "B."\n  return (g(x, u"a", 1e0))  # C\n'
    assert syntax_hash(styled) == syntax_hash(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [("1.0", "1"), ("'a'", "'None'"), ("None", "'None'"), ("y=None", "y"), ("g", "h")],
)
def test_all_else_is(old, new):
    assert syntax_hash(SOURCE.replace(old, new)) != syntax_hash(SOURCE)
