"""The supervisor: a process that keeps one local service running for exactly as long as some command uses it.

Commands share a service, and any of them may be killed, so none can be relied on to stop it. The supervisor may be
killed too, so it has a standby: a second process, which takes its place when the pipe between them closes.
"""

import json
import os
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
RESTART_SECONDS = 2
GRACE_SECONDS = 10
# In the environment of a service's processes, by which they are found whoever their parent is now.
MARK = "OLAI_SERVICE"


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


def stop_processes(folder: StateFolder) -> None:
    """Those of the service, with any that an earlier supervisor has left."""
    for ending, seconds in (("terminate", GRACE_SECONDS), ("kill", 1)):
        found = psutil.process_iter(["environ"])
        processes = [each for each in found if (each.info["environ"] or {}).get(MARK) == str(folder.path)]
        for process in processes:
            with suppress(psutil.Error):
                getattr(process, ending)()
        deadline = time.monotonic() + seconds
        while any(map(is_alive, processes)) and time.monotonic() < deadline:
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


def command_line(folder: StateFolder, command: list[str]) -> list[str]:
    return [sys.executable, "-m", "olai.stack.supervisor", str(folder.path), json.dumps(command)]


def supervise(folder: StateFolder, command: list[str], alive: FileLock) -> None:
    standby = subprocess.Popen([*command_line(folder, command), "standby"], stdin=subprocess.PIPE)
    startup_lock, service = folder.startup_lock, None
    try:
        while not _is_unused(folder, startup_lock):
            if service is None:
                stop_processes(folder)
                folder.failure_file.unlink(missing_ok=True)
                service = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, env={**os.environ, MARK: str(folder.path)}
                )
            time.sleep(POLL_SECONDS)
            if service.poll() is not None:
                service = None
                with suppress(OSError):  # a full disk may be why it ended
                    folder.failure_file.touch()
                time.sleep(RESTART_SECONDS)
    finally:
        stop_processes(folder)
        standby.kill()
        standby.wait()
        alive.release()


def main(folder: StateFolder, command: list[str], is_standby: bool) -> None:
    alive = FileLock(folder.supervisor_lock)
    if is_standby:
        sys.stdin.read()
        with folder.startup_lock:
            alive.acquire(timeout=RESTART_SECONDS)  # or a command has started another supervisor meanwhile
            with suppress(OSError):
                folder.pid_file.write_text(str(os.getpid()))
    else:
        alive.acquire()
    supervise(folder, command, alive)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, Timeout):
        main(StateFolder(Path(sys.argv[1])), json.loads(sys.argv[2]), is_standby=len(sys.argv) > 3)
