"""What a version writes: figures of its samples beside those of real text, and a table of samples to read."""

import random
from dataclasses import dataclass, replace
from itertools import chain, islice, product

from olai.corpus.dataset import Dataset
from olai.evaluation.bundling import training_documents
from olai.evaluation.overlap import Overlap, overlaps
from olai.evaluation.scores import held_out
from olai.evaluation.traits import figures, novelty
from olai.inference.bundle import Bundle
from olai.inference.job import Job
from olai.schemas.errors import BadRequest

SAMPLES = 64
WINDOWED_SAMPLES = 16  # such a network reads its whole window again for each token
SEED = 0
_CHANCE = 0.1  # a run is marked as copied if real text shares runs so long with the training text less often than this
_MARKED_WORDS = range(3, 33)


@dataclass(frozen=True)
class Shown:
    """A row of the table of samples."""

    prompt: str
    temperature: float
    raw: bool
    text: str
    """The prompt included."""
    problem: str | None
    """What the sampler reported, or for a raw sample the first rule of the form that it breaks."""
    copied: tuple[tuple[int, int], ...] = ()
    """The start and end in `text` of each long run that is also in the training text."""


@dataclass(frozen=True)
class Assessment:
    metrics: dict[str, float]
    """Named `samples_…` for default samples, `raw_…` for those with `--raw`, and `real_…` for held-out text."""
    table: list[Shown]
    """The recipe's prompts at its temperatures; with a form, raw too."""
    marked_words: int
    """The fewest words and marks in a span that `Shown.copied` lists."""


def assess(bundle: Bundle, dataset: Dataset) -> Assessment:
    """The same bundle and dataset always give the same assessment."""
    count = WINDOWED_SAMPLES if bundle.manifest.settings.network.window else SAMPLES
    default, raw = _job(bundle, "", raw=False, n=count), _job(bundle, "", raw=True, n=count)
    table = _table(bundle, along_with=[default, raw])
    groups = {"samples": _texts(bundle, default, ""), "raw": _texts(bundle, raw, "")}
    groups["real"] = _real_texts(bundle, dataset, count, characters=sum(map(len, groups["raw"])) // count)
    training = (document.text for document in training_documents(dataset, bundle.manifest.settings.training))
    found = iter(overlaps([*chain.from_iterable(groups.values()), *(row.text for row in table)], training))
    compared = {group: list(islice(found, len(texts))) for group, texts in groups.items()}
    metrics = {
        f"{group}_{name}": value
        for group, texts in compared.items()
        for name, value in figures(texts, bundle.memory, bundle.form).items()
    }
    metrics["samples_problems"] = sum(sample.problem is not None for sample in default.samples) / count
    marked = _marked_words(compared["real"])
    table = [replace(row, copied=tuple(own.copied(marked))) for row, own in zip(table, found, strict=True)]
    return Assessment(metrics, table, marked)


def _table(bundle: Bundle, along_with: list[Job]) -> list[Shown]:
    sampling, form = bundle.manifest.recipe.sampling, bundle.form
    cells = list(product(sampling.prompts, sampling.temperatures, (False, True) if form else (False,)))
    jobs: dict[int, Job] = {}
    rows: dict[int, Shown] = {}
    for at, (prompt, temperature, raw) in enumerate(cells):
        try:
            jobs[at] = _job(bundle, prompt, raw, temperature=temperature, seed=SEED + 1 + at)
        except BadRequest as refusal:
            rows[at] = Shown(*cells[at], prompt, str(refusal))
    bundle.batch().run(*along_with, *jobs.values())
    for at, job in jobs.items():
        (text,) = _texts(bundle, job, cells[at][0])
        rows[at] = Shown(*cells[at], text, job.samples[0].problem or (form.check(text) if form else None))
    return [rows[at] for at in sorted(rows)]


def _job(bundle: Bundle, prompt: str, raw: bool, seed: int = SEED, **options: float) -> Job:
    """A raw sample starts and stops where one in form would, so that only the mask tells them apart."""
    if raw and (form := bundle.form):
        return bundle.job(form.context(prompt), raw=True, seed=seed, stop=form.closing or None, **options)
    return bundle.job(prompt, raw=raw, seed=seed, **options)


def _texts(bundle: Bundle, job: Job, prompt: str) -> list[str]:
    if job.request.raw and (form := bundle.form):
        return [form.trim(prompt + s.completion + form.closing * (s.finish == "stop")) for s in job.samples]
    return [sample.text for sample in job.samples]


def _real_texts(bundle: Bundle, dataset: Dataset, count: int, characters: int) -> list[str]:
    """Held-out texts of the samples' kind: in the form, whole documents, or cuts of running text as long as they."""
    texts = [document.text for document in held_out(dataset, "test")]
    if bundle.form:
        texts = [example for text in texts for example in bundle.form.examples(text)]
    elif bundle.tokenizer.kind == "letters":
        texts = [word for text in texts for word in text.split()]
    elif bundle.manifest.running and characters:
        texts = [text[at : at + characters] for text in texts for at in range(0, len(text) or 1, characters)]
    return random.Random(SEED).sample(texts, min(count, len(texts)))


def _marked_words(real: list[Overlap]) -> int:
    unusual = (size for size in _MARKED_WORDS if (novel := novelty(real, size)) is None or novel > 1 - _CHANCE)
    return next(unusual, _MARKED_WORDS[-1])
