"""`bench init` and `bench schema`"""

import json
from pathlib import Path
from typing import Annotated

import typer


def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.yaml"),
    source: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Copy a bundled study instead.")
    ] = None,
) -> None:
    """Write a commented starter study, and its schema for editors."""
    from disbench.api.init import SCHEMA_FILE, init_study

    init_study(path, source)
    typer.echo(f"Wrote {path} and {SCHEMA_FILE}. Next: bench run {path}")


def schema() -> None:
    """Print the JSON Schema of study files."""
    from disbench.study.schema import study_schema

    typer.echo(json.dumps(study_schema()))
