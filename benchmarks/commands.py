"""Timing the real command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
# A child's peak starts at its parent's size, so a small process stands between the benchmark and the command.
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def olai(home: Path, *arguments: object) -> Measured:
    command = [
        sys.executable,
        "-S",
        "-c",
        _WITH_PEAK,
        str(Path(sys.executable).with_name("olai")),
        *map(str, arguments),
    ]
    started = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"OLAI_HOME": str(home)}, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SystemExit(done.stderr)
    return Measured(time.perf_counter() - started, int(done.stderr.split()[-1]) * _RSS_BYTES / 1e6, done.stdout)
