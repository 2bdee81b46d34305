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


def _required(*names: str) -> list[Column]:
    return [Column(name, Text, nullable=False) for name in names]


def _optional(*names: str) -> list[Column]:
    return [Column(name, Text) for name in names]


studies = Table(
    "studies",
    metadata,
    Column("name", Text, primary_key=True),
    *_required("note", "file"),
    *_optional("wanted"),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    *_required("dataset", "dataset_params", "regime", "regime_params", "model", "params"),
    Column("seed", Integer, nullable=False),
    Column("kind", Text, nullable=False, server_default=""),
    Column("random", Boolean),
    *_optional("validation"),
)

study_runs = Table(
    "study_runs",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True),
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True, index=True),
    Column("current", Boolean, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("kind", "name", "params")),
    *_optional("label"),
    *_required("file"),
)

searches = Table(
    "searches",
    metadata,
    Column("study", Text, ForeignKey("studies.name"), primary_key=True),
    Column("search_id", Text, primary_key=True),
    *_required("definition", "file"),
)

choices = Table(
    "choices", metadata, Column("search_id", Text, primary_key=True), *_required("winner")
)

trainings = Table(
    "trainings",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    *_required("status"),
    Column("step", Integer, nullable=False),
    Column("seconds", Float),
    Column("stack_size", Integer),
    *_optional("device", "precision", "engine", "host", "git_commit"),
    *_required("finished_at", "versions", "notes", "factor_names", "learned", "data_summary"),
)

curves = Table(
    "curves",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    Column("term", Text, primary_key=True),
    *_required("points"),
)

estimators = Table(
    "estimators",
    metadata,
    Column("estimator_id", Text, primary_key=True),
    *_required("name", "params", "version", "directions"),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("evaluation_id", Integer, primary_key=True),
    Column("run_id", Text, ForeignKey("runs.run_id"), nullable=False),
    Column("step", Integer, nullable=False),
    *_required("split"),
    Column("estimator_id", Text, ForeignKey("estimators.estimator_id"), nullable=False),
    Column("seconds", Float),
    *_optional("matrix", "per_factor", "warnings"),
    UniqueConstraint("run_id", "step", "split", "estimator_id"),
)

scores = Table(
    "scores",
    metadata,
    Column("evaluation_id", Integer, ForeignKey("evaluations.evaluation_id"), primary_key=True),
    Column("metric", Text, primary_key=True),
    Column("value", Float),
    *_optional("reason"),
    sqlite_with_rowid=False,
)

files = Table("files", metadata, Column("path", Text, primary_key=True), sqlite_with_rowid=False)
