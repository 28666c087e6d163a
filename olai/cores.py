"""How many cores this process may use, and how they are shared out."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from olai.schemas.errors import OlaiError

First = TypeVar("First")
Second = TypeVar("Second")

CORES_PER_TRAINING = 4  # what the default batch keeps busy


def usable_cores() -> int:
    """Within the process's affinity and its container's quota, unless `OLAI_CORES` says."""
    if not (given := os.environ.get("OLAI_CORES", "").strip()):
        from joblib import cpu_count

        return int(cpu_count())
    if not given.isdecimal() or not int(given):
        raise OlaiError(f"OLAI_CORES is {given!r}. Give a number of cores, such as 4, or unset it.")
    return int(given)


def trainings_at_once() -> int:
    return max(usable_cores() // CORES_PER_TRAINING, 1)


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """The second call runs in a thread, which saves time as far as it waits or works outside Python, as in NumPy."""
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(second)
        return first(), other.result()
