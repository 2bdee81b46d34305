"""What `bench run` would do, without doing it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from disbench.api.run import LaunchOptions
from disbench.execution.backlog import find_backlog
from disbench.execution.tuning import Awaited, with_finals
from disbench.launch.runner import describe
from disbench.spec import RunSpec
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import open_if_present
from disbench.study.expand import Study

Need = Literal["new", "resume", "score", "done", "diverged", "unscorable", "awaits"]


@dataclass(frozen=True)
class Plan:
    runs: list[RunSpec]
    needs: list[Need]  # for each of them
    summary: str
    submissions: list[str]  # on Slurm, each call of sbatch
    setup: tuple[str, ...]  # on Slurm, the lines that each job runs first


def plan_study(study: Study, db: Path, options: LaunchOptions) -> Plan:
    study = with_finals(study, database := open_if_present(db), record=False)
    backlog = find_backlog(database, study.runs, study.wanted)
    results = ResultsFolder.beside(db)

    def need(run_id: str) -> Need:
        if run_id in backlog.unscorable:
            return "unscorable"
        if run_id not in backlog.work:
            return "diverged" if run_id in backlog.diverged else "done"
        if isinstance(backlog.work[run_id].run, Awaited):
            return "awaits"
        if not backlog.work[run_id].train:
            return "score"
        return "resume" if results.run(run_id).checkpoint_steps() else "new"

    needs, summary = [need(run.id) for run in study.runs], describe(study, backlog)
    if not options.on_slurm:
        return Plan(study.runs, needs, summary, [], ())
    from disbench.launch.slurm.launcher import arrays_for

    arrays = arrays_for(study, results, backlog, options.stack_size)
    return Plan(
        study.runs, needs, summary, [a.describe(study.slurm) for a in arrays], study.slurm.setup
    )
