import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.stack_fixtures"]

os.environ["OLAI_CORES"] = "2"  # with many more, variants would be registered in any order

settings.register_profile("olai", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("olai")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which the repository does not hold."""
    if not (folder := os.environ.get("OLAI_TEST_CORPORA")):
        pytest.skip("OLAI_TEST_CORPORA is not set")
    return Path(folder)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need Prefect go to one xdist worker, so that its server starts once. Others go by module."""
    for item in items:
        group = "prefect" if "prefect_server" in item.fixturenames else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that TensorFlow, MLflow and Prefect have imported
