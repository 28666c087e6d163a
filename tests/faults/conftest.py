import pytest

from tests.project import Project


@pytest.fixture
def project(home, tmp_path):
    return Project.create(tmp_path / "project")
