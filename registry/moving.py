"""Opening the embedded store of a home that was moved, or restored somewhere else.

MLflow stores absolute addresses and has no call to change them. A file beside the store tells where they point.
"""

import sqlite3
from contextlib import closing

from olai.stack.home import Home

ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


def follow_move(home: Home) -> None:
    """Point the store at its own artifacts. A copy then never reads or deletes the original's."""
    record, root = home.mlflow / "artifacts.uri", f"{home.artifacts.as_uri()}/"
    recorded = record.read_text("ascii") if record.exists() else None
    if recorded == root:
        return
    if recorded:
        _rewrite(home, old=recorded, new=root)
    (draft := record.with_suffix(".partial")).write_text(root, "ascii")
    draft.replace(record)


def _rewrite(home: Home, **roots: str) -> None:
    """In one transaction, which does no harm if it is repeated."""
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        for table, column in ADDRESSES:
            moved = f"{column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"UPDATE {table} SET {moved} WHERE substr({column}, 1, length(:old)) = :old", roots)
