"""`bench init` and `bench schema`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from disbench.cli.common import argument, option


def init(
    path: Annotated[Path, argument("The study file to write.", "FILE")] = Path("study.yaml"),
    source: Annotated[
        str | None,
        option(
            "Write a copy of this bundled study instead of the starter. `bench list studies` "
            "shows their names.",
            "STUDY",
            flag="--from",
        ),
    ] = None,
) -> None:
    """Write a starter study file, with comments that explain it.

        bench init
        bench init mine.yaml --from correlated_dsprites

    It also writes `study.schema.json` beside the file. Editors with a YAML language server use that
    to complete and check the study.
    """
    from disbench.api.init import SCHEMA_FILE, init_study

    init_study(path, source)
    typer.echo(f"Wrote {path} and {SCHEMA_FILE}. Next: bench run {path}")


def schema() -> None:
    """Print the JSON Schema of study files.

        bench schema > study.schema.json

    Editors with a YAML language server use it to complete and check a study.
    """
    from disbench.study.schema import study_schema

    typer.echo(json.dumps(study_schema()))
