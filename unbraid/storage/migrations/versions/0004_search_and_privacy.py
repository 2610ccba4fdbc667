"""Accounts, a full-text index, opt-outs and retention."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# The index keeps no copy of the text. A channel's name is in hex, so that it is a single token.
_ADD = """INSERT INTO messages_search (rowid, text, channel)
    SELECT new.seq, new.text, hex(new.channel) WHERE new.kind != 'system';"""
_DROP = """INSERT INTO messages_search (messages_search, rowid, text, channel)
    SELECT 'delete', old.seq, old.text, hex(old.channel) WHERE old.kind != 'system';"""
_SEARCH = {
    "sqlite": [
        """CREATE VIRTUAL TABLE messages_search USING fts5(
            text, channel, content = '', columnsize = 0,
            tokenize = "porter unicode61 remove_diacritics 0 categories 'L* N* M*'"
        )""",
        """INSERT INTO messages_search (rowid, text, channel)
            SELECT seq, text, hex(channel) FROM messages WHERE kind != 'system'""",
        f"CREATE TRIGGER messages_added AFTER INSERT ON messages BEGIN {_ADD} END",
        f"CREATE TRIGGER messages_deleted AFTER DELETE ON messages BEGIN {_DROP} END",
        f"""CREATE TRIGGER messages_edited AFTER UPDATE OF text, channel, kind ON messages
            BEGIN {_DROP} {_ADD} END""",
    ],
    "postgresql": [
        # This is 'english' without stop words, since "can" and "who" are also names of commands.
        "CREATE TEXT SEARCH DICTIONARY unbraid (TEMPLATE = snowball, LANGUAGE = english)",
        "CREATE TEXT SEARCH CONFIGURATION unbraid (COPY = english)",
        """ALTER TEXT SEARCH CONFIGURATION unbraid
            ALTER MAPPING REPLACE english_stem WITH unbraid""",
        """CREATE INDEX messages_search ON messages USING gin (
            to_tsvector('unbraid', regexp_replace(text, '[[:punct:]]', ' ', 'g')),
            (ARRAY[seq / 4096 || ' ' || channel])
        ) WITH (gin_pending_list_limit = 256) WHERE kind != 'system'""",
        # Otherwise the planner's statistics would keep samples of erased and deleted text.
        "ALTER INDEX messages_search ALTER 1 SET STATISTICS 0",
        "ALTER TABLE messages ALTER text SET STATISTICS 0, ALTER reason SET STATISTICS 0",
        "ALTER TABLE rejects ALTER payload SET STATISTICS 0, ALTER reason SET STATISTICS 0",
    ],
}


def upgrade() -> None:
    op.add_column("messages", sa.Column("account", sa.Text))
    for statement in _SEARCH[op.get_bind().dialect.name]:
        op.get_bind().exec_driver_sql(statement)
    op.create_table(
        "optouts",
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("is_account", sa.Boolean, primary_key=True),
        sa.Column("until", sa.DateTime(timezone=True)),
    )
    privacy = op.create_table(
        "privacy",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("horizon", sa.DateTime(timezone=True)),
    )
    op.bulk_insert(privacy, [{"id": 1}])
