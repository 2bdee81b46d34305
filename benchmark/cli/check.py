"""`bench check`"""

from typing import Annotated

import typer


def check(
    subject: Annotated[
        str, typer.Argument(help="file.py:Name, or a study whose own classes are all checked.")
    ],
    profile: Annotated[str | None, typer.Option(help="Apply one of the study's profiles.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="As in dataset.resolution=32."),
    ] = None,
) -> None:
    """Test your own model, encoder, regime or metric against what the engine assumes."""
    from disbench.api.check import findings

    failed = False
    for found in findings(subject, profile, overrides or ()):
        detail = f": {found.detail}" if found.detail else ""
        typer.echo(f"{found.verdict:<7}{found.subject}: {found.check}{detail}")
        failed |= found.verdict == "failed"
    if failed:
        raise typer.Exit(1)
