"""The folder that holds all local state."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from olai.schemas.errors import OlaiError


@dataclass(frozen=True)
class Home:
    """Where things are within `OLAI_HOME`. Ingestion keeps `datasets/` and `downloads/` in `path`."""

    path: Path

    @classmethod
    def open(cls) -> Self:
        """The home that `OLAI_HOME` names, or `~/.olai`, made if it is new."""
        path = Path(os.environ.get("OLAI_HOME") or "~/.olai").expanduser().resolve()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            problem = f"{path} cannot be the home folder: {error.strerror}."
            raise OlaiError(f"{problem} Set OLAI_HOME to a folder that you can write to.") from None
        return cls(path)

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK)

    @property
    def secret_file(self) -> Path:
        """What the local servers ask of whoever calls them."""
        return self.path / "secret"

    @property
    def datasets(self) -> Path:
        return self._folder("datasets")

    @property
    def work(self) -> Path:
        """Checkpoints and fresh bundles, a folder for each training, named by content."""
        return self._folder("work")

    @property
    def bundles(self) -> Path:
        """Copies of the bundles of registered versions."""
        return self._folder("bundles")

    @property
    def mlflow(self) -> Path:
        """The embedded MLflow store: its database and artifacts."""
        return self._folder("mlflow")

    @property
    def database(self) -> Path:
        return self.mlflow / "mlflow.db"

    @property
    def tracking_uri(self) -> str:
        """The embedded store, as MLflow's own clients name it."""
        return sqlite_uri(self.database)

    @property
    def artifacts(self) -> Path:
        return self.mlflow / "artifacts"

    @property
    def prefect(self) -> Path:
        """The local Prefect server's database and settings."""
        return self._folder("prefect")

    @property
    def prefect_database(self) -> Path:
        return self.prefect / "prefect.db"

    @property
    def faults(self) -> Path:
        """An empty file for each fault that has been announced and has not ended."""
        return self._folder("faults")

    @property
    def logs(self) -> Path:
        return self._folder("logs")

    @property
    def locks(self) -> Path:
        """What only running processes need: locks, and the addresses of servers."""
        return self._folder("locks")

    @property
    def run_leases(self) -> Path:
        """A lease for each flow run of this home, named `FLOW_RUN_ID.MODEL`."""
        return self.locks / "runs"

    @property
    def worker_leases(self) -> Path:
        return self.locks / "workers"

    def model_lock(self, model: str) -> Path:
        """Locked by whatever trains the model, or deletes what it needs."""
        return self.locks / f"model-{model}.lock"

    def _folder(self, name: str) -> Path:
        with suppress(OSError):  # a home that is full or read-only can still be read, and a write will say why not
            (self.path / name).mkdir(exist_ok=True)
        return self.path / name


def sqlite_uri(file: Path) -> str:
    return "sqlite:///" + file.as_posix().replace("%", "%25").replace("?", "%3F")
