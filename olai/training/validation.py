"""Scoring and sampling a network as it trains, by the NumPy code that will serve it."""

from dataclasses import dataclass

from olai.corpus.dataset import Dataset
from olai.evaluation import scores
from olai.inference.blas import one_thread
from olai.inference.job import Author, Job
from olai.inference.memory import Memory
from olai.inference.network import Carried, Windowed, network_of
from olai.inference.sampler import Batch
from olai.inference.scorer import Scorer
from olai.inference.stream import Weights
from olai.schemas.recipe import Recipe
from olai.schemas.sampling import Request
from olai.training.lesson import Lesson

_CHARACTERS = 30_000  # of the validation split, for picking checkpoints
_SAMPLE_TOKENS = 120


@dataclass(frozen=True)
class Validation:
    loss: float
    metrics: dict[str, float]
    samples: tuple[str, ...]


class Validator:
    def __init__(self, recipe: Recipe, lesson: Lesson, dataset: Dataset) -> None:
        self._recipe, self._lesson = recipe, lesson
        self._ends = not dataset.manifest.running
        # A window is read anew for each prediction, so less text takes as long.
        characters = _CHARACTERS * 10 // max(lesson.variant.network.window or 0, 10)
        self._texts = [document.text for document in dataset.sample("validation", characters)]

    def __call__(self, weights: Weights) -> Validation:
        network = network_of(weights, self._lesson.variant.network)
        scorer = Scorer(self._lesson.tokenizer, network, self._ends)
        metrics = scores.measure(scorer, self._texts, self._recipe.objective, "validation")
        return Validation(scores.loss(metrics, self._recipe.objective), metrics, (self._sample(network),))

    def _sample(self, network: Carried | Windowed) -> str:
        """The same prompt and seed each time, so that only the learning shows."""
        sampling = self._recipe.sampling
        author = Author(self._lesson.tokenizer, network, Memory.of([]), None, sampling, self._ends)
        request = Request(prompt=next(iter(sampling.prompts), ""), length=_SAMPLE_TOKENS, seed=0, raw=True)
        with one_thread():
            return Batch(author).run(Job(author, request, label=0))[0].text
