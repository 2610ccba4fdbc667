"""The index of the words and meanings of questions, for finding what was asked before."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_WORD_INDEX = {
    # A row's terms never change, since a changed text is deleted and inserted again.
    "sqlite": [
        """CREATE VIRTUAL TABLE similar_search USING fts5(
            terms, content = '', columnsize = 0, detail = none, tokenize = ascii
        )""",
        """CREATE TRIGGER similar_added AFTER INSERT ON similar_texts BEGIN
            INSERT INTO similar_search (rowid, terms) VALUES (new.number, new.terms);
        END""",
        """CREATE TRIGGER similar_deleted AFTER DELETE ON similar_texts BEGIN
            INSERT INTO similar_search (similar_search, rowid, terms)
            VALUES ('delete', old.number, old.terms);
        END""",
    ],
    "postgresql": [
        """CREATE INDEX similar_search ON similar_texts
            USING gin (string_to_array(trim(terms), ' ')) WITH (gin_pending_list_limit = 256)""",
        # Otherwise the planner's statistics would keep samples of erased and deleted text.
        "ALTER INDEX similar_search ALTER 1 SET STATISTICS 0",
        *(
            f"ALTER TABLE similar_texts ALTER {column} SET STATISTICS 0"
            for column in ("text", "terms", "code", "vector")
        ),
    ],
}


def upgrade() -> None:
    op.create_table(
        "similar_texts",
        sa.Column("number", _SERIAL, primary_key=True, autoincrement=False),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("origin", "channel", "terms", "text")
        ),
        sa.Column("encoder", sa.Text, nullable=False, server_default=""),
        sa.Column("code", sa.Text),
        sa.Column("vector", sa.LargeBinary),
        sa.Index("similar_by_encoder", "encoder", "number"),
        sa.Index("similar_codes", "encoder", "origin", "channel", "number", "code"),
    )
    for statement in _WORD_INDEX[op.get_bind().dialect.name]:
        op.get_bind().exec_driver_sql(statement)
