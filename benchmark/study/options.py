"""The sections of a study that say how to train, save, score and launch."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from disbench.spec import TRAINING_KEYS, Params
from disbench.training.recipe import Recipe

StepCount = Annotated[int, Field(ge=0, le=2**24)]  # a float32 counts exactly up to here
Keep = Literal["all", "last", "none"]

DEFAULT_METRICS = ("mig", "kim_mnih", "higgins", "dci", "sap", "irs", "reconstruction")
KEYS = {
    "name": "The name under which reports group the runs. The default is the name of the file.",
    "note": "A remark that `bench run` and `bench report` print.",
    "dataset": "One or several data sets: built-in names, or your own data as `{path: "
    "mine.npz}`. It is required.",
    "regimes": "One or several ways of drawing the training rows. The default is `independent`.",
    "models": "The models to compare: built-in methods, classes of your own, or encoders that "
    "are not trained. It is required.",
    "seeds": "A number of seeds, or a list of them. The default is one seed.",
    "train": "How the models are trained. A model can override any of these keys in a `train` "
    "of its own.",
    "metrics": f"The metrics to compute. The default is `[{', '.join(DEFAULT_METRICS)}]`.",
    "tune": "Searches the settings that are given as distributions, with one budget for every "
    "model.",
    "score": "Which steps and splits are scored.",
    "checkpoints": "Which checkpoints are saved and kept.",
    "slurm": "What the jobs ask for on a Slurm cluster.",
    "profiles": "Named sets of changes to the other keys. `--profile NAME` applies one.",
}
"""The keys at the top of a study, with their meanings."""
INPUT = "An encoder. The model then trains on its cached features, in place of the data itself."
"""The meaning of `train.input`, which is read as a model is, and so is no field of `Train`."""

_OUR_OPTIONS = dict.fromkeys(["array", "dependency", "job-name", "output", "error"], "") | {
    "time": "minutes",
    "signal": "signal_seconds",
    "mem": "memory_gb",
    "cpus-per-task": "cpus",
    "no-requeue": "requeues",
}


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Train(Section, Recipe):
    """`train:`. These are part of a run's id, and a model may override them."""

    steps: StepCount = 300_000
    """The number of optimiser steps. With 0, the untrained model is scored."""
    batch_size: int = Field(default=64, ge=2, le=2**16)
    """The number of training rows in each step. They are drawn with replacement."""
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    """The number format of training. `auto` is bfloat16 on a GPU that supports it, and float32
    everywhere else."""

    def params(self) -> Params:
        return self.model_dump(include=set(TRAINING_KEYS)) | super().params()


class Checkpoints(Section):
    """`checkpoints:`"""

    at: tuple[StepCount, ...] = ()
    """Steps at which a checkpoint is saved and kept. The last step and those of `score.steps` are
    always saved."""
    minutes: float = Field(default=10, gt=0)
    """The time between the temporary checkpoints from which an interrupted run resumes."""
    keep: Keep = "all"
    """Which checkpoints remain once a run has been scored: all of them, only the last, or none."""


class Scoring(Section):
    """`score:`. The last step and the test split are always scored."""

    steps: tuple[StepCount, ...] | Literal["all"] = ()
    """Steps to score besides the last one, such as `[0, 1000]`. `all` means the steps of
    `checkpoints.at`."""
    splits: tuple[Literal["test", "train"], ...] = ("test",)
    """The splits to score. Add `train` to score the training rows too, with whatever bias the
    regime gave them."""


class Tune(Section):
    """`tune:`"""

    trials: int = Field(default=16, ge=1, le=2**14)
    """How many settings each model tries. Raising it keeps the earlier trials. A power of two
    covers the ranges most evenly."""
    seeds: int = Field(default=2, ge=1, le=1000)
    """How many runs each trial has. Their seeds count from 1,000,000, apart from the study's."""
    metric: str | dict[str, Any] = "mig"
    """The score that chooses the winner. It must be one of the study's, such as `dci.completeness`
    or `{name: mig, bins: 10}`. `reconstruction` and `translation` need no labels."""
    validation: Literal["balanced", "biased"] = "balanced"
    """How the validation rows are drawn. `balanced` rows are distributed like the test rows, which
    assumes that you have such labelled data. `biased` rows are drawn like the training rows, which
    is often all that a practitioner has."""
    search_seed: int = Field(default=0, ge=0, lt=2**32)
    """The seed from which the trials' settings are drawn."""

    @property
    def own_seeds(self) -> range:
        """They do not depend on the study's, so that more of those train no trial again."""
        return range(1_000_000, 1_000_000 + self.seeds)


class Slurm(Section):
    """`slurm:`, in a study or a site file."""

    partition: str | None = None
    """The partition to submit to. If it is not set, `$SBATCH_PARTITION` or the cluster's default
    applies."""
    account: str | None = None
    """The account to charge. If it is not set, `$SBATCH_ACCOUNT` or the cluster's default
    applies."""
    qos: str | None = None
    """The quality of service. If it is not set, `$SBATCH_QOS` or the cluster's default applies."""
    gpus: int = Field(default=1, ge=0, le=1)
    """The GPUs of each training job: 1, or 0 to train on CPUs, as `--device cpu` does. A study uses
    more GPUs by running more jobs."""
    gpu_type: str | None = None
    """The kind of GPU, which is requested as `--gres=gpu:TYPE:1`. If it is not set, any will do."""
    cpus: int | None = Field(default=None, ge=1)
    """The CPUs of each training job. If it is not set, a job takes 2 with a GPU and 1 without. A
    scoring job always takes 1. Without a GPU this is the number of threads, which may change the
    rounding."""
    memory_gb: Annotated[float, Field(gt=0)] | Literal[False] = 8
    """The memory of each job, in GB. `--mem` is left out if this is `false`, or if `sbatch` has
    `mem-per-cpu` or `mem-per-gpu`."""
    minutes: int = Field(default=240, ge=1)
    """The time limit of each job."""
    array_parallelism: int = Field(default=256, ge=1)
    """The most training jobs that run at once. The same limit applies to scoring jobs."""
    array_size: int | None = Field(default=None, ge=1)
    """The most jobs in one job array. If it is not set, the cluster's `MaxArraySize` applies."""
    setup: tuple[str, ...] = ()
    """Shell lines that run at the start of each job, such as `module load cuda`."""
    sbatch: dict[str, str | int | bool] = {}
    """Other options of sbatch, by their long names. Write `true` for a flag. Scoring jobs leave out
    the options for GPUs, `constraint` and `nodelist`."""
    requeues: int = Field(default=10, ge=0)
    """How many times a job may requeue itself on reaching its time limit."""
    signal_seconds: int = Field(default=90, ge=1)
    """How long before its time limit a job saves and stops. At most a quarter of the limit is
    used."""
    score_jobs: bool | None = None
    """Whether runs are scored in separate CPU-only jobs that follow training, rather than in the
    training job. If it is not set, they are when training uses GPUs."""
    score_partition: str | None = None
    """The partition of the scoring jobs. After training on GPUs they do not inherit `partition`,
    `qos` or a reservation, since those may admit only GPU jobs. The cluster's default then
    applies."""
    score_qos: str | None = None
    """The quality of service of the scoring jobs."""
    score_sbatch: dict[str, str | int | bool] = {}
    """Options of sbatch for the scoring jobs alone. They override those of `sbatch`."""

    @field_validator("memory_gb", mode="before")
    @classmethod
    def _zero_is_not_false(cls, given: Any) -> Any:
        if given == 0 and given is not False:  # to sbatch, 0 means all of a node's memory
            raise ValueError("memory_gb must be above 0, or false to leave sbatch's --mem out.")
        return given

    @field_validator("sbatch", "score_sbatch")
    @classmethod
    def _leave_ours_alone(cls, options: dict[str, Any]) -> dict[str, Any]:
        named = {option.lstrip("-").replace("_", "-"): value for option, value in options.items()}
        for option in named.keys() & _OUR_OPTIONS.keys():
            setting = _OUR_OPTIONS[option]
            advice = f"Use slurm.{setting}." if setting else "Remove it."
            raise ValueError(f"disbench sets sbatch's --{option} itself. {advice}")
        return named
