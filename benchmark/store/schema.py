"""The tables as they are today. Changing one takes a new migration, and a new `REVISION`."""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0004"
APPLICATION_ID = int.from_bytes(b"dsbn")

metadata = MetaData()


def _required(name: str, doc: str) -> Column:
    return Column(name, Text, nullable=False, doc=doc)


def _optional(name: str, doc: str) -> Column:
    return Column(name, Text, doc=doc)


studies = Table(
    "studies",
    metadata,
    Column("name", Text, primary_key=True, doc="The study's name."),
    _required("note", "The `note` of its file."),
    _required("file", "Its latest record in the run folders."),
    _optional("wanted", "The estimators, steps and splits that it scores, as JSON."),
    info={"doc": "One row for each study."},
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, primary_key=True, doc="A hash of all that determines the run."),
    _required("dataset", "The name of the data set."),
    _required(
        "dataset_params", "The data set's settings and the fingerprint of its data, as JSON."
    ),
    _required("regime", "The name of the regime."),
    _required("regime_params", "The regime's settings, as JSON."),
    _required("model", "The name of the model."),
    _required(
        "params",
        "The model's settings as JSON, with its steps, batch size, precision, version and the "
        "hashes of its plugins.",
    ),
    Column("seed", Integer, nullable=False, doc="The run's seed."),
    Column(
        "kind",
        Text,
        nullable=False,
        server_default="",
        doc="`method` for a trained model, `encoder` or `own_encoder` for a built-in encoder or "
        "one of yours, `external` for codes that `bench score` stored, and `quoted` for "
        "scores taken from a CSV file.",
    ),
    Column(
        "random",
        Boolean,
        doc="Whether another seed would give another result. NULL if that was not recorded.",
    ),
    _optional("validation", "`balanced` or `biased` for a trial of `tune`, and otherwise NULL."),
    info={"doc": "One row for each run, whether or not it has finished."},
)

study_runs = Table(
    "study_runs",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True, doc="The study's name."),
    Column(
        "run_id", Text, ForeignKey("runs.run_id"), primary_key=True, index=True, doc="The run's id."
    ),
    Column(
        "current", Boolean, nullable=False, doc="Whether the study's latest `bench run` named it."
    ),
    info={"doc": "One row for each run that a study has ever named."},
)

labels = Table(
    "labels",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True, doc="The study's name."),
    Column("kind", Text, primary_key=True, doc="`dataset`, `regime` or `model`."),
    Column("name", Text, primary_key=True, doc="Its name."),
    Column("params", Text, primary_key=True, doc="Its settings, as JSON."),
    _optional("label", "The label that the study gave it, or NULL."),
    _required("file", "The study's latest record that named it."),
    info={"doc": "One row for each data set, regime or model that a study has ever named."},
)

searches = Table(
    "searches",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True, doc="The study's name."),
    Column(
        "search_id",
        Text,
        primary_key=True,
        doc="A hash of the trials and of the score that chooses among them.",
    ),
    _required(
        "definition",
        "The ranges, the drawn settings, each trial's runs, the score and the final seeds, as "
        "JSON.",
    ),
    _required("file", "The study's latest record that named it."),
    info={"doc": "One row for each search of `tune` that a study has ever named."},
)

choices = Table(
    "choices",
    metadata,
    Column("search_id", Text, primary_key=True, doc="The search's id."),
    _required("winner", "The id of the winning trial's first run."),
    info={"doc": "One row for each search that has a winner."},
)

trainings = Table(
    "trainings",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True, doc="The run's id."),
    _required("status", "`trained`, `diverged` or `external`."),
    Column("step", Integer, nullable=False, doc="The step at which it ended."),
    Column("seconds", Float, doc="The time of training. The runs of a stack share theirs equally."),
    Column("stack_size", Integer, doc="How many runs were trained together."),
    _optional("device", "The device that it trained on."),
    _optional("precision", "The number format that it trained in."),
    _optional("engine", "How the steps were computed, such as `eager` or `AVX2 kernels`."),
    _optional("host", "The machine's name."),
    _optional("git_commit", "The commit of the study's repository."),
    _required("finished_at", "When it ended, in UTC."),
    _required("versions", "The versions of disbench, Python and the main libraries, as JSON."),
    _required("notes", "Remarks from training, such as a fallback that it took, as JSON."),
    _required("factor_names", "The names of the data's factors, as JSON."),
    _required(
        "learned", "What the run learned besides its weights, such as ISA's exponents, as JSON."
    ),
    _required(
        "data_summary",
        "The numbers of rows, and the joint distribution of factors that the regime really "
        "drew, as JSON.",
    ),
    info={"doc": "One row for each run that has ended."},
)

curves = Table(
    "curves",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True, doc="The run's id."),
    Column("term", Text, primary_key=True, doc="The term's name, such as `loss`."),
    _required("points", "Pairs of a step and a value, as JSON."),
    info={"doc": "One row for each run and term of its loss."},
)

estimators = Table(
    "estimators",
    metadata,
    Column("estimator_id", Text, primary_key=True, doc="A hash of those three."),
    _required("name", "The metric's name."),
    _required("params", "Its settings, as JSON."),
    _required("version", "Its version."),
    _required(
        "directions", "For each of its scores, whether `higher` or `lower` is better, as JSON."
    ),
    info={"doc": "One row for each estimator, which is a metric with its settings and version."},
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("evaluation_id", Integer, primary_key=True, doc="The row's number."),
    Column("run_id", Text, ForeignKey("runs.run_id"), nullable=False, doc="The run's id."),
    Column("step", Integer, nullable=False, doc="The checkpoint's step."),
    _required("split", "`test`, `train`, `held_out`, or `validation` for a trial."),
    Column(
        "estimator_id",
        Text,
        ForeignKey("estimators.estimator_id"),
        nullable=False,
        doc="The estimator's id.",
    ),
    Column("seconds", Float, doc="The time of scoring."),
    _optional("matrix", "The metric's latent × factor matrix, as JSON."),
    _optional("per_factor", "The scores of each factor, as JSON."),
    _optional("warnings", "The metric's warnings, as JSON."),
    UniqueConstraint("run_id", "step", "split", "estimator_id"),
    info={"doc": "One row for each checkpoint, split and estimator that was scored."},
)

scores = Table(
    "scores",
    metadata,
    Column(
        "evaluation_id",
        Integer,
        ForeignKey("evaluations.evaluation_id"),
        primary_key=True,
        doc="The evaluation's number.",
    ),
    Column(
        "metric", Text, primary_key=True, doc="The score's full name, such as `dci.completeness`."
    ),
    Column("value", Float, doc="The score, or NULL if it was skipped."),
    _optional("reason", "Why it was skipped."),
    sqlite_with_rowid=False,
    info={"doc": "One row for each score of an evaluation."},
)

files = Table(
    "files",
    metadata,
    Column("path", Text, primary_key=True, doc="Its path within the run folders."),
    sqlite_with_rowid=False,
    info={"doc": "One row for each result file that has been copied into the database."},
)
