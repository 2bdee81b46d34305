"""The sections of a study that say how to train, save, score and launch."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from disbench.spec import TRAINING_KEYS, Params
from disbench.training.recipe import Recipe

StepCount = Annotated[int, Field(ge=0, le=2**24)]  # a float32 counts exactly up to here
Keep = Literal["all", "last", "none"]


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
    batch_size: int = Field(default=64, ge=2, le=2**16)
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"

    def params(self) -> Params:
        return self.model_dump(include=set(TRAINING_KEYS)) | super().params()


class Checkpoints(Section):
    """`checkpoints:`"""

    at: tuple[StepCount, ...] = ()
    minutes: float = Field(default=10, gt=0)
    keep: Keep = "all"


class Scoring(Section):
    """`score:`. The last step and the test split are always scored."""

    steps: tuple[StepCount, ...] | Literal["all"] = ()
    splits: tuple[Literal["test", "train"], ...] = ("test",)


class Tune(Section):
    """`tune:`"""

    trials: int = Field(default=16, ge=1, le=2**14)
    seeds: int = Field(default=2, ge=1, le=1000)
    metric: str | dict[str, Any] = "mig"
    validation: Literal["balanced", "biased"] = "balanced"
    search_seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def own_seeds(self) -> range:
        """They do not depend on the study's, so that more of those train no trial again."""
        return range(1_000_000, 1_000_000 + self.seeds)


class Slurm(Section):
    """`slurm:`, in a study or a site file."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    gpus: int = Field(default=1, ge=0, le=1)
    gpu_type: str | None = None
    cpus: int | None = Field(default=None, ge=1)
    memory_gb: Annotated[float, Field(gt=0)] | Literal[False] = 8
    minutes: int = Field(default=240, ge=1)
    array_parallelism: int = Field(default=256, ge=1)
    array_size: int | None = Field(default=None, ge=1)
    setup: tuple[str, ...] = ()
    sbatch: dict[str, str | int | bool] = {}
    requeues: int = Field(default=10, ge=0)
    signal_seconds: int = Field(default=90, ge=1)
    score_jobs: bool | None = None
    score_partition: str | None = None
    score_qos: str | None = None
    score_sbatch: dict[str, str | int | bool] = {}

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
