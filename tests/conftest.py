import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.stack_fixtures"]

settings.register_profile("olai", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("olai")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which the repository does not hold."""
    if not (folder := os.environ.get("OLAI_TEST_CORPORA")):
        pytest.skip("OLAI_TEST_CORPORA is not set")
    return Path(folder)
