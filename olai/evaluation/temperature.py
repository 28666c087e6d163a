"""Choosing a version's default temperature. Too warm, it invents words; too cold, it repeats itself."""

from collections.abc import Iterable
from itertools import pairwise

from olai.corpus.dataset import Dataset
from olai.forms import BASE_WORDS
from olai.inference.bundle import Bundle
from olai.text.normalization import WORD
from olai.text.tokenizer import BY_LETTER

TEMPERATURES = (0.9, 0.8, 0.7, 0.6)  # of equals, the first is taken
_SAMPLES = 24
_LETTERS, _LONGER_TOKENS = 160, 80  # in each
_KNOWN_CHARACTERS = 500_000  # of the training text, whose words count as known
_REAL_CHARACTERS = 30_000
# Added to both shares of a ratio. Readers mind one invented word in a hundred, and not one repeated pair.
_UNKNOWN_FLOOR, _REPEATED_FLOOR = 0.002, 0.1


def choose_temperature(bundle: Bundle, dataset: Dataset) -> float:
    """The one at which unknown words and repeated pairs of words least exceed their shares in validation text."""
    length = min(
        _LETTERS if bundle.tokenizer.kind in BY_LETTER else _LONGER_TOKENS, bundle.manifest.recipe.sampling.length
    )
    jobs = [bundle.job(n=_SAMPLES, length=length, temperature=each, seed=0, raw=True) for each in TEMPERATURES]
    bundle.batch().run(*jobs)
    training = dataset.training_documents(bundle.manifest.settings.training.characters, _KNOWN_CHARACTERS)
    known = {*_words(document.text for document in training), *bundle.lexicon.get(BASE_WORDS, ())}
    real = _words(document.text for document in dataset.sample("validation", _REAL_CHARACTERS))

    def excess(words: list[str]) -> float:
        both = min(len(words), len(real))  # the more text, the more of it is repeated
        unknown = (_UNKNOWN_FLOOR + _unknown_share(words, known)) / (_UNKNOWN_FLOOR + _unknown_share(real, known))
        repeated = (_REPEATED_FLOOR + _repeated_share(words[:both])) / (_REPEATED_FLOOR + _repeated_share(real[:both]))
        return max(unknown, 1) * max(repeated, 1)

    # A sample that was cut at its length ends in a part of a word.
    written = (
        [w for s in job.samples for w in _words([s.text])[: -1 if s.finish == "length" else None]] for job in jobs
    )
    return min(zip(TEMPERATURES, map(excess, written), strict=True), key=lambda pair: pair[1])[0]


def _words(texts: Iterable[str]) -> list[str]:
    return [word for text in texts for word in WORD.findall(text.lower()) if word[0].isalpha()]


def _unknown_share(words: list[str], known: set[str]) -> float:
    return sum(word not in known for word in words) / max(len(words), 1)


def _repeated_share(words: list[str]) -> float:
    return 1 - len(set(pairwise(words))) / (len(words) - 1) if words[1:] else 0
