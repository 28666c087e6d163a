"""A user's own checks: functions from a text to a truth value or a number, named in a recipe's `[checks]`.

Only the recipe of a run that is under way is ever given to this module. One that is read from the registry is not.
"""

import math
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import fmean, stdev
from types import ModuleType
from typing import Any

from olai.keys import digest
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import check_source

ERROR = "_error"  # ends the name of a mean's standard error

Check = Callable[[str], Any]


def load_checks(checks: Mapping[str, str]) -> dict[str, Check]:
    loaded = {}
    for name, location in checks.items():
        file, source, function = check_source(name, location)
        try:
            found = getattr(_module(file, source), function, None)
        except (Exception, SystemExit) as error:
            raise BadRecipe(f"checks.{name}: {file} cannot be imported: {_cause(error, file)}. Mend it.") from error
        if not callable(found):
            raise BadRecipe(f"checks.{name}: {file} has no function {function}. Name one that takes a text.")
        loaded[name] = found
    return loaded


def check_metrics(checks: Mapping[str, Check], texts: Sequence[str], with_errors: bool = False) -> dict[str, float]:
    """Each one's mean. A sample that was withheld has no text, and is left out."""
    metrics = {}
    for name, check in checks.items():
        if values := [_value(name, check, text) for text in texts if text]:
            metrics[name] = fmean(values)
            if with_errors:
                metrics[name + ERROR] = stdev(values) / math.sqrt(len(values)) if values[1:] else 0.0
    return metrics


def measured_checks(metrics: Mapping[str, float]) -> list[str]:
    """The names of the checks among a version's metrics."""
    errors = (key for key in metrics if key.startswith("samples_") and key.endswith(ERROR))
    return [name.removeprefix("samples_") for key in errors if (name := key.removesuffix(ERROR)) in metrics]


@lru_cache(maxsize=8)
def _module(file: Path, source: bytes) -> ModuleType:
    """Made from the bytes that the version's key has hashed. It can import the files beside it."""
    name = f"olai_check_{digest(str(file), source.hex())}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    return module


def _value(name: str, check: Check, text: str) -> float:
    try:
        result = check(text)
    except (Exception, SystemExit) as error:
        problem = f"The check {name} failed on {text!r:.80}: {_cause(error)}"
        raise BadRecipe(f"{problem}. Have it return False for a text that it cannot read.") from error
    try:
        if math.isfinite(result):
            return float(result)
    except (TypeError, ValueError):
        pass
    raise BadRecipe(f"The check {name} gave {result!r:.60} for {text!r:.80}. Have it return True, False or a number.")


def _cause(error: BaseException, file: Path | None = None) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    return f"{type(error).__name__}: {error!s:.200}" + (f" (line {lines[-1]})" if lines else "")
