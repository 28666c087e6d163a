import sqlite3
from contextlib import closing

import pytest
import sqlalchemy
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

from olai.registry.versions import get_model, list_models
from olai.schemas.errors import OlaiError

REVISION_OF_MLFLOW_2 = "acf3f17fdcc7"


def execute(home, script):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript(script)


def test_a_store_that_an_older_mlflow_wrote_is_upgraded_with_its_contents(home):
    home.database.unlink()
    Base.metadata.create_all(sqlalchemy.create_engine(home.tracking_uri, poolclass=sqlalchemy.NullPool))
    command.upgrade(_get_alembic_config(home.tracking_uri), REVISION_OF_MLFLOW_2)
    execute(home, "INSERT INTO registered_models VALUES ('old', 0, 0, 'From before.')")
    assert get_model("old").description == "From before."
    assert [file.name for file in home.mlflow.glob("*.db*")] == ["mlflow.db"]


def test_a_store_that_a_newer_mlflow_wrote_is_left_alone(home):
    execute(home, "UPDATE alembic_version SET version_num = 'future'; PRAGMA user_version = 1")
    before = home.database.read_bytes()
    with pytest.raises(OlaiError, match="newer MLflow"):
        list_models()
    assert home.database.read_bytes() == before


def test_a_damaged_store_is_named(home):
    home.database.write_text("not a database" * 100)
    with pytest.raises(OlaiError, match=r"mlflow\.db is damaged"):
        list_models()


def test_artifacts_of_another_registry_are_no_sign_of_a_lost_store(home):
    home.database.unlink()
    (home.artifacts / "of-a-shared-database").mkdir(parents=True)
    assert list_models() == []
