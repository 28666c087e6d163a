"""What MLflow calls to load a version. This file is copied into each version, beside the inference code."""

from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from olai.inference.bundle import Bundle
from olai.schemas.errors import OlaiError

# The type and default of each of `predict`'s params. None leaves the choice to the recipe.
PARAMETERS: dict[str, tuple[str, Any]] = {
    "n": ("long", 1),
    "length": ("long", None),
    "temperature": ("double", None),
    "top_k": ("long", None),
    "top_p": ("double", None),
    "seed": ("long", None),
    "label": ("string", None),
    "stop": ("string", []),
    "raw": ("boolean", False),
}


class Writer:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def get_raw_model(self) -> Bundle:
        return self.bundle

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[str]:
        """`n` texts for each prompt, in order, each starting with its prompt. The input is a frame of one column."""
        try:
            batches = [self.bundle.generate(prompt, **(params or {})) for prompt in model_input.iloc[:, 0]]
        except OlaiError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        samples = [sample for batch in batches for sample in batch]
        return [sample.text for sample in samples]


def _load_pyfunc(data_path: str) -> Writer:
    return Writer(Bundle.open(Path(data_path)))
