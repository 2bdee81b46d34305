"""How a report's numbers were made, for a paper's appendix."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from disbench.base.errors import listed, plural
from disbench.reports.document import Analysis, Cell, Tabular
from disbench.reports.names import KINDS, assignments
from disbench.reports.results import Results
from disbench.spec import Params
from disbench.store import schema

_HEADINGS = {"dataset": "data", "regime": "regime", "model": "model"}
_TRAINING = ("device", "precision")
_WRAPPER = textwrap.TextWrapper(60, break_long_words=False, break_on_hyphens=False)


def protocol(results: Results, metrics: Sequence[str]) -> Analysis:
    entries: list[tuple[str, str, Params]] = []
    for kind in KINDS:
        titles = results.titles(kind)
        entries += [
            (_HEADINGS[kind], titles[i], v.in_full) for i, v in results.at_hand(kind).items()
        ]
    scores = {s.estimator.key: s for s in results.chosen(metrics or ["all"])}.values()
    entries += [("metric", s.marked(s.estimator.name), s.settings.params) for s in scores]
    software = _software(results)
    trained: Params = {key: listed(software.pop(key)) for key in _TRAINING if key in software}
    entries += [("software", name, {"version": listed(found)}) for name, found in software.items()]
    if trained:
        entries.append(("software", "training", trained))

    analysis, rows = Analysis("protocol", "Protocol"), []
    analysis.data = pd.DataFrame(
        [(part, name, json.dumps(params, ensure_ascii=False)) for part, name, params in entries],
        columns=["part", "name", "settings"],
    )
    for number, (part, name, params) in enumerate(entries):
        if not number or entries[number - 1][0] != part:
            rows.append([Cell(part)])
        lines = _WRAPPER.wrap(" ".join(assignments(params))) or [""]
        rows += [[Cell("" if n else name), Cell(line)] for n, line in enumerate(lines)]
    analysis.tables.append(Tabular("settings", ["", "settings"], rows, stubs=2))
    names = list(dict.fromkeys(score.estimator.name for score in scores))
    analysis.notes.append(_paragraph(results, names, software))
    return analysis


def _software(results: Results) -> dict[str, list[str]]:
    """The versions, devices and precisions that the runs were trained with."""
    found: dict[str, set[Any]] = defaultdict(set)
    for versions, *trained in results.stored(schema.trainings, "versions", *_TRAINING):
        for name, value in [*json.loads(versions).items(), *zip(_TRAINING, trained, strict=True)]:
            found[name].add(value)
    return {name: sorted(values - {None}) for name, values in found.items() if values - {None}}


def _paragraph(results: Results, names: list[str], software: dict[str, list[str]]) -> str:
    rows, sentences = results.rows, []
    for i, title in results.titles("dataset").items():
        params = results.variants["dataset"][i].params
        if "test_size" in params:
            side = params.get("resolution")
            sentences.append(
                f"Of {title}{f' at {side} × {side} pixels' if side else ''}, "
                f"{params['test_size']:,} test rows were held out first (split seed "
                f"{params['split_seed']}), and each regime then drew {params['train_size']:,} "
                "training rows from the rest."
            )
    counts = rows.groupby([f"{kind}_id" for kind in KINDS]).seed.nunique()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    return " ".join(
        [
            *sentences,
            f"Regimes: {listed(list(dict.fromkeys(results.titles('regime').values())), 30)}.",
            f"There are {plural(len(rows), 'run')}, {seeds} for each setting (seeds "
            f"{listed(sorted(rows.seed.unique().tolist()), 20)}); "
            f"{(rows.status == 'diverged').sum():,} diverged, and have no scores.",
            f"Scores ({listed(names, 30)}) are of the {rows.split.iloc[0]} split: "
            "in a study, its first 15,000 rows at most, of which a metric that fits a predictor "
            "fits on two thirds and tests on the rest.",
            f"They were computed with disbench {listed(software.get('disbench', ['']))}, "
            "whose defaults hold for any setting that is not listed.",
        ]
    )
