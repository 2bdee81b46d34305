"""The options that choose runs, which `report`, `show` and `export` share."""

from typing import Annotated, Any

import typer


def _filter(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Which runs", **limits)


Studies = Annotated[list[str] | None, _filter("--study", "NAME", "Repeat it for several.")]
Datasets = Annotated[list[str] | None, _filter("--dataset", "NAME", "Repeat it for several.")]
Regimes = Annotated[list[str] | None, _filter("--regime", "NAME", "Repeat it for several.")]
Models = Annotated[list[str] | None, _filter("--model", "NAME", "Repeat it for several.")]
Where = Annotated[
    list[str] | None, _filter("--where", "KEY=VALUE", "A setting or the seed, as in beta=2,4.")
]
Current = Annotated[bool, _filter("--current", "", "Only those of a study's latest `bench run`.")]
AtStep = Annotated[
    int | None, _filter("--step", "N", "A scored step. Default: each run's last.", min=0, max=10**9)
]
SplitName = Annotated[str, _filter("--split", "NAME", "test, train or held_out.")]
