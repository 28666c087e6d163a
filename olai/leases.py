"""Leases show that a process is alive. They are file locks, which the kernel frees however their process dies."""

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
def lease(folder: Path, name: str) -> Iterator[None]:
    """Hold the lease `name` in `folder`. Its file stays afterwards, for `expired` to find."""
    folder.mkdir(exist_ok=True)
    with FileLock(folder / f"{name}.lock"):
        (folder / f"{name}.claim").touch()  # only once locked, so that it is never taken for an expired one
        yield


def held(folder: Path) -> list[str]:
    return [file.stem for file in folder.glob("*.claim") if is_held(file.with_suffix(".lock"))]


def expired(folder: Path) -> list[str]:
    return [file.stem for file in folder.glob("*.claim") if not is_held(file.with_suffix(".lock"))]


def remove(folder: Path, name: str) -> None:
    for suffix in ("claim", "lock"):
        (folder / f"{name}.{suffix}").unlink(missing_ok=True)
