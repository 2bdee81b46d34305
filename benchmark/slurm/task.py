"""The name under which jobs that release 1 queued look for their task."""

from disbench.launch.slurm.task import SlurmTask

__all__ = ["SlurmTask"]
