"""Taking in others' results: their database or run folders, or the scores that they published."""

from disbench.base.errors import UsageError
from disbench.base.paths import user_path
from disbench.inputs.published import is_table, read_published
from disbench.reports.output import AnyPath
from disbench.store import rebuild
from disbench.store.ingest import open_database, open_if_present
from disbench.store.quotes import known_scores, store_quotes


def merge(
    source: AnyPath,
    db: AnyPath = "results.db",
    *,
    study: str | None = None,
    cite: str | None = None,
    decimal: str | None = None,
) -> dict[str, int]:
    """Copy another database, its run folders, or a CSV file of published scores into `db`.

    Scores from a CSV file are marked as quoted. They join `study`, which is by default the file's
    name. `cite` is their source if the file has no column for it, and `decimal` is its decimal
    mark.

    Returns:
        How many runs were copied, were here already, or were kept as they are in `db`. For a CSV
        file, it counts scores instead.
    """
    path, db = user_path(source), user_path(db)
    if not is_table(path):
        if study or cite or decimal:
            raise UsageError("--study, --cite and --decimal go only with a .csv or .tsv file.")
        return dict(rebuild.merge(path, db))
    if not path.is_file():
        raise UsageError(f"there is no file {path}.")
    known = known_scores(open_if_present(db))
    quotes = read_published(path, {name: list(own) for name, own in known.items()}, cite, decimal)
    name = (study or "").strip() or path.stem
    return dict(store_quotes(open_database(db, create=True), name, quotes, known))
