"""The embedded store's database, made ready to open whether it is new, from an older MLflow, or moved with its home.

MLflow's migrations survive neither a second process nor a kill, so they run under a lock and on a copy. It stores
absolute addresses and has no call to change them. That of its Default experiment tells where the home was.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock

from olai.home import Home, sqlite_uri
from olai.schemas.errors import OlaiError
from olai.storage import is_sound

MLFLOW_VERSION = metadata.version("mlflow")
RELEASE = zlib.crc32(MLFLOW_VERSION.encode()) >> 1  # fits SQLite's `user_version`

REGISTRY_TABLES = (
    "registered_models",
    "registered_model_aliases",
    "registered_model_tags",
    "model_versions",
    "model_version_tags",
)
ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


@cache
def prepare(home: Home, tables: tuple[str, ...] = ()) -> None:
    """For using these tables, or else all. Only they are checked, since the metrics may be large."""
    witness = home.artifacts / "0"  # the Default experiment's folder, which shows that there has been a database
    has_been = witness.exists()  # asked first, as another process may be making both
    is_there = home.database.exists() and home.database.stat().st_size > 0
    if (is_there and not is_sound(home.database, tables)) or (has_been and not is_there):
        raise _damaged(home)
    if home.is_writable:
        with FileLock(home.locks / "mlflow.lock"), _explaining_errors(home):
            if _query(home.database, "PRAGMA user_version") != RELEASE:
                _migrate(home)
            _follow_move(home)
        with suppress(OSError):
            witness.mkdir(parents=True, exist_ok=True)


def select(home: Home, statement: str, **values: object) -> list[Any]:
    """From the tables of registered models and their versions."""
    prepare(home, REGISTRY_TABLES)
    with _explaining_errors(home), closing(sqlite3.connect(home.database, timeout=60)) as connection:
        return connection.execute(statement, values).fetchall()


def relocated(home: Home, address: str) -> str:
    """A home that was moved and cannot be written still has the addresses of its old place."""
    return address if home.is_writable else address.replace(_recorded_root(home), _root(home), 1)


@contextmanager
def _explaining_errors(home: Home) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(f"{home.database} cannot be used: {error}.") from None
    except sqlite3.DatabaseError:
        raise _damaged(home) from None


def _damaged(home: Home) -> OlaiError:
    return OlaiError(
        f"{home.database} is damaged or lost. Restore it from a backup. If there is none, move {home.mlflow} "
        "elsewhere, and `olai run` starts a new registry. Each folder named bundle in it still opens as a MODEL."
    )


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
    if (recorded := _recorded_root(home)) != _root(home):
        _rewrite(home, old=recorded, new=_root(home))


def _root(home: Home) -> str:
    return f"{home.artifacts.as_uri()}/"


def _recorded_root(home: Home) -> str:
    default = str(_query(home.database, "SELECT artifact_location FROM experiments WHERE experiment_id = 0"))
    return default.removesuffix("0") if default.endswith("/mlflow/artifacts/0") else _root(home)


def _rewrite(home: Home, **roots: str) -> None:
    """In one transaction, which does no harm if it is repeated."""
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        for table, column in ADDRESSES:
            moved = f"{column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"UPDATE {table} SET {moved} WHERE substr({column}, 1, length(:old)) = :old", roots)
