"""How a report's numbers were made, for a paper's appendix."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from disbench.base.errors import listed, plural
from disbench.departures import NETWORKS, VARIANT, Departure, of_score
from disbench.reports.document import Analysis, Cell, Tabular
from disbench.reports.names import KINDS, assignments
from disbench.reports.results import Results, ScoreColumn
from disbench.spec import Params
from disbench.store import schema

_HEADINGS = {"dataset": "data", "regime": "regime", "model": "model"}
_TRAINING = ("device", "precision")
_WRAPPER = textwrap.TextWrapper(60, break_long_words=False, break_on_hyphens=False)
_DEPARTURES = "departures from the sources"


class _Entry(NamedTuple):
    part: str
    name: str
    settings: Params
    departures: tuple[Departure, ...] = ()


def protocol(results: Results, metrics: Sequence[str]) -> Analysis:
    entries: list[_Entry] = []
    for kind in KINDS:
        titles = results.titles(kind)
        entries += [
            _Entry(_HEADINGS[kind], titles[i], v.in_full, v.departures)
            for i, v in results.at_hand(kind).items()
        ]
    scores, parts = results.chosen(metrics or ["all"]), defaultdict(list)
    for score in scores:
        parts[score.estimator.key, score.estimator.name].append(score)
    for (_, name), own in parts.items():
        declared = dict.fromkeys(d for score in own for d in score.departures)
        entries.append(_Entry("metric", own[0].marked(name), own[0].settings.params, (*declared,)))
    software = _software(results)
    trained: Params = {key: listed(software.pop(key)) for key in _TRAINING if key in software}
    entries += [_Entry("software", name, {"version": listed(v)}) for name, v in software.items()]
    if trained:
        entries.append(_Entry("software", "training", trained))

    analysis, rows = Analysis("protocol", "Protocol"), []
    analysis.data = pd.DataFrame(
        [
            (
                part,
                name,
                json.dumps(params, ensure_ascii=False),
                " ".join(f"{d.text}." for d in own),
            )
            for part, name, params, own in entries
        ],
        columns=_Entry._fields,
    )
    lines = [(e.part, e.name, " ".join(assignments(e.settings))) for e in entries]
    lines += [(_DEPARTURES, name, text) for name, text in _departures(results, scores)]
    for number, (part, name, text) in enumerate(lines):
        if not number or lines[number - 1][0] != part:
            rows.append([Cell(part)])
        wrapped = enumerate(_WRAPPER.wrap(text) or [""])
        rows += [[Cell("" if n else name), Cell(line)] for n, line in wrapped]
    analysis.tables.append(Tabular("settings", ["", "settings"], rows, stubs=2))
    names = list(dict.fromkeys(score.estimator.name for score in scores))
    analysis.notes.append(_paragraph(results, names, software))
    return analysis


def _departures(results: Results, scores: Sequence[ScoreColumn]) -> list[tuple[str, str]]:
    """Each of these runs' and scores' once, with the method, network or metric that declares it."""
    found = []
    for model in results.at_hand("model").values():
        network = model.params.get("architecture", "")
        for departure in model.departures:
            of_network = departure in NETWORKS.get(network, ())
            found.append((f"network {network}" if of_network else model.name, departure))
    for score in scores:
        whole = of_score(score.estimator.name, score.estimator.params)
        found += [
            (score.estimator.name if d in whole else score.metric, d) for d in score.departures
        ]
    titled = ((f"{name} {VARIANT}" if d.variant else name, d.text) for name, d in found)
    return list(dict.fromkeys(titled))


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
                f"From {title}{f' at {side} × {side} pixels' if side else ''}, "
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
            f"Scores ({listed(names, 30)}) are computed on the {rows.split.iloc[0]} split. A study "
            "uses at most its first 15,000 rows. A metric that fits a predictor fits it on two "
            "thirds of those rows, and tests it on the rest.",
            f"They were computed with disbench {listed(software.get('disbench', ['']))}, "
            "whose defaults hold for any setting that is not listed.",
        ]
    )
