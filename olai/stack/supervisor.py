"""The supervisor: a process that keeps one local service running for exactly as long as some command uses it.

Commands share a service, and any of them may be killed, so none can be relied on to stop it.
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

from olai import leases

POLL_SECONDS = 0.1
SCAN_SECONDS = 1
RESTART_SECONDS = 2
GRACE_SECONDS = 10


@dataclass(frozen=True)
class StateFolder:
    """The folder through which a supervisor and its users find each other."""

    path: Path

    @property
    def startup_lock(self) -> FileLock:
        """Held by a command while it joins or starts the service, and by the supervisor while it stops it."""
        return FileLock(self.path / "startup.lock")

    @property
    def supervisor_lock(self) -> Path:
        return self.path / "supervisor.lock"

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
    def is_supervised(self) -> bool:
        return leases.is_held(self.supervisor_lock)


class ProcessTree:
    """A process and its descendants, which are remembered so that they can be stopped after it has died."""

    def __init__(self, command: list[str]) -> None:
        self.root = psutil.Popen(command, stdin=subprocess.DEVNULL)
        self.descendants: set[psutil.Process] = set()
        self.scanned_at = 0.0

    def scan(self) -> None:
        self.scanned_at = time.monotonic()
        with suppress(psutil.Error):
            known = {process for process in self.descendants if process.is_running()}
            self.descendants = known | set(self.root.children(recursive=True))

    def stop(self) -> None:
        self.scan()
        processes = [self.root, *self.descendants]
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


def _is_unused(folder: StateFolder, startup_lock: FileLock) -> bool:
    """If the service has no user, keep the start-up lock, so that no command joins it while it is stopping."""
    if leases.held(folder.users):
        return False
    with suppress(Timeout):
        startup_lock.acquire(blocking=False)
        if not leases.held(folder.users):
            return True
        startup_lock.release()
    return False


def supervise(folder: StateFolder, command: list[str]) -> None:
    startup_lock, alive = folder.startup_lock, FileLock(folder.supervisor_lock)
    alive.acquire()
    tree = ProcessTree(command)
    try:
        while not _is_unused(folder, startup_lock):
            time.sleep(POLL_SECONDS)
            if time.monotonic() - tree.scanned_at > SCAN_SECONDS:
                tree.scan()
            if tree.root.poll() is not None:
                tree.stop()
                with suppress(OSError):  # a full disk may be why it ended
                    folder.failure_file.touch()
                time.sleep(RESTART_SECONDS)
                folder.failure_file.unlink(missing_ok=True)
                tree = ProcessTree(command)
    finally:
        tree.stop()
        alive.release()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        supervise(StateFolder(Path(sys.argv[1])), json.loads(sys.argv[2]))
