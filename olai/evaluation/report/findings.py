"""Sentences that say what a variant is, and why it stands where it does. All come from recorded figures."""

from collections.abc import Iterator, Mapping, Sequence

from olai.evaluation.report.entry import Entry
from olai.evaluation.report.measures import OBJECTIVES, advantage, in_words
from olai.schemas.bundle import BundleManifest, part_in_words
from olai.schemas.recipe import Objective

_TOKENS = {"java": "Java tokens", "bpe": "BPE pieces"}
_STILL_LEARNING = 0.01  # the relative gain over the last fifth of training from which more time is worth a try
_LEVEL = 0.0005  # a lead that rounds to nothing
_EARLY = 0.7  # share of the steps


def architecture(manifest: BundleManifest) -> str:
    network, kind, mix = manifest.settings.network, manifest.settings.tokenizer.kind, manifest.settings.mix
    if mix:
        return f"the LSTM of {mix.of}, mixed with an n-gram{' and a cache of the document' * mix.cache}"
    size = f"{network.layers} × {network.units}" if network.layers > 1 else f"{network.units}"
    window = f", window of {network.window}" if network.window else ""
    return f"{size}-unit LSTM over {_TOKENS.get(kind, kind)}, {network.structure}{window}"


def part_trained(manifest: BundleManifest) -> str | None:
    return part_in_words(manifest.training.coverage)


def against_baseline(metrics: Mapping[str, float], objective: Objective) -> str | None:
    if (baseline := metrics.get(f"baseline_{objective}")) is None:
        return None
    return f"{in_words(advantage(metrics, baseline, objective), objective)} than the {baseline_name(objective)}"


def baseline_name(objective: Objective) -> str:
    return "prefix-table baseline" if objective == "accuracy" else "n-gram baseline"


def findings(ranked: Sequence[Entry], objective: Objective) -> list[str]:
    """`ranked` has the best by validation first."""
    return [*_margins(ranked, objective), *_mixes(ranked), *_training(ranked, objective), *_copying(ranked)]


def _margins(ranked: Sequence[Entry], objective: Objective) -> Iterator[str]:
    best, key = ranked[0], f"test_{objective}"
    if len(ranked) > 1:
        closest = min(ranked[1:], key=lambda entry: advantage(best.metrics, entry.metrics[key], objective))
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
        networks = [entry for entry in ranked if not entry.manifest.settings.mix]
        if networks and all(advantage(entry.metrics, baseline, objective) < 0 for entry in networks):
            yield f"No network on its own beats the {baseline_name(objective)}, which only counts."


def _mixes(ranked: Sequence[Entry]) -> Iterator[str]:
    by_name = {entry.name: entry for entry in ranked}
    for entry in ranked:
        if (mix := entry.manifest.settings.mix) and mix.of in by_name:
            lead = advantage(entry.metrics, by_name[mix.of].metrics["test_bits_per_byte"], "bits_per_byte")
            yield (
                f"{entry.name} is not an LSTM alone: with the n-gram{' and cache' * mix.cache} it is "
                f"{in_words(lead, 'bits_per_byte')} than {mix.of}, whose network it uses."
            )


def _training(ranked: Sequence[Entry], objective: Objective) -> Iterator[str]:
    if parts := [f"{entry.name} {part}" for entry in ranked if (part := part_trained(entry.manifest))]:
        yield f"Trained on only part of the training text: {', '.join(parts)}."
    if learning := [entry.name for entry in ranked if _still_learning(entry)]:
        yield f"Still improving when training ended: {', '.join(learning)}. A larger budget may help."
    for entry in ranked:
        record = entry.manifest.training
        if entry.curve and record.best_step < _EARLY * record.steps:
            yield (
                f"{entry.name} had its best validation {OBJECTIVES[objective].title} at step {record.best_step:,} "
                f"of {record.steps:,}, and that checkpoint was kept."
            )


def _still_learning(entry: Entry) -> bool:
    record = entry.manifest.training
    earlier = [point for point in entry.curve if point.step <= 0.8 * record.steps]
    if not earlier or record.best_step != record.steps:
        return False
    return abs(entry.curve[-1].value - earlier[-1].value) > _STILL_LEARNING * earlier[-1].value


def _copying(ranked: Sequence[Entry]) -> Iterator[str]:
    for entry in ranked:
        own, real = entry.metrics.get("raw_copies", 0), entry.metrics.get("real_copies", 0)
        if own > real + 0.05:
            yield f"{own:.0%} of the raw samples of {entry.name} copy training text, against {real:.0%} of real texts."
