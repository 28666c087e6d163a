"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

NAMES = (
    "throughput",
    "sooner",
    "quality",
    "small",
    "privacy",
    "novel",
    "cells",
    "overhead",
    "references",
    "gate",
    "nights",
    "memory",
    "ingestion",
    "generation",
    "scoring",
    "patterns",
    "completion",
    "labels",
    "serving",
    "interfaces",
)


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(NAMES):
        raise SystemExit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)


if __name__ == "__main__":
    main()
