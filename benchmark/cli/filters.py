"""The options that choose among the stored runs."""

from typing import Annotated

from disbench.cli.common import option

RUNS = "Choosing runs"

Studies = Annotated[
    list[str] | None,
    option("Use only this study. Repeat the option for several.", "NAME", panel=RUNS),
]
Datasets = Annotated[
    list[str] | None,
    option(
        "Use only the data set with this name or label. Repeat the option for several.",
        "NAME",
        panel=RUNS,
    ),
]
Regimes = Annotated[
    list[str] | None,
    option(
        "Use only the regime with this name or label. Repeat the option for several.",
        "NAME",
        panel=RUNS,
    ),
]
Models = Annotated[
    list[str] | None,
    option(
        "Use only the model with this name or label. Repeat the option for several.",
        "NAME",
        panel=RUNS,
    ),
]
Where = Annotated[
    list[str] | None,
    option(
        "Use only the runs whose setting or seed meets a condition, such as `beta=2,4`, "
        "`'beta!=4'` or `'1<beta<=8'`. Runs without that setting are left out. Every "
        "command but `bench report`, whose means would be biased, also accepts a score, as "
        "in `'mig>0.3'`. Repeat the option to require several conditions.",
        "CONDITION",
        panel=RUNS,
    ),
]
Current = Annotated[
    bool,
    option(
        "Use only the runs that each study's latest `bench run` asked for. Otherwise a "
        "study also includes every run that it finished earlier.",
        panel=RUNS,
        flag="--current",
    ),
]
AtStep = Annotated[
    int | None,
    option(
        "Use the scores at this training step, where 0 is the untrained model. By default, "
        "each run's last step.",
        "N",
        panel=RUNS,
        min=0,
        max=10**9,
    ),
]
SplitName = Annotated[
    str,
    option(
        "Use the scores on this split: `test`, `train` or `held_out`. `validation` selects "
        "the tuning trials, which are otherwise left out.",
        "NAME",
        panel=RUNS,
    ),
]
