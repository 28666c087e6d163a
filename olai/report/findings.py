"""Metrics in words: their titles and formats, and sentences that say why each variant ranks where it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from olai.evaluation.checks import measured_checks
from olai.inference.cells import cell_class
from olai.report.variant import ReportedVariant
from olai.schemas.bundle import BundleManifest, part_in_words
from olai.schemas.kinds import Objective

_TOKENS = {"java": "Java tokens", "bpe": "BPE pieces"}
_STILL_LEARNING = 0.01  # the relative gain over the last fifth of training from which more time is worth a try
_LEVEL = 0.0005  # a lead that rounds to nothing
_EARLY = 0.7  # share of the steps


@dataclass(frozen=True)
class MetricFormat:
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


BITS = MetricFormat("bits_per_byte", "bits per byte", "lower is better", ".3f")
ACCURACY = MetricFormat("accuracy", "accuracy", "higher is better", ".1%")
OBJECTIVES: dict[Objective, MetricFormat] = {"bits_per_byte": BITS, "accuracy": ACCURACY}

ACCURACIES = (
    ACCURACY,
    MetricFormat("top3_accuracy", "top-3 accuracy", format=".1%"),
    MetricFormat("unseen_accuracy", "accuracy on unseen words", format=".1%"),
)
SCORES = (
    *ACCURACIES,
    BITS,
    MetricFormat("bits_per_char", "bits per character", format=".3f"),
    MetricFormat("bits_per_byte_given_label", "bits per byte with label", format=".3f"),
    MetricFormat("label_accuracy", "labels told rightly", format=".1%"),
)

SAMPLE_METRICS = (
    MetricFormat("valid", "in form", "Keeps the rules of the version's form"),
    MetricFormat("shape", "4 + 3 feet", "Four feet, then three"),
    MetricFormat("etukai", "etukai", "Rhyme on the second letter"),
    MetricFormat("monai", "monai", "Alliteration"),
    MetricFormat("real_words", "real words", "Words that the training text or the base has too"),
    MetricFormat("copies", "copies", "Texts that are a training document or a passage of one, withheld ones too"),
    MetricFormat("loops", "loops", "Texts that say something three times in a row"),
    MetricFormat("longest_copy", "longest copied run", "In words and marks", ".0f"),
    MetricFormat("novel_2grams", "new 2-grams", "Runs of 2 words and marks that the training text lacks"),
    MetricFormat("novel_4grams", "new 4-grams", "Runs of 4 words and marks that the training text lacks"),
    MetricFormat("novel_16grams", "new 16-grams", "Runs of 16 words and marks that the training text lacks"),
    MetricFormat("distinct", "distinct", "Texts that differ from all the others"),
    MetricFormat("median_words", "median length", "In words and marks", ".0f"),
)


def check_format(name: str) -> MetricFormat:
    return MetricFormat(name, name, "The mean of your check", ".3g")


def sample_formats(*metrics: Mapping[str, float]) -> list[MetricFormat]:
    """Those that any of the versions has: the user's checks, and then olai's own."""
    checks = dict.fromkeys(name for each in metrics for name in measured_checks(each))
    own = (known for known in SAMPLE_METRICS if any(known.of(each, "samples") is not None for each in metrics))
    return [*map(check_format, checks), *(known for known in own if known.key not in checks)]


def advantage(own: Mapping[str, float], rival: float, objective: Objective) -> float:
    """Over a rival's test figure: the share of its bits that is saved, or the accuracy that is added."""
    value = own[f"test_{objective}"]
    return value - rival if objective == "accuracy" else 1 - value / rival


def in_words(lead: float, objective: Objective) -> str:
    """An `advantage` as a comparative, to be followed by "than"."""
    if objective == "accuracy":
        return f"{abs(lead) * 100:.1f} points {'more' if lead >= 0 else 'less'} accurate"
    return f"{abs(lead):.1%} {'better' if lead >= 0 else 'worse'}"


def cell_title(manifest: BundleManifest) -> str:
    return cell_class(manifest.settings.network.cell).title


def architecture(manifest: BundleManifest) -> str:
    network, kind, mix = manifest.settings.network, manifest.settings.tokenizer.kind, manifest.settings.mix
    if mix:
        return (
            f"the {cell_title(manifest)} of {mix.of}, mixed with an n-gram{' and a cache of the document' * mix.cache}"
        )
    size = f"{network.layers} × {network.units}" if network.layers > 1 else f"{network.units}"
    window = f", window of {network.window}" if network.window else ""
    return f"{size}-unit {cell_title(manifest)} over {_TOKENS.get(kind, kind)}, {network.structure}{window}"


def part_trained(manifest: BundleManifest) -> str | None:
    return part_in_words(manifest.training.coverage)


def against_baseline(metrics: Mapping[str, float], objective: Objective) -> str | None:
    if (baseline := metrics.get(f"baseline_{objective}")) is None:
        return None
    return f"{in_words(advantage(metrics, baseline, objective), objective)} than the {baseline_name(objective)}"


def baseline_name(objective: Objective) -> str:
    return "prefix-table baseline" if objective == "accuracy" else "n-gram baseline"


def findings(ranked: Sequence[ReportedVariant], objective: Objective, check: str | None = None) -> list[str]:
    """`ranked` has the best first: by the check that decides, if one does, or else by validation."""
    return [*_margins(ranked, objective, check), *_mixes(ranked), *_training(ranked, objective), *_copying(ranked)]


def _margins(ranked: Sequence[ReportedVariant], objective: Objective, check: str | None) -> Iterator[str]:
    best, key = ranked[0], f"test_{objective}"
    if len(ranked) > 1 and check:
        own, next_best = (check_format(check).shown(each.metrics, "samples") for each in ranked[:2])
        yield f"The check {check} decides: samples of {best.name} get {own}, and those of {ranked[1].name} {next_best}."
    elif len(ranked) > 1:
        closest = min(ranked[1:], key=lambda variant: advantage(best.metrics, variant.metrics[key], objective))
        lead = advantage(best.metrics, closest.metrics[key], objective)
        if abs(lead) < _LEVEL:
            yield f"On test text, {best.name} and {closest.name} are level."
        elif lead > 0:
            yield f"On test text, {best.name} is {in_words(lead, objective)} than the next, {closest.name}."
        else:
            yield (
                f"Validation picked {best.name}, but on test text it is {in_words(lead, objective)} than "
                f"{closest.name}: the two splits disagree."
            )
    if (baseline := best.metrics.get(f"baseline_{objective}")) is not None:
        networks = [variant for variant in ranked if not variant.manifest.settings.mix]
        if networks and all(advantage(variant.metrics, baseline, objective) < 0 for variant in networks):
            yield f"No network on its own beats the {baseline_name(objective)}, which only counts."


def _mixes(ranked: Sequence[ReportedVariant]) -> Iterator[str]:
    by_name = {variant.name: variant for variant in ranked}
    for variant in ranked:
        if (mix := variant.manifest.settings.mix) and mix.of in by_name:
            lead = advantage(variant.metrics, by_name[mix.of].metrics["test_bits_per_byte"], "bits_per_byte")
            yield (
                f"{variant.name} is not a network alone: with the n-gram{' and cache' * mix.cache} it is "
                f"{in_words(lead, 'bits_per_byte')} than {mix.of}, whose network it uses."
            )


def _training(ranked: Sequence[ReportedVariant], objective: Objective) -> Iterator[str]:
    if parts := [f"{variant.name} {part}" for variant in ranked if (part := part_trained(variant.manifest))]:
        yield f"Trained on only part of the training text: {', '.join(parts)}."
    if learning := [variant.name for variant in ranked if _still_learning(variant)]:
        yield f"Still improving when training ended: {', '.join(learning)}. A larger budget may help."
    for variant in ranked:
        record = variant.manifest.training
        if variant.curve and record.best_step < _EARLY * record.steps:
            yield (
                f"{variant.name} had its best validation {OBJECTIVES[objective].title} at step {record.best_step:,} "
                f"of {record.steps:,}, and that checkpoint was kept."
            )


def _still_learning(variant: ReportedVariant) -> bool:
    record = variant.manifest.training
    earlier = [point for point in variant.curve if point.step <= 0.8 * record.steps]
    if not earlier or record.best_step != record.steps:
        return False
    return abs(variant.curve[-1].value - earlier[-1].value) > _STILL_LEARNING * earlier[-1].value


def _copying(ranked: Sequence[ReportedVariant]) -> Iterator[str]:
    for variant in ranked:
        own, real = variant.metrics.get("raw_copies", 0), variant.metrics.get("real_copies", 0)
        if own > real + 0.05:
            yield (
                f"{own:.0%} of the raw samples of {variant.name} copy training text, against {real:.0%} of real texts."
            )
