"""The tables of docs/reproduction.md are generated from the example database, and its other
numbers are printed by its commands."""

import re
from pathlib import Path

import pytest
from manual import ROOT, commands
from ruamel.yaml import YAML

NUMBER = r"-?\d*\.\d+|\d+%"
PAGE = (ROOT / "docs/reproduction.md").read_text("utf-8")
VERDICTS, _ = PAGE.split("\n## How our variants were chosen\n")
SECTIONS = {text.partition("\n")[0]: text for text in re.split(r"\n##+ ", VERDICTS)}
LAYOUTS = YAML(typ="safe").load(Path(__file__).with_name("reproduction_tables.yaml"))


def cells_of(line):
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


def printed_cells(markdown):
    """Each cell of a report, as (the words of its headings, row and column, its text)."""
    headings, header, group = {}, None, ""
    for line in re.sub(r"\\[*~]|[\\*!]", "", markdown).splitlines():
        if not line.startswith("|"):
            header, group = None, ""
            if line.startswith(("# ", "### ")):  # the study, and the data
                level, _, headings[level] = line.partition(" ")
            continue
        row, *cells = cells_of(line)
        if header is None:
            header = cells
        elif not any(cells):
            group = row
        elif row != "---":
            for column, text in zip(header, cells, strict=True):
                words = re.findall(r"[\w.=]+", " ".join([*headings.values(), group, row, column]))
                if shares := re.fullmatch(r"(\d+%) \((\d+%)\)", text):
                    yield [*words, "chance"], shares[2]
                    text = shares[1]
                yield words, re.sub(r"<br>\[(-?)0(.*), (-?)0(.*)]", r" (\1\2 to \3\4)", text)


def pick(cells, wanted):
    """Of the cells that have all these words, the one with the fewest others. Blank if none."""
    found = [(len(words), text) for words, text in cells if text and {*wanted.split()} <= {*words}]
    (text,) = {text for count, text in found if count == min(found)[0]} or {""}
    return text.replace("-", "−")


def generated(layout, cells):
    header = [*layout["stubs"].split(" | "), *map(str, layout["columns"])]
    rows = [
        [str(stub), *(pick(cells, f"{row} {column}") for column in layout["columns"].values())]
        for stub, row in layout["rows"]
    ]
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    return re.sub(" +", " ", "".join(lines))


@pytest.mark.parametrize("title", SECTIONS)
def test_a_verdict_has_the_numbers_of_its_commands(example, title):
    """Settings stand in backticks, and the papers' own numbers in square brackets."""
    section = SECTIONS[title]
    reports = [command for command in commands(section) if command[0] == "report"]
    printed = [example(*command, "--format", "markdown").out for command in reports]
    if title in LAYOUTS:
        table = generated(LAYOUTS[title], [c for text in printed for c in printed_cells(text)])
        section = re.sub(r" \[[\d.]+]", "", section)
        assert f"\n{table}\n" in section + "\n", f"The database gives:\n{table}"
        section = section.replace(table, "")
    others = r"```.*?```|`.*?`|\[.*?\]|§[\d.]+|95%"
    prose = re.sub(others, "", section, flags=re.DOTALL).replace("−", "-")
    assert not re.search(rf"\| ({NUMBER})( ± [\d.]+)? +\|", prose), "a table has no layout"
    printed = " ".join(printed)
    printed += re.sub(r"\b0\.", ".", printed)  # the ends of intervals are written without the 0
    assert set(re.findall(NUMBER, prose)) <= set(re.findall(NUMBER, printed))
    for pair in re.findall(r"-?[\d.]+ ± [\d.]*\d", prose):
        assert pair in printed
