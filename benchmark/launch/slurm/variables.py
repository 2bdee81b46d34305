"""Slurm's environment variables, which sites set for everyone and jobs set for themselves.

They override a job script's options, and filter what `squeue` shows and `scancel` cancels. So
Slurm's commands get only those that say how to reach the cluster.
"""

import os
from typing import TYPE_CHECKING

from disbench.base.errors import UsageError

if TYPE_CHECKING:
    from disbench.study.options import Slurm

_PREFIXES = ("SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SCONTROL_", "SACCT_")
_ADDRESS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")


def cluster() -> str | None:
    return os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")


def address() -> dict[str, str]:
    """The variables that say how to reach the cluster."""
    found = {name: os.environ.get(name) for name in _ADDRESS} | {"SLURM_CLUSTERS": cluster()}
    return {name: value for name, value in found.items() if value}


def for_commands() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith(_PREFIXES)} | address()


def completed(slurm: "Slurm") -> "Slurm":
    """The settings, with `$SBATCH_ACCOUNT` and its like in place of those that are not set."""

    def given(*names: str) -> dict[str, str]:
        return {name: v for name in names if (v := os.environ.get(f"SBATCH_{name.upper()}"))}

    named = {options.get("clusters") or cluster() for options in (slurm.sbatch, slurm.score_sbatch)}
    if named != {cluster()} or cluster() == "all" or "," in (cluster() or ""):
        raise UsageError(
            "name one cluster, in $SLURM_CLUSTERS and not in slurm.sbatch, so that `bench status` "
            "and `bench cancel` find the jobs too."
        )
    unset = [name for name in ("partition", "account", "qos") if getattr(slurm, name) is None]
    sbatch = given("constraint", "reservation", "wckey") | slurm.sbatch
    return slurm.model_copy(update={**given(*unset), "sbatch": sbatch})
