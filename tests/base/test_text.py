import pytest

from disbench.base.text import aligned, decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_decoding(encoding):
    assert decode("größe;café\n5 €".encode(encoding)) == "größe;café\n5 €"


def test_columns_count_wide_characters_and_skip_headings():
    rows = [["name", "n"], ["a long heading"], ["形状", "100"], ["x", ""]]
    assert aligned(rows, right=[1]) == ["name    n", "a long heading", "形状  100", "x"]
