"""Signs of life that need no tidying: the kernel frees a dead process's file locks, however it died."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


def is_held(file: Path) -> bool:
    try:
        with FileLock(file, blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def claim(folder: Path, name: str) -> Iterator[None]:
    """Show in `folder` that `name` is alive. Its file stays, for `abandoned` to find."""
    folder.mkdir(exist_ok=True)
    with FileLock(folder / f"{name}.lock"):
        (folder / f"{name}.claim").touch()  # only once locked, so that it is never seen unheld before its time
        yield


def living(folder: Path) -> list[str]:
    return [file.stem for file in folder.glob("*.claim") if is_held(file.with_suffix(".lock"))]


def abandoned(folder: Path) -> list[str]:
    return [file.stem for file in folder.glob("*.claim") if not is_held(file.with_suffix(".lock"))]


def forget(folder: Path, name: str) -> None:
    for suffix in ("claim", "lock"):
        (folder / f"{name}.{suffix}").unlink(missing_ok=True)
