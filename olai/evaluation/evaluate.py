"""Evaluating a bundle: its held-out scores, and the metrics of its samples beside those of real text."""

import random
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, product
from statistics import fmean, median

from olai.cores import side_by_side
from olai.corpus.dataset import Dataset
from olai.evaluation.checks import Check, check_metrics
from olai.evaluation.held_out import HeldOut
from olai.evaluation.labels import Confusion, confusions, label_metrics
from olai.evaluation.overlap import Overlap, overlaps
from olai.evaluation.scores import held_out_scores
from olai.forms import BASE_WORDS, Form, WholeForm
from olai.inference.bundle import Bundle
from olai.inference.fingerprints import Fingerprints
from olai.inference.job import WITHHELD, SamplingJob
from olai.inference.stream import one_thread
from olai.schemas.errors import BadRequest

SAMPLES = 64
WINDOWED_SAMPLES = 16  # such a network reads its whole window again for each token
CHECKED_TIMES = 4  # a user's checks see so many times as many samples, since one may pick the winner
SEED = 0
# A run of words is marked as copied if real text shares runs so long with the training text less often than this.
_CHANCE_SHARE = 0.1
_MARKED_WORDS = range(3, 33)
NGRAM_WORDS = (2, 3, 4, 8, 16)
_RECITED_WORDS = 64  # in a row from one training document: a copy, whatever else the text holds
_LOOP = re.compile(r"(\S.{3,79}?)\1{3}|(?<!\S)([^\W\d_].{3,79}?)\2{2}")  # words three times in a row, or marks four
_RULER = re.compile(r"([^\w\s] )\1{1,119}(?!\1)")  # a line of one mark, which is layout and no loop


@dataclass(frozen=True)
class SampleRow:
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
class Evaluation:
    metrics: dict[str, float]
    """Held-out scores, and sample metrics: `samples_…` by default, `raw_…` with `--raw`, `real_…` of held-out text."""
    samples: list[SampleRow]
    """The recipe's prompts at its temperatures; with a form, raw too."""
    marked_words: int
    """The fewest words and marks in a span that `SampleRow.copied` lists."""
    confusions: Sequence[Confusion] = ()


def evaluate(
    bundle: Bundle, dataset: Dataset, others: Sequence[Fingerprints] = (), checks: Mapping[str, Check] | None = None
) -> Evaluation:
    """What `others` trained on is not scored either, so that versions compare. The same inputs give the same result."""
    held_out = HeldOut(dataset, (bundle.fingerprints, *others))
    with one_thread():
        samples, scores = side_by_side(lambda: _sample(bundle, held_out), lambda: held_out_scores(bundle, held_out))
    confused = confusions(bundle, held_out.sample("test")) if bundle.manifest.labels else []
    metrics = scores | label_metrics(confused) | samples.metrics
    if checks:
        metrics |= checked_samples(bundle, checks) | _checked_others(bundle, held_out, checks)
    return replace(samples, metrics=metrics, confusions=confused)


def checked_samples(bundle: Bundle, checks: Mapping[str, Check]) -> dict[str, float]:
    """Each check's mean on samples as they are served, and its standard error."""
    found = check_metrics(checks, _checked_texts(bundle, raw=False), with_errors=True)
    return {f"samples_{name}": value for name, value in found.items()}


def _checked_others(bundle: Bundle, held_out: HeldOut, checks: Mapping[str, Check]) -> dict[str, float]:
    raw = _checked_texts(bundle, raw=True)
    groups = {"raw": raw, "real": _real_texts(bundle, held_out, len(raw), sum(map(len, raw)) // len(raw))}
    return {
        f"{group}_{name}": value
        for group, texts in groups.items()
        for name, value in check_metrics(checks, texts).items()
    }


def _checked_texts(bundle: Bundle, raw: bool) -> list[str]:
    bundle.batch().run(job := _job(bundle, "", raw, n=CHECKED_TIMES * _count(bundle)))
    return _texts(bundle, job, "")


def _count(bundle: Bundle) -> int:
    return WINDOWED_SAMPLES if bundle.manifest.settings.network.window else SAMPLES


def _sample(bundle: Bundle, held_out: HeldOut) -> Evaluation:
    count = _count(bundle)
    default, raw = _job(bundle, "", raw=False, n=count), _job(bundle, "", raw=True, n=count)
    table = _table(bundle, along_with=[default, raw])
    groups = {"samples": _texts(bundle, default, ""), "raw": _texts(bundle, raw, "")}
    groups["real"] = _real_texts(bundle, held_out, count, characters=sum(map(len, groups["raw"])) // count)
    documents = held_out.dataset.training_documents(bundle.manifest.settings.training.characters)
    training = (document.text for document in documents)
    found = iter(overlaps([*chain.from_iterable(groups.values()), *(row.text for row in table)], training))
    compared = {group: list(islice(found, len(texts))) for group, texts in groups.items()}
    base_words = set(bundle.lexicon.get(BASE_WORDS, ()))
    metrics = {
        f"{group}_{name}": value
        for group, texts in compared.items()
        for name, value in sample_metrics(texts, bundle.fingerprints, bundle.form, base_words).items()
    }
    metrics["samples_copies"] += sum(sample.problem == WITHHELD for sample in default.samples) / count
    metrics["samples_problems"] = sum(sample.problem is not None for sample in default.samples) / count
    marked = _marked_words(compared["real"])
    table = [replace(row, copied=tuple(own.copied(marked))) for row, own in zip(table, found, strict=True)]
    return Evaluation(metrics, table, marked)


def _table(bundle: Bundle, along_with: list[SamplingJob]) -> list[SampleRow]:
    sampling, form = bundle.manifest.recipe.sampling, bundle.form
    cells = list(product(sampling.prompts, sampling.temperatures, (False, True) if form else (False,)))
    jobs: dict[int, SamplingJob] = {}
    rows: dict[int, SampleRow] = {}
    for at, (prompt, temperature, raw) in enumerate(cells):
        try:
            jobs[at] = _job(bundle, prompt, raw, temperature=temperature, seed=SEED + 1 + at)
        except BadRequest as error:
            rows[at] = SampleRow(*cells[at], prompt, str(error))
    bundle.batch().run(*along_with, *jobs.values())
    for at, job in jobs.items():
        (text,) = _texts(bundle, job, cells[at][0])
        fault = form.check(text) if isinstance(form, WholeForm) else None
        rows[at] = SampleRow(*cells[at], text, job.samples[0].problem or fault)
    return [rows[at] for at in sorted(rows)]


def _job(bundle: Bundle, prompt: str, raw: bool, seed: int = SEED, **options: float) -> SamplingJob:
    """A raw sample starts and stops where one in form would, so that only the mask tells them apart."""
    if raw and isinstance(form := bundle.form, WholeForm):
        return bundle.job(form.context(prompt), raw=True, seed=seed, stop=form.closing or None, **options)
    return bundle.job(prompt, raw=raw, unique=False, seed=seed, **options)


def _texts(bundle: Bundle, job: SamplingJob, prompt: str) -> list[str]:
    if job.request.raw and isinstance(form := bundle.form, WholeForm):
        return [form.trim(prompt + s.completion + form.closing * (s.finish == "stop")) for s in job.samples]
    return [sample.text for sample in job.samples]


def _real_texts(bundle: Bundle, held_out: HeldOut, count: int, characters: int) -> list[str]:
    """Held-out texts of the samples' kind: in the form, whole documents, or cuts of running text as long as they."""
    texts = held_out.texts("test")
    if isinstance(bundle.form, WholeForm):
        texts = [example for text in texts for example in bundle.form.examples(text)]
    elif bundle.tokenizer.kind == "letters":
        texts = [word for text in texts for word in text.split()]
    elif bundle.manifest.running and characters:
        texts = [text[at : at + characters] for text in texts for at in range(0, len(text) or 1, characters)]
    return random.Random(SEED).sample(texts, min(count, len(texts)))


def _marked_words(real: list[Overlap]) -> int:
    unusual = (size for size in _MARKED_WORDS if (novel := novelty(real, size)) is None or novel > 1 - _CHANCE_SHARE)
    return next(unusual, _MARKED_WORDS[-1])


def sample_metrics(
    texts: Sequence[Overlap], fingerprints: Fingerprints, form: Form | None, base_words: Container[str] = ()
) -> dict[str, float]:
    """A metric with nothing to count, such as novel 8-grams in single words, is left out."""
    if not texts:
        return {}
    longest = [max(text.runs, default=0) for text in texts]
    bigrams = [pair for text in texts for pair in pairwise(text.words)]
    found = {
        "real_words": share(
            run > 0 or word.lower() in base_words
            for t in texts
            for word, run in zip(t.words, t.runs, strict=True)
            if word[0].isalpha()
        ),
        "copies": share(_is_copy(text, fingerprints) for text in texts),
        "loops": share(_loops(text.words) for text in texts),
        "longest_copy": max(longest),
        "mean_longest_copy": fmean(longest),
        **{f"novel_{size}grams": novelty(texts, size) for size in NGRAM_WORDS},
        "distinct": len({tuple(text.words) for text in texts}) / len(texts),
        "distinct_bigrams": len(set(bigrams)) / len(bigrams) if bigrams else None,
        "median_words": median(len(text.words) for text in texts),
    }
    if form:
        described = [form.describe(text.text) for text in texts]
        found["valid"] = share(not description.faults for description in described)
        found |= {name: share(description.traits[name] for description in described) for name in described[0].traits}
    return {name: float(value) for name, value in found.items() if value is not None}


def _loops(words: list[str]) -> bool:
    return bool(_LOOP.search(_RULER.sub(r"\1", " ".join([*words, ""]))))


def _is_copy(text: Overlap, fingerprints: Fingerprints) -> bool:
    """An empty text is none. A sample that was withheld is empty, and is counted apart."""
    return bool(text.words) and (max(text.runs) >= _RECITED_WORDS or fingerprints.is_copy(text.text))


def novelty(texts: Sequence[Overlap], size: int) -> float | None:
    """The share of runs of `size` words that the training text lacks."""
    return share(run < size for text in texts for run in text.runs[: max(len(text.runs) - size + 1, 0)])


def share(facts: Iterable[bool]) -> float | None:
    return fmean(counted) if (counted := list(facts)) else None
