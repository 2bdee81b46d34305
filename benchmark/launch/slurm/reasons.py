"""Why Slurm holds back or refuses a job, and which setting would change that.

The names are those of https://slurm.schedmd.com/job_reason_codes.html. For a partition's rules,
`squeue` may print a sentence in their place.
"""

import re

_FINAL = re.compile(
    r"DependencyNeverSatisfied|BadConstraints|Partition(TimeLimit|NodeLimit|Config)|Invalid"
    r"|JobHoldMaxRequeue|failed.requeued.held|(QOS|Assoc)Max\w*Per(Job|Node)|QOSMin"
    r"|(QOS|Account)NotAllowed|MaxMemPerLimit|use.this.partition"
)
# These count several jobs together. They clear as others end, unless one job alone is too much.
_SHARED = re.compile(r"(QOS|Assoc)Grp|Max\w+Per(User|Account)")

_SETTINGS = {  # the first that is found counts
    "DependencyNever": "run the same command again, since the job before it failed",
    "MaxRequeue|requeued.held": "run the same command again, or ask the cluster's staff",
    "Submit": "lower slurm.array_size, and run the same command as the queue empties",
    "Jobs(Limit|Per)": "",  # a count of running jobs always clears
    "Wall|Minutes|[Tt]ime ?[Ll]imit": "lower slurm.minutes, or change {partition} or {qos}",
    "Mem": "change slurm.memory_gb (false leaves --mem out), or the memory in {sbatch}",
    "GRES|gres": "{gpus}",
    "C(pu|PU)": "change {cpus}{partition} or {qos}",
    "AccountNot|InvalidAccount|account ": "change {account} or {partition}",
    "QOS|qos|Assoc|PerAccount": "change {qos}, {account} or {partition}",
    "Constraints|feature": "change the constraint in {sbatch}, or {partition}",
    "[Pp]artition|node configuration": "change {partition}, {cpus}slurm.memory_gb or {sbatch}",
}
_TRAINING = {
    **{name: f"slurm.{name}" for name in ("partition", "qos", "account", "sbatch")},
    "cpus": "slurm.cpus, ",
    "gpus": "change slurm.gpus or --device, slurm.gpu_type, slurm.partition or slurm.qos",
}
_SCORING = {
    **{name: f"slurm.score_{name}" for name in ("partition", "qos", "sbatch")},
    "account": "the account in slurm.score_sbatch",
    "cpus": "",
    "gpus": "scoring jobs ask for no GPU, so change slurm.score_partition or slurm.score_qos, or "
    "set slurm.score_jobs to false",
}


def is_final(reason: str) -> bool:
    """Whether a job that is pending for this reason will never start."""
    return bool(_FINAL.search(reason))


def remedy(text: str, trains: bool) -> str:
    """What to change, given a reason or sbatch's refusal. Empty if that is not known."""
    text = re.sub(r"\(.*\)", "", text)  # the site's own names, or a list of every kind of limit
    found = next((fix for sign, fix in _SETTINGS.items() if re.search(sign, text)), "")
    return found.format_map(_TRAINING if trains else _SCORING)


def advice(reason: str, trains: bool) -> str:
    """What to tell the owner of a pending job. Empty if it only needs to wait its turn."""
    fix = remedy(reason, trains)
    if is_final(reason):
        return fix or "change the `slurm` settings"
    return (
        f"if no other job is using up that limit, {fix}" if fix and _SHARED.search(reason) else ""
    )
