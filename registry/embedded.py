"""The embedded store's database, made ready to open whether it is new, from an older MLflow, or moved with its home.

MLflow's migrations survive neither a second process nor a kill, so they run under a lock and on a copy. It stores
absolute addresses and has no call to change them, so a file beside the store records where they point.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock

from olai.home import Home, sqlite_uri
from olai.schemas.errors import OlaiError
from olai.storage import publishing

MLFLOW_VERSION = metadata.version("mlflow")
RELEASE = zlib.crc32(MLFLOW_VERSION.encode()) >> 1  # fits SQLite's `user_version`

ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


@cache
def prepare(home: Home) -> None:
    with FileLock(home.locks / "mlflow.lock"), _explaining_errors(home):
        if _query(home.database, "PRAGMA user_version") != RELEASE:
            _migrate(home)
        _follow_move(home)


def select(home: Home, statement: str, **values: object) -> list[Any]:
    prepare(home)
    with _explaining_errors(home), closing(sqlite3.connect(home.database, timeout=60)) as connection:
        return connection.execute(statement, values).fetchall()


@contextmanager
def _explaining_errors(home: Home) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(f"{home.database} cannot be used: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise OlaiError(f"{home.database} is damaged: {error}. Restore it from a backup.") from None


def _migrate(home: Home) -> None:
    from alembic.util import CommandError
    from mlflow.db import upgrade
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    database = home.database
    for leftover in database.parent.glob("draft.db*"):
        leftover.unlink()
    draft = database.with_name("draft.db")
    _copy(database, draft)
    try:
        upgrade.main([sqlite_uri(draft)], standalone_mode=False)
    except CommandError:
        problem = f"{database} was written by a newer MLflow than this one, {MLFLOW_VERSION}."
        raise OlaiError(f"{problem} Upgrade MLflow.") from None
    # The first to open a store makes its Default experiment, and a plain client would put that in ./mlruns.
    SqlAlchemyStore(sqlite_uri(draft), home.artifacts.as_uri()).engine.dispose()  # type: ignore[no-untyped-call]
    if _revision(draft) != _revision(database):  # or else the copy could only undo what others wrote meanwhile
        _copy(draft, database)
    _query(database, f"PRAGMA user_version = {RELEASE}")
    draft.unlink()


def _revision(database: Path) -> object:
    is_made = _query(database, "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")
    return is_made and _query(database, "SELECT version_num FROM alembic_version")


def _query(database: Path, statement: str) -> object:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        row = connection.execute(statement).fetchone()
    return row and row[0]


def _copy(source: Path, target: Path) -> None:
    """In one transaction, so that other processes see the old contents or the new."""
    with closing(sqlite3.connect(source, timeout=60)) as old, closing(sqlite3.connect(target, timeout=60)) as new:
        old.backup(new)


def _follow_move(home: Home) -> None:
    """Point the store at its own artifacts. A copy then never reads or deletes the original's."""
    record, root = home.mlflow / "artifacts.uri", f"{home.artifacts.as_uri()}/"
    recorded = record.read_text("ascii") if record.exists() else None
    if recorded == root:
        return
    if recorded:
        _rewrite(home, old=recorded, new=root)
    with publishing(record) as draft:
        draft.write_text(root, "ascii")


def _rewrite(home: Home, **roots: str) -> None:
    """In one transaction, which does no harm if it is repeated."""
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        for table, column in ADDRESSES:
            moved = f"{column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"UPDATE {table} SET {moved} WHERE substr({column}, 1, length(:old)) = :old", roots)
