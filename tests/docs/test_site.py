"""The site's generators. `make docs` runs them all, and checks the links."""

import re

import pytest

pytest.importorskip("mkdocs")

from disbench.metrics import METRICS
from disbench.models import METHODS
from docsite import built_ins, pages, python


@pytest.mark.parametrize(
    ("page", "link", "on_the_site", "target"),
    [
        ("README.md", "docs/data.md#pairs", "data.md#pairs", "docs/data.md"),
        ("README.md", "LICENSE", "files/LICENSE.md", "LICENSE"),
        ("docs/how-to/a.md", "../../README.md", "../index.md", "README.md"),
        ("docs/how-to/a.md", "../browse.png", "../browse.png", "docs/browse.png"),
        ("docs/a.md", "../examples/left.py", "files/examples/left.py.md", "examples/left.py"),
    ],
)
def test_a_link_of_the_repository_leads_to_the_same_on_the_site(page, link, on_the_site, target):
    untouched = "[a](#here) [b](https://example.org) `[c](d.py)`\n```\nf[0](x)\n```\n"
    targets = []
    assert pages.relinked(f"{untouched}[e]({link})", page, targets) == (
        f"{untouched}[e]({on_the_site})"
    )
    assert targets == [target]


def test_entries_go_under_the_last_heading_and_a_comment_in_code_is_none():
    text = pages.expanded("# A\n## B\n```sh\n# c\n```\n<!-- generated: metrics -->\n")
    assert re.findall("^### `(.*)`", text, re.MULTILINE) == list(METRICS)


def test_an_entry_shows_its_own_default_with_the_inherited_meaning():
    text = built_ins.entries(METHODS, "methods", "##")
    entry = text.partition("## `isa_vae`")[2].partition("\n## ")[0]
    assert "| `latents` | integer | `20` | The number of latent" in entry
    shared = entry.partition("shared settings")[2]
    assert "`lr`" in shared
    assert "`latents`" not in shared


def test_a_missing_description_is_a_warning_which_fails_a_strict_build(caplog):
    class Bare(METRICS["mig"]):
        width: int = 1

    built_ins.entries({"bare": Bare}, "metrics", "##")
    assert [(r.name.split(".")[0], r.levelname, r.message) for r in caplog.records] == [
        ("mkdocs", "WARNING", "The setting 'width' of bare has no description"),
        ("mkdocs", "WARNING", "bare has no description"),
    ]


def test_a_docstrings_arguments_become_a_table():
    text = python.prose("Do it.\n\nArgs:\n    a, b: One |\n        two: `x|y`.\n    c: Three.")
    assert text.splitlines()[4:] == [r"| `a`, `b` | One \| two: `x|y`. |", "| `c` | Three. |"]
