"""The process that keeps one local service running for exactly as long as some command uses it.

Commands share a service, and any of them may be killed, so none can be trusted to stop it.
"""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from olai.stack import claims

POLL_SECONDS = 0.1
CENSUS_SECONDS = 1
RESTART_SECONDS = 2
GRACE_SECONDS = 10


@dataclass(frozen=True)
class Post:
    """The folder through which a keeper and its users find each other."""

    path: Path

    @property
    def door(self) -> FileLock:
        """Held to join the service, and by the keeper to close it: nobody joins one that is stopping."""
        return FileLock(self.path / "door.lock")

    @property
    def keeper_lock(self) -> Path:
        return self.path / "keeper.lock"

    @property
    def users(self) -> Path:
        return self.path / "users"

    @property
    def port_file(self) -> Path:
        return self.path / "port"

    @property
    def pid_file(self) -> Path:
        return self.path / "pid"

    @property
    def failure_file(self) -> Path:
        """Exists from when the service ends by itself until it is started again."""
        return self.path / "failed"

    @property
    def is_kept(self) -> bool:
        return claims.is_held(self.keeper_lock)


class Family:
    """A process and its descendants, which are remembered so that they can be stopped after it has died."""

    def __init__(self, command: list[str]) -> None:
        self.head = psutil.Popen(command, stdin=subprocess.DEVNULL)
        self.descendants: set[psutil.Process] = set()
        self.counted_at = 0.0

    def count(self) -> None:
        self.counted_at = time.monotonic()
        with suppress(psutil.Error):
            known = {process for process in self.descendants if process.is_running()}
            self.descendants = known | set(self.head.children(recursive=True))

    def stop(self) -> None:
        self.count()
        processes = [self.head, *self.descendants]
        for ending, seconds in (("terminate", GRACE_SECONDS), ("kill", 1)):
            for process in processes:
                with suppress(psutil.Error):
                    getattr(process, ending)()
            deadline = time.monotonic() + seconds
            while (processes := [each for each in processes if is_alive(each)]) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS / 4)


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _is_deserted(post: Post, door: FileLock) -> bool:
    """If so the door stays shut, until this process ends."""
    if claims.living(post.users):
        return False
    with suppress(Timeout):
        door.acquire(blocking=False)
        if not claims.living(post.users):
            return True
        door.release()
    return False


def keep(post: Post, command: list[str]) -> None:
    door, alive = post.door, FileLock(post.keeper_lock)
    alive.acquire()
    family = Family(command)
    try:
        while not _is_deserted(post, door):
            time.sleep(POLL_SECONDS)
            if time.monotonic() - family.counted_at > CENSUS_SECONDS:
                family.count()
            if family.head.poll() is not None:
                family.stop()
                with suppress(OSError):  # a full disk may be why it ended
                    post.failure_file.touch()
                time.sleep(RESTART_SECONDS)
                post.failure_file.unlink(missing_ok=True)
                family = Family(command)
    finally:
        family.stop()
        alive.release()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        keep(Post(Path(sys.argv[1])), json.loads(sys.argv[2]))
