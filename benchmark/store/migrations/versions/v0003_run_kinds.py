"""Each run's kind, and whether its seed matters."""

import json

from alembic import op

from disbench.spec import unrecorded_kind

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT ''")
    op.execute("ALTER TABLE runs ADD COLUMN random BOOLEAN")
    execute = op.get_bind().exec_driver_sql
    if runs := execute("SELECT model, params, run_id FROM runs").all():
        facts = [(*unrecorded_kind(model, json.loads(text)), i) for model, text, i in runs]
        execute("UPDATE runs SET kind = ?, random = ? WHERE run_id = ?", facts)
