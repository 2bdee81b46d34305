"""The tables of blind spots in docs/reproduction.md are what the commands above them print."""

import re
from itertools import takewhile

import pytest
from manual import ROOT, commands

PAGE = (ROOT / "docs/reproduction.md").read_text("utf-8")
SECTION = PAGE.partition("\n## Blind spots of the metrics\n")[2].partition("\n## ")[0]
TABLE = r"(?:\|.*\n)+"
INDEPENDENT, CORRELATED, DECODED = re.findall(rf"(```sh\n.*\n```)\n\n({TABLE})", SECTION)


def read(table):
    """Each row's label and marks, and its numbers."""
    number = r"-?\d+\.\d+"
    return {
        re.sub(number, "", row): [float(text) for text in re.findall(number, row)]
        for row in table.splitlines()
    }


def printed(bench, command):
    return re.search(TABLE, bench(*command, "--format", "markdown").out)[0]


def assert_documented(table, documented):
    rows = read(documented)
    for row, values in read(table).items():
        assert rows.get(row) == pytest.approx(values, abs=0.015, rel=0.01), f"It prints:\n{table}"


@pytest.mark.parametrize(("block", "table"), [INDEPENDENT, CORRELATED], ids=["plain", "correlated"])
def test_the_quick_rows_are_printed(bench, block, table):
    (command,) = commands(block)
    names = list(takewhile(lambda word: not word.startswith("--"), command))
    quick = [name for name in names if name.split(".")[0] in ("mig", "dci_lasso", "sap_r2")]
    assert len(quick) == 3
    assert_documented(printed(bench, ["audit", *quick, *command[len(names) :]]), table)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("block", "table"), [INDEPENDENT, CORRELATED, DECODED], ids=["plain", "correlated", "decoded"]
)
def test_the_whole_table_is_printed(bench, block, table):
    whole = printed(bench, *commands(block))
    assert_documented(whole, table)
    assert list(read(whole)) == list(read(table))
