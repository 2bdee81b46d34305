"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DB = Path("results.db")

Db = Annotated[Path, typer.Option("--db", metavar="PATH", help="The results database.")]
StudyName = Annotated[str | None, typer.Argument(help="A study's name. Default: all of them.")]
