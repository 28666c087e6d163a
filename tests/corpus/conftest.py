from dataclasses import dataclass

import pyarrow.parquet as pq
import pytest
from pydantic import TypeAdapter

from olai.corpus.ingest import ingest
from olai.schemas.corpus import Corpus
from olai.schemas.dataset import DatasetManifest
from olai.schemas.errors import BadSource


@dataclass
class Result:
    manifest: DatasetManifest
    columns: dict

    @property
    def texts(self):
        return self.columns["text"]

    @property
    def text(self):
        return "".join(self.texts)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


@pytest.fixture
def read(home):
    def run(kind, *sources, progress=None, **settings):
        corpus = TypeAdapter(Corpus).validate_python({"kind": kind, "sources": list(map(str, sources)), **settings})
        dataset = ingest(corpus, home, progress)
        return Result(dataset.manifest, pq.read_table(dataset.path).to_pydict())

    return run


@pytest.fixture
def refused(read, home):
    """The message of a refusal, which must leave nothing behind."""

    def run(*arguments, **settings):
        before = set(home.glob("datasets/*/"))
        with pytest.raises(BadSource) as error:
            read(*arguments, **settings)
        assert set(home.glob("datasets/*/")) == before
        return str(error.value)

    return run
