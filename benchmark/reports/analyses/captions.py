"""The caption of a summary. It goes into a paper, so it needs neither our docs nor other notes.

`data` is the summary's table of numbers, with a row for each cell.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from disbench.base.errors import listed, plural
from disbench.departures import variants
from disbench.reports.analyses import overview
from disbench.reports.analyses.tuning import how_tuned
from disbench.reports.entries import FEW_SEEDS
from disbench.reports.lineup import Column, Lineup
from disbench.reports.names import OLD, TUNED
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.tunings import Tuning
from disbench.store.quotes import SOURCE_KEY

NO_SCORE = "–"


def usual_seeds(data: pd.DataFrame) -> int:
    return int(max(data.n[(data.n > 0) & ~data.deterministic].mode(), default=0))


def caption(
    results: Results,
    score: ScoreColumn,
    columns: Sequence[Column],
    legend: list[str],
    tunings: list[Tuning],
) -> list[str]:
    """`legend`, amid what a report otherwise says in its opening and its remarks."""
    where = f" of {columns[0].dataset}" if len({c.dataset for c in columns}) == 1 else ""
    how = f", in the regime {columns[0].regime}" if len({c.regime for c in columns}) == 1 else ""
    split = results.rows.split.iloc[0].replace("_", "-")
    return [
        f"{score.described} on the {split} split{where}{how}.",
        *legend,
        *_variants(results, score),
        *_origins(results, score, tunings),
        *overview.supervised(results),
        *overview.on_features(results),
        *overview.less_biased(results),
        *dict.fromkeys(note for c in columns for note in overview.uneven_settings(c.results)),
        *(text.removeprefix("Warning: ") for text in overview.unlike_sharpness(results, [score])),
    ]


def how_to_read(
    columns: Sequence[Column], lineup: Lineup, data: pd.DataFrame, has_bold: bool
) -> list[str]:
    ours = data[data[SOURCE_KEY] == ""]
    notes = [*_numbers(ours, has_bold), *_ranks(ours)]
    if data["mean"].count() < len(data.groupby(["model", SOURCE_KEY])) * len(columns):
        notes.append("A dash means no score.")
    if len(ours) < len(data):
        notes.append(
            "Quoted scores are copied from their source, whose data, training and metric "
            "implementations may differ. They are left out of ranks and tests."
        )
    if (ours.winner != "").any():
        notes.append("Beneath a tuned method's score are the settings that won.")
    return [*notes, *_settings(columns, lineup)]


def _numbers(data: pd.DataFrame, has_bold: bool) -> Iterator[str]:
    counts = data.n[(data.n > 0) & ~data.deterministic]
    if (counts > 1).any():
        unless = " unless stated" if counts.nunique() > 1 else ""
        yield (
            f"Mean over {plural(usual_seeds(data), 'seed')}{unless} ± a 95% bootstrap interval, "
            "widened by Student's t."
        )
    elif len(counts):
        yield "Each entry is a single run."
    if counts.between(2, FEW_SEEDS - 1).any():
        yield f"With fewer than {FEW_SEEDS} seeds, the interval is rough."
    if exact := data.model[data.deterministic].unique().tolist():
        yield f"Deterministic, and run once: {listed(exact)}."
    if data.bold.any():
        tests = ", and those not distinguishable from it (Welch's test, 5% level)"
        tests = tests if (counts > 1).any() else ""
        yield f"{'Bold' if has_bold else '*'}: the best mean of a column{tests}."
        if tests and ((counts == 1).any() or (data.standing == "unclear").any()):
            yield (
                "An entry with one seed, or with seeds too scattered for the test, is compared "
                "by its mean alone."
            )
    if data.diverged.any():
        yield ("Diverged runs have no score, so the mean of the remaining runs is optimistic.")


def _ranks(data: pd.DataFrame) -> Iterator[str]:
    if ranked := data["rank"].count():
        whose = "each study's" if (data.group != "").any() else "the"
        among = ", among the methods that have them all" if ranked < data["mean"].count() else ""
        yield f"The mean rank is over {whose} columns{among}, and 1 is best."
    elif data.model.nunique() > 1:
        yield "There is no mean rank, since no two methods have a score in every column."


def _settings(columns: Sequence[Column], lineup: Lineup) -> Iterator[str]:
    """What differs along a row, though no heading says so."""
    for key, values in lineup.shared.items():
        known = [(c.names, value) for c, value in zip(columns, values, strict=True) if value]
        for levels in (1,), (0,), (2,), (0, 1), (1, 2), (0, 1, 2):  # the fewest that tell apart
            pairs = {(", ".join(filter(None, (c[k] for k in levels))), v): None for c, v in known}
            if len(dict(list(pairs))) == len(pairs):
                break
        yield f"The setting {key} is {'; '.join(f'{v} for {name}' for name, v in pairs)}."
    for title, ids in lineup.rows.items():
        cells = ((lineup.own(n, i), columns[n].dataset) for n, i in ids.items())
        if found := dict.fromkeys(f"{own} on {dataset}" for own, dataset in cells if own):
            yield f"{title} has {'; '.join(found)}."


def _variants(results: Results, score: ScoreColumn) -> Iterator[str]:
    changes: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for model in results.at_hand("model").values():
        changes[model.shown, "method"] |= dict.fromkeys(variants(model.departures))
    changes[score.name, "score"] |= dict.fromkeys(variants(score.departures))
    for (name, kind), texts in changes.items():
        if texts:
            yield (
                f"{name} is not the published {kind}, but a variant by the authors of the disbench "
                f"benchmark: {'; '.join(texts)}."
            )


def _origins(results: Results, score: ScoreColumn, tunings: list[Tuning]) -> Iterator[str]:
    """Which runs were tuned, are old, or came from elsewhere."""
    rows = results.rows
    if used := [tuning for tuning in tunings if len(tuning.rows_in(results))]:
        ways = ", or ".join(dict.fromkeys(map(how_tuned, used)))
        yield f"{TUNED} is {ways}. The winner was then trained on fresh seeds."
        if (~rows.run_id.isin({i for t in used for i in t.finals}) & (rows.kind == "method")).any():
            yield "The other methods were not tuned."
    if score.old or not rows.current_code.all():
        yield f"{OLD} is an earlier version of the code or the weights."
    if external := rows.method[rows.kind == "external"].unique().tolist():
        yield f"Trained elsewhere, and scored on examples of their own: {listed(external)}."
