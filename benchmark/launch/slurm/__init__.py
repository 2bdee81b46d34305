"""The Slurm launcher. Jobs are judged by our own result files and by `squeue`."""
