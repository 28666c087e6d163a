"""Opening the embedded store of a home that was moved, or restored somewhere else.

MLflow stores absolute addresses and has no call to change them. The default experiment's tells where they point.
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
    """Point the store at its own artifacts, in one transaction. A copy then never reads or deletes the original's."""
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        default = database.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        roots = {"old": default[0].removesuffix("0"), "new": f"{home.artifacts.as_uri()}/"} if default else {}
        if roots.get("old") == roots.get("new"):
            return
        for table, column in ADDRESSES:
            moved = f"{column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"UPDATE {table} SET {moved} WHERE substr({column}, 1, length(:old)) = :old", roots)
