"""What studies call their data sets, regimes and models. A label is no part of a run's id."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, select

from disbench.spec import Params, to_json, whole_numbers
from disbench.store import schema

Variant = tuple[str, str, str]
"""dataset, regime or model; its name; and its settings as JSON."""
Labels = dict[Variant, str | None]


def variant(kind: str, name: str, params: Params) -> Variant:
    return kind, name, to_json(whole_numbers(params))


def data_label(path: Path) -> str:
    """The default for a user's own data: the name of its file, or of the folder of its images."""
    if path.suffix.lower() in (".csv", ".tsv"):
        return path.parent.name
    return path.name if path.is_dir() else path.stem


def read_labels(connection: Connection, studies: Sequence[str] = ()) -> Labels:
    """In the order of their use. Where studies disagree, one of `studies` wins, else the latest."""
    labels: Labels = {}
    chosen: Labels = {}
    for row in connection.execute(select(schema.labels).order_by(schema.labels.c.file)):
        key = row.kind, row.name, row.params
        earlier = labels.pop(key, None)
        labels[key] = row.label or earlier
        if row.study in studies:
            chosen[key] = row.label or chosen.get(key)
    return labels | chosen
