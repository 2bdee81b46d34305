"""The tables and columns of the results database."""

from sqlalchemy import Column

from disbench.store.schema import metadata
from docsite.writing import blocks, required, table


def _type(column: Column) -> str:
    keys = ["primary key"] if column.primary_key else []
    links = [f"refers to `{key.column.table.name}`" for key in column.foreign_keys]
    return ", ".join([str(column.type).lower(), *keys, *links])


def schema(heading: str) -> str:
    parts = []
    for name, stored in metadata.tables.items():
        rows = [
            [f"`{c.name}`", _type(c), required(c.doc, f"The column {name}.{c.name}")]
            for c in stored.columns
        ]
        parts += [f"{heading} `{name}`", required(stored.info.get("doc"), f"The table {name}")]
        parts.append(table(["Column", "Type", "Meaning"], rows))
    return blocks(*parts)
