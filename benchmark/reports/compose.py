"""From what was asked for to the analyses of a report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from disbench.base.errors import UsageError, listed
from disbench.reports.analyses import overview
from disbench.reports.analyses.against import against
from disbench.reports.analyses.agreement import disagreements, rank_correlations
from disbench.reports.analyses.curves import training_curves
from disbench.reports.analyses.factors import per_factor
from disbench.reports.analyses.learned import learned
from disbench.reports.analyses.power import power
from disbench.reports.analyses.protocol import protocol
from disbench.reports.analyses.scores import score_tables
from disbench.reports.analyses.selection import model_selection, variance
from disbench.reports.analyses.summary import summary
from disbench.reports.analyses.sweep import STEP, sweep, swept_settings
from disbench.reports.analyses.tradeoff import tradeoff
from disbench.reports.analyses.tuning import trials, tuning_remarks, winners
from disbench.reports.document import Analysis, Document
from disbench.reports.names import split_list
from disbench.reports.presentation import Presentation
from disbench.reports.quoted import beside
from disbench.reports.reading import Filters, Names, many, read_results
from disbench.reports.results import Results
from disbench.reports.tunings import Tuning, read_tunings, winners_alone
from disbench.store.database import Database

_PAPERS_TRADEOFFS = [
    ("reconstruction", "mig"),  # Stühmer et al. 2020
    ("total_correlation", "mig"),  # Chen et al. 2018
    ("reconstruction", "mig_sampling"),
    ("total_correlation", "mig_sampling"),
    ("fairness.parity_gap", "fairness.accuracy"),  # Creager et al. 2019
]


@dataclass(frozen=True)
class Request:
    """The analyses to make. With none, it is the table of scores."""

    metrics: Names = None
    spearman: bool = False
    disagree: Sequence[str] | None = None
    tradeoff: Sequence[str] | None = None
    sweep: str | None = None
    selection: bool = False
    variance: bool = False
    curves: bool = False
    everything: bool = False
    against: str | None = None
    protocol: bool = False
    learned: bool = False
    tuning: bool = False
    power: float | None = None
    per_factor: bool = False
    summary: bool = False

    def __post_init__(self) -> None:
        if self.power is not None and (self.power is True or not 0 < self.power < math.inf):
            raise UsageError(
                f"--power takes a difference above zero, such as 0.05, not {self.power}."
            )
        for pair in self.disagree, self.tradeoff:
            if pair is not None and len(many(pair)) != 2:
                raise UsageError(f"give two names, as in ('reconstruction', 'mig'), not {pair!r}")

    @property
    def names(self) -> list[str]:
        return split_list(",".join(many(self.metrics)))

    @property
    def mentioned(self) -> list[str]:
        return [*self.names, *(self.disagree or ()), *(self.tradeoff or ())]

    @property
    def only(self) -> list[str]:
        """The scores that the report is confined to, or none if it may draw on any."""
        return [] if not self.names or self.everything or self.selection else self.mentioned

    @property
    def is_plain(self) -> bool:
        return self == Request(self.metrics)


def compose(
    results: Results, filters: Filters, request: Request, look: Presentation, format: str
) -> Document:
    tunings = read_tunings(results, filters)
    # Those two plot against settings, so they need each winner's own.
    results = winners_alone(results, tunings, joined=not (request.sweep or request.tradeoff))
    results = look.applied_to(results.by_training().without_foreign(request.mentioned))
    title = listed(list(results.study_notes), 6) or results.database.path.name
    if not len(results) and tunings:
        notes = ["There are only tuning trials so far.", *tuning_remarks(results, tunings)]
        found = [trials(results, tunings)] if request.tuning else []
        return look.sized(Document(title, notes, found))
    if not len(results) and len(results.quotes):
        if not request.is_plain:
            raise UsageError("there are only quoted scores here, and analyses do not use those.")
        beside(results).require(request.names)
        table = score_tables(results, _parts(request, format), narrow=format == "text")
        return Document(title, [], [table])
    if not len(results):
        return Document(title, ["There are no runs yet. Start some with `bench run STUDY`."], [])
    if not results.scores and (filters.step, filters.split) != (None, "test"):
        raise UsageError(_not_scored(results.database, filters))
    notes = overview.describe(results, filters)
    if results.scores:
        shown = beside(results) if request.is_plain or request.summary else results
        shown.require([*request.names, *(request.disagree or ())])
    else:
        notes.append("No run has a score yet. `bench status` says how far they are.")
        request = Request(curves=request.curves, protocol=request.protocol, tuning=request.tuning)
    if format == "html" and request.is_plain and results.scores:
        request = replace(request, everything=True)
    analyses = list(_analyses(results, tunings, filters, request, look, format))
    remarks = overview.remarks(results, request.only, _parts(request, format))
    notes += tuning_remarks(results, tunings)
    return look.sized(Document(title, notes, analyses, remarks))


def _not_scored(database: Database, filters: Filters) -> str:
    rows = read_results(database, replace(filters, step="all", split=None)).rows
    found = [
        f"{split} at step {listed([str(step) for step in sorted(set(steps))], 12)}"
        for split, steps in rows.groupby("split").step
    ]
    when = "the last step" if filters.step is None else f"step {filters.step}"
    return (
        f"these runs have no scores on the split '{filters.split}' at {when}. "
        f"Scored: {'; '.join(found) or 'nothing yet'}."
    )


def _parts(request: Request, format: str) -> list[str]:
    return request.names or (["all"] if format == "csv" else [])  # CSV has room for every part


def _analyses(
    results: Results,
    tunings: list[Tuning],
    filters: Filters,
    request: Request,
    look: Presentation,
    format: str,
) -> Iterator[Analysis]:
    everything, metrics, narrow = request.everything, request.names, format == "text"
    parts = _parts(request, format)
    if everything or request.is_plain:
        yield score_tables(results, parts, narrow=narrow)
    if request.summary:
        yield summary(beside(results), metrics, tunings, filters, has_bold=not narrow)
    if request.per_factor:
        yield per_factor(results, parts)
    elif everything and (first := results.default_score()):
        found = per_factor(results, metrics or [first.name])
        yield from [found] if found.tables else []
    if tunings and (everything or request.is_plain or request.tuning or request.protocol):
        yield winners(results, tunings)
    if request.tuning or (everything and tunings):
        yield trials(results, tunings)
    if request.power:
        yield power(results, request.power, request.against, metrics)
    elif request.against:
        # Not every part, even in CSV: each comparison makes the correction stricter.
        yield against(results, request.against, metrics, tunings)
    if everything or request.spearman:
        yield from rank_correlations(results, parts, narrow=narrow)
    if everything or request.spearman or request.disagree:
        found = disagreements(results, metrics, request.disagree or ())
        if found.tables or found.asked:
            yield found

    pairs = [tuple(request.tradeoff)] if request.tradeoff else []
    if everything:
        single = [part for _, part in results.by("dataset")]
        pairs += [
            pair
            for pair in _PAPERS_TRADEOFFS
            if all(max(len(part.chosen([name])) for part in single) == 1 for name in pair)
        ]
    yield from (tradeoff(results, pair) for pair in dict.fromkeys(pairs))

    settings = [request.sweep] if request.sweep else []
    if everything or request.sweep == STEP:
        every_step = read_results(results.database, replace(filters, step="all"))
        every_step = winners_alone(every_step, tunings).by_training()
        every_step = look.applied_to(every_step.without_foreign(request.mentioned))
    if everything:
        settings += swept_settings(results) + ([] if every_step.rows.run_id.is_unique else [STEP])
    for setting in dict.fromkeys(settings):
        # A sweep has a figure for each score, which is too many for one that nobody asked for.
        first = results.default_score()
        chosen = parts if metrics or setting == request.sweep or not first else [first.metric]
        yield sweep(every_step if setting == STEP else results, setting, chosen)

    if everything or request.selection:
        yield model_selection(results, metrics)
    if everything or request.variance:
        yield variance(results, parts)
    if everything or request.curves:
        yield training_curves(results)
    if request.learned:
        yield learned(results)
    if request.protocol:
        yield protocol(results, request.only)
