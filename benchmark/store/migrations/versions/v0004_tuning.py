"""Which runs are trials, what each study searched, and which trial won."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("ALTER TABLE runs ADD COLUMN validation TEXT")
    op.execute(
        """CREATE TABLE searches (
            study TEXT NOT NULL REFERENCES studies (name),
            search_id TEXT NOT NULL,
            definition TEXT NOT NULL,
            file TEXT NOT NULL,
            PRIMARY KEY (study, search_id)
        )"""
    )
    op.execute("CREATE TABLE choices (search_id TEXT NOT NULL PRIMARY KEY, winner TEXT NOT NULL)")
