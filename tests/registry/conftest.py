import pytest

from tests.toys import toy_bundle


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return toy_bundle(tmp_path_factory.mktemp("registry-toy"))
