"""The last change after which a reader must fetch again whatever it shows."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "changes", sa.Column("revised", sa.BigInteger, nullable=False, server_default="0")
    )
