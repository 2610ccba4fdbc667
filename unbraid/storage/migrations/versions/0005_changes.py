"""Change numbers, from which readers resume and by which daemons notice corrections."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("messages", sa.Column("change", sa.BigInteger))
    op.execute("UPDATE messages SET change = 1 WHERE stage != 'received'")
    op.create_index("messages_by_change", "messages", ["change", "seq"])
    op.add_column("channels", sa.Column("amended", sa.BigInteger))
    op.create_index("channels_by_amendment", "channels", ["amended"])
    op.add_column("shards", sa.Column("publishing", sa.Boolean))
    changes = op.create_table(
        "changes",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(changes, [{"id": 1, "latest": 1}])
