"""From what was asked for to the sections of a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from disbench.reports.analyses import overview
from disbench.reports.analyses.agreement import disagreements, rank_correlations
from disbench.reports.analyses.scores import score_tables
from disbench.reports.document import Report
from disbench.reports.names import listed
from disbench.reports.reading import Filters, read_results
from disbench.store.database import Database


@dataclass(frozen=True)
class Request:
    """The analyses to make. With none, it is the table of scores."""

    metrics: Sequence[str] = ()
    spearman: bool = False


def compose(database: Database, filters: Filters, request: Request, format: str) -> Report:
    results = read_results(database, filters)
    title = listed(list(results.study_notes)) or database.path.name
    if not len(results):
        return Report(title, ["There are no runs yet. Start some with `bench run STUDY`."], [])
    results.require(request.metrics)
    if request.spearman:
        sections = [
            rank_correlations(results, request.metrics),
            disagreements(results, request.metrics),
        ]
    else:
        sections = [score_tables(results, request.metrics, narrow=format == "text")]
    return Report(title, overview.describe(results, filters), sections, overview.remarks(results))
