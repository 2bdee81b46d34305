"""What studies searched with `tune`, and which trials won."""

import json
from collections.abc import Callable, Set
from dataclasses import asdict, replace
from typing import NamedTuple

from sqlalchemy import Connection, delete, literal_column, select, update
from sqlalchemy.dialects.sqlite import insert

from disbench.spec import Estimator, RunSpec, Search, to_json
from disbench.store import schema


class StoredSearch(NamedTuple):
    study: str
    search: Search
    file: str  # the latest of the study's records that asks for it
    current: bool  # whether the study's latest `bench run` asked for it
    winner: RunSpec | None

    @property
    def finals(self) -> list[RunSpec]:
        return [self.winner.final(seed) for seed in self.search.seeds] if self.winner else []


def store_searches(connection: Connection, study: str, file: str, searches: list[Search]) -> None:
    c, statement = schema.searches.c, insert(schema.searches).values(study=study, file=file)
    newer = {"definition": statement.excluded.definition, "file": file}
    connection.execute(
        statement.on_conflict_do_update(["study", "search_id"], set_=newer, where=c.file < file),
        [{"search_id": search.id, "definition": to_json(asdict(search))} for search in searches],
    )


def read_winners(connection: Connection) -> dict[str, RunSpec]:
    """By the id of the search, the first run of the trial that won."""
    choices, runs = schema.choices, schema.runs
    query = select(choices.c.search_id, runs).join(runs, runs.c.run_id == choices.c.winner)
    return {row.search_id: RunSpec.from_row(row._mapping) for row in connection.execute(query)}


def read_searches(connection: Connection) -> list[StoredSearch]:
    """Oldest first."""
    c, winners, found = schema.searches.c, read_winners(connection), []
    query = select(c.study, c.search_id, c.definition, c.file, c.file == schema.studies.c.file)
    query = query.join(schema.studies).order_by(c.file, literal_column("searches.rowid"))
    for study, search_id, definition, file, current in connection.execute(query):
        parts = json.loads(definition)
        search = Search(**parts | {"estimator": Estimator(**parts["estimator"])})
        found.append(StoredSearch(study, search, file, current, winners.get(search_id)))
    return found


def without(search: Search, winner: RunSpec | None, gone: Set[str]) -> Search | None:
    """What is left of a search when these runs are deleted: nothing, if a trial is among them."""
    if not gone.isdisjoint(search.run_ids):
        return None
    seeds = [seed for seed in search.seeds if not (winner and winner.final(seed).id in gone)]
    return replace(search, seeds=seeds)


def remove_runs(connection: Connection, gone: Callable[[str], Set[str]]) -> None:
    """Take out of each study's searches the runs that it loses."""
    searches, choices = schema.searches, schema.choices
    for stored in read_searches(connection):
        row = searches.c.study == stored.study, searches.c.search_id == stored.search.id
        if left := without(stored.search, stored.winner, gone(stored.study)):
            change = update(searches).where(*row).values(definition=to_json(asdict(left)))
            connection.execute(change)
        else:
            connection.execute(delete(searches).where(*row))
    unused = choices.c.search_id.not_in(select(searches.c.search_id))
    connection.execute(delete(choices).where(unused))
