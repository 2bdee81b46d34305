"""Recognising what earlier releases stored, where they did not record what we now do.

They skipped some scores that have a value today. No number changed, so those metrics keep their
versions. Such a skip counts as missing work, and gives way to the new outcome.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from disbench.base.errors import UsageError
from disbench.plugins import FilePlugin, Plugin
from disbench.spec import Estimator, Params
from disbench.store.files import read_json
from disbench.store.plugins import CodeFolder

_METRICS = ("mig", "mig_sampling", "modularity")
_REASONS = (
    "is defined for single latents, and these come in blocks",
    "needs logvar: a Gaussian posterior for every latent",
)
OUTDATED = f"metric IN {_METRICS} AND reason IN {_REASONS}"
"""In SQL, of a row of `scores`."""

EvaluationKey = tuple[str, int, str, str]
"""An evaluation's run id, step, split and estimator key."""


def is_outdated(missing: Mapping[str, str]) -> bool:
    return any(missing.get(metric) in _REASONS for metric in _METRICS)


def outdated_skips(
    connection: Connection, run_ids: list[str] | None = None
) -> dict[EvaluationKey, int]:
    """Their evaluations' ids, of these runs or of all."""
    marks = "" if run_ids is None else f" AND run_id IN ({','.join('?' * len(run_ids))})"
    rows = connection.exec_driver_sql(
        "SELECT run_id, step, split, estimator_id, evaluation_id "
        f"FROM evaluations JOIN scores USING (evaluation_id) WHERE {OUTDATED}{marks}",
        tuple(run_ids or ()),
    )
    return {(run_id, step, split, key): number for run_id, step, split, key, number in rows}


def true_names(
    estimator: Estimator, stored: Iterable[str]
) -> list[tuple[Estimator, dict[str, str]]]:
    """Each metric that an estimator computed, with its scores: today's name -> the stored one.

    Version 2 of `translation` had `axis_translation` as its headline, and the paper's as a part.
    """
    same = {name: name for name in stored}
    if (estimator.name, estimator.version) != ("translation", "2"):
        return [(estimator, same)]
    ours = replace(estimator, name="axis_translation")
    vars(ours)["key"] = estimator.key  # under which its scores are stored
    papers = same | {"translation": "translation.cross_entropy"}
    kept = {name: source for name, source in papers.items() if source in same}
    return [(estimator, kept), (ours, {"axis_translation": "translation"})]


def is_tied(joint: Params, regime: str, params: Params) -> bool | None:
    """Whether the regime tied the pair of a stored joint. None if that was not recorded."""
    if "tied" in joint or regime in params.get("plugins", {}):
        return joint.get("tied")
    return regime in ("correlated", "confounded", "unfair", "held_out")


def released_copy(code: CodeFolder, plugin: Plugin) -> tuple[str, bool] | None:
    """The hash under which an earlier release stored this source, and whether nothing differs.

    Those hashes covered a file's very text, and every value that a live class names.
    """
    is_file = isinstance(plugin, FilePlugin)
    for digest in sorted(path.stem for path in code.path.glob("*.json")):
        if not is_file and digest == plugin.digest:
            return digest, True
        if code.successor(digest) == plugin.source_hash:
            return digest, is_file
        with suppress(UsageError):
            if is_file and not code.successor(digest) and _has_source(code, digest, plugin):
                return digest, True
    return None


def _has_source(code: CodeFolder, digest: str, plugin: Plugin) -> bool:
    stored = code.read(digest)
    if not (isinstance(stored, FilePlugin) and isinstance(plugin, FilePlugin)):
        return False
    # Release 1 did not hash imports from elsewhere. Release 2 noted them when it first saw them.
    imports = stored.imports or read_json(code.path / f"{digest}.imports")
    same = (stored.digest, stored.main, stored.syntax) == (digest, plugin.main, plugin.syntax)
    return same and not replace(stored, imports=imports).edited_imports()


def ran_it_here(code: CodeFolder, digest: str, training: Path) -> bool:
    """Whether this user trained a run in place with release 1, which kept no marks of trust.

    No copy or archive can set a file's change time.
    """
    stored, status = read_json(code.file(digest)) or {}, training.stat()
    mine = not hasattr(os, "getuid") or status.st_uid == os.getuid()
    written = datetime.fromisoformat(read_json(training)["written_at"]).timestamp()
    return "checksum" not in stored and mine and 0 <= status.st_ctime - written < 3
