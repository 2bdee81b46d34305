"""What studies call their data sets, regimes and models."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute(
        """CREATE TABLE labels (
            study TEXT NOT NULL REFERENCES studies (name),
            kind TEXT NOT NULL,
            name TEXT NOT NULL,
            params TEXT NOT NULL,
            label TEXT,
            file TEXT NOT NULL,
            PRIMARY KEY (study, kind, name, params)
        )"""
    )
