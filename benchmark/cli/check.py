"""`bench check`"""

from typing import Annotated

import typer

from disbench.cli.common import argument, option


def check(
    subject: Annotated[
        str,
        argument(
            "`FILE.py:NAME` checks one class, on dSprites. A study file checks all of its own "
            "classes, on its data and with its settings.",
            "SUBJECT",
        ),
    ],
    profile: Annotated[
        str | None, option("Apply one of the profiles that the study defines.", "NAME")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        option(
            "Change one value of the study, as in `dataset.resolution=32`. You can repeat this "
            "option.",
            "KEY=VALUE",
            flag="--set",
        ),
    ] = None,
) -> None:
    """Test a model, network, data set, regime or metric that you wrote.

        bench check my_method.py:MyVAE
        bench check study.yaml

    It tries the class for a few steps, and checks what training and scoring rely on, such as that
    one seed always gives the same result. The verdict `slow` means that a method trains correctly,
    but cannot be trained together with other runs or cannot be compiled. The exit status is 1 if a
    check fails.
    """
    from disbench.api.check import findings

    failed = False
    for found in findings(subject, profile, overrides or ()):
        detail = f": {found.detail}" if found.detail else ""
        typer.echo(f"{found.verdict:<7}{found.subject}: {found.check}{detail}")
        failed |= found.verdict == "failed"
    if failed:
        raise typer.Exit(1)
