import os
import subprocess
import sys

import pytest

from olai.cores import trainings_at_once, usable_cores
from olai.schemas.errors import OlaiError


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_only_the_cores_that_the_process_may_use_count(monkeypatch):
    monkeypatch.delenv("OLAI_CORES")
    pinned = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    script = f"{pinned}; from olai.cores import usable_cores; print(usable_cores())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


@pytest.mark.parametrize(("cores", "trainings"), [("1", 1), ("7", 1), ("16", 4)])
def test_trainings_share_the_cores(monkeypatch, cores, trainings):
    monkeypatch.setenv("OLAI_CORES", cores)
    assert trainings_at_once() == trainings


@pytest.mark.parametrize("cores", ["0", "-1", "all", "1.5"])
def test_a_wrong_number_of_cores_is_named(monkeypatch, cores):
    monkeypatch.setenv("OLAI_CORES", cores)
    with pytest.raises(OlaiError, match=f"OLAI_CORES is '{cores}'"):
        usable_cores()
