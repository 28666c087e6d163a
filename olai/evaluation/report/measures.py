"""The names and formats under which metrics are shown."""

from collections.abc import Mapping
from dataclasses import dataclass

from olai.schemas.recipe import Objective


@dataclass(frozen=True)
class Measure:
    key: str
    """The metric's name without its group, such as `test` or `raw`."""
    title: str
    meaning: str = ""
    format: str = ".0%"

    def of(self, metrics: Mapping[str, float], group: str) -> float | None:
        return metrics.get(f"{group}_{self.key}")

    def shown(self, metrics: Mapping[str, float], group: str) -> str:
        value = self.of(metrics, group)
        return "–" if value is None else format(value, self.format)


BITS = Measure("bits_per_byte", "bits per byte", "lower is better", ".3f")
ACCURACY = Measure("accuracy", "accuracy", "higher is better", ".1%")
OBJECTIVES: dict[Objective, Measure] = {"bits_per_byte": BITS, "accuracy": ACCURACY}

ACCURACIES = (
    ACCURACY,
    Measure("top3_accuracy", "top-3 accuracy", format=".1%"),
    Measure("unseen_accuracy", "accuracy on unseen words", format=".1%"),
)
SCORES = (
    *ACCURACIES,
    BITS,
    Measure("bits_per_char", "bits per character", format=".3f"),
    Measure("bits_per_byte_given_label", "bits per byte with label", format=".3f"),
)

TRAITS = (
    Measure("valid", "in form", "Scans as a venpa, or parses as a method"),
    Measure("shape", "4 + 3 feet", "Four feet, then three"),
    Measure("etukai", "etukai", "Rhyme on the second letter"),
    Measure("monai", "monai", "Alliteration"),
    Measure("real_words", "real words", "Words that the training text has too"),
    Measure("copies", "copies", "Texts that are a training document, or a passage of one"),
    Measure("longest_copy", "longest copied run", "In words and marks", ".0f"),
    Measure("novel_2grams", "new 2-grams", "Runs of 2 words and marks that the training text lacks"),
    Measure("novel_4grams", "new 4-grams", "Runs of 4 words and marks that the training text lacks"),
    Measure("novel_16grams", "new 16-grams", "Runs of 16 words and marks that the training text lacks"),
    Measure("distinct", "distinct", "Texts that differ from all the others"),
    Measure("median_words", "median length", "In words and marks", ".0f"),
)


def advantage(own: Mapping[str, float], rival: float, objective: Objective) -> float:
    """Over a rival's test figure: the share of its bits that is saved, or the accuracy that is added."""
    value = own[f"test_{objective}"]
    return value - rival if objective == "accuracy" else 1 - value / rival


def in_words(lead: float, objective: Objective) -> str:
    """An `advantage` as a comparative, to be followed by "than"."""
    if objective == "accuracy":
        return f"{abs(lead) * 100:.1f} points {'more' if lead >= 0 else 'less'} accurate"
    return f"{abs(lead):.1%} {'better' if lead >= 0 else 'worse'}"
