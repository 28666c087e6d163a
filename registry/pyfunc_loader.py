"""What MLflow calls to load a version. This file is copied into each version, beside the inference code."""

from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException

from olai.inference.bundle import Bundle
from olai.schemas.errors import OlaiError

OUTPUTS = ("text", "problem")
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


class PyfuncModel:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def get_raw_model(self) -> Bundle:
        return self.bundle

    def predict(self, model_input: pandas.DataFrame, params: dict[str, Any] | None = None) -> pandas.DataFrame:
        """`n` rows for each prompt, in order. `text` starts with the prompt; `problem` is empty if it is valid."""
        prompts = model_input["prompt"] if "prompt" in model_input else model_input.iloc[:, 0]
        try:
            jobs = [self.bundle.job(prompt, **(params or {})) for prompt in prompts.explode()]
        except OlaiError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        rows = [(sample.text, sample.problem or "") for sample in self.bundle.batch().run(*jobs)]
        return pandas.DataFrame(rows, columns=OUTPUTS)


def _load_pyfunc(data_path: str) -> PyfuncModel:
    return PyfuncModel(Bundle.open(Path(data_path)))
