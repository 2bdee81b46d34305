"""Scores that an earlier release skipped, and that may have a value today.

No number changed, so their metrics keep their versions. Such a skip counts as missing work, and
gives way to the new outcome.
"""

from collections.abc import Mapping

from sqlalchemy import Connection

_METRICS = ("mig", "mig_sampling", "modularity")
_REASONS = (
    "is defined for single latents, and these come in blocks",
    "needs logvar: a Gaussian posterior for every latent",
)
OUTDATED = f"metric IN {_METRICS} AND reason IN {_REASONS}"
"""In SQL, of a row of `scores`."""

Place = tuple[str, int, str, str]
"""An evaluation's run id, step, split and estimator key."""


def is_outdated(missing: Mapping[str, str]) -> bool:
    return any(missing.get(metric) in _REASONS for metric in _METRICS)


def outdated_skips(connection: Connection, run_ids: list[str] | None = None) -> dict[Place, int]:
    """Their evaluations' ids, of these runs or of all."""
    marks = "" if run_ids is None else f" AND run_id IN ({','.join('?' * len(run_ids))})"
    rows = connection.exec_driver_sql(
        "SELECT run_id, step, split, estimator_id, evaluation_id "
        f"FROM evaluations JOIN scores USING (evaluation_id) WHERE {OUTDATED}{marks}",
        tuple(run_ids or ()),
    )
    return {(run_id, step, split, key): number for run_id, step, split, key, number in rows}
