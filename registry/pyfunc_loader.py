"""What MLflow calls to load a version. This file is copied into each version, beside the inference code."""

from pathlib import Path
from typing import Any

import numpy
import pandas
from mlflow.exceptions import MlflowException

from olai.inference.bundle import Bundle
from olai.inference.texts import checked
from olai.schemas.errors import BadRequest, OlaiError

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
    "pattern": ("string", None),
    "grammar": ("string", None),
    "unique": ("boolean", None),
    "task": ("string", "generate"),
}


class PyfuncModel:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def get_raw_model(self) -> Bundle:
        return self.bundle

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pandas.DataFrame:
        """Rows are in the order of the input's: `n` for each prompt, or one for each text."""
        options = dict(params or {})
        tasks = {"generate": self._generate, "score": self._score, "classify": self._classify}
        try:
            if (task := options.pop("task", "generate")) not in tasks:
                raise BadRequest(f"There is no task {task!r:.60}. Choose from: {', '.join(tasks)}.")
            return tasks[task](*_columns(model_input, options.pop("label", None)), options)
        except OlaiError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _generate(self, prompts: list[str], labels: list[str | None], options: dict[str, Any]) -> pandas.DataFrame:
        """`text` starts with the prompt; `problem` is empty if it is valid."""
        jobs = [self.bundle.job(prompt, label=label, **options) for prompt, label in zip(prompts, labels, strict=True)]
        rows = [(sample.text, sample.problem or "") for sample in self.bundle.batch().run(*jobs)]
        return pandas.DataFrame(rows, columns=OUTPUTS)

    def _score(self, texts: list[str], labels: list[str | None], _: dict[str, Any]) -> pandas.DataFrame:
        scores = self.bundle.score_each(texts, labels)
        return pandas.DataFrame([{"text": text, **score.row()} for text, score in zip(texts, scores, strict=True)])

    def _classify(self, texts: list[str], _: list[str | None], __: dict[str, Any]) -> pandas.DataFrame:
        found = self.bundle.classify(checked(texts))
        return pandas.DataFrame([{"text": text, **own.row()} for text, own in zip(texts, found, strict=True)])


def _columns(given: Any, label: str | None) -> tuple[list[str], list[str | None]]:
    """The texts, and the label of each: its row's, or else the one for all."""
    if isinstance(given, dict):
        columns = {name: numpy.ravel(numpy.array(values, object)) for name, values in given.items()}
        given = {name: own[0] if len(own) == 1 else own for name, own in columns.items()}
        given = given if any(len(own) != 1 for own in columns.values()) else [given]
    try:
        frame = pandas.DataFrame([given] if numpy.isscalar(given) else given)
    except ValueError as error:
        raise BadRequest(f"The input is no table ({error}). Give a list of strings, or a frame.") from None
    names = [name for name in ("prompt", "text", *frame) if name in frame and name != "label"]
    if len(frame) and not names:
        raise BadRequest("The input has no texts. Give it a column named prompt or text.")
    texts = list(frame[names[0]]) if names else []
    checked(texts)
    own_labels = frame["label"].convert_dtypes() if "label" in frame else [None] * len(texts)
    return texts, [label if pandas.isna(own) or own == "" else str(own) for own in own_labels]


def _load_pyfunc(data_path: str) -> PyfuncModel:
    return PyfuncModel(Bundle.open(Path(data_path)))
