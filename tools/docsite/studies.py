"""The keys of a study file, and the bundled studies."""

from itertools import takewhile

from disbench.study.locate import bundled_studies
from disbench.study.options import INPUT, KEYS, Checkpoints, Scoring, Slurm, Train, Tune
from disbench.study.yamlfile import read_yaml
from docsite.settings import Setting, settings_of, settings_table
from docsite.writing import blocks, names, required, table


def study_keys(heading: str) -> str:
    return blocks(
        table(["Key", "Meaning"], [(f"`{key}`", meaning) for key, meaning in KEYS.items()]),
        settings_table(
            [
                *settings_of(Train, "train", "train."),
                Setting("`train.input`", "encoder", "not set", INPUT),
                *settings_of(Scoring, "score", "score."),
                *settings_of(Checkpoints, "checkpoints", "checkpoints."),
            ]
        ),
    )


def tune_keys(heading: str) -> str:
    return settings_table(settings_of(Tune, "tune", "tune."))


def slurm_keys(heading: str) -> str:
    return settings_table(settings_of(Slurm, "slurm"))


def bundled(heading: str) -> str:
    rows = []
    for name, path in bundled_studies().items():
        lines = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
        about = required(" ".join(line.lstrip("# ") for line in lines), f"The study {name}")
        profiles = names(read_yaml(path).plain().get("profiles", ()))
        rows.append([f"[`{name}`](../studies/{path.name})", about, profiles])
    return table(["Study", "Experiment", "Profiles"], rows)
