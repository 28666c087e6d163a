import unicodedata
from dataclasses import replace

import pytest

from olai.evaluation.evaluate import SampleRow
from olai.evaluation.labels import Confusion
from olai.report.chart import ticks
from olai.report.findings import findings, part_trained
from olai.report.page import page, run_name, sample_rows, summary
from olai.report.variant import Point, ReportedVariant
from olai.schemas.outcome import Decision
from tests.report.toy_reports import Parsed, marked_up_lines, toy_run
from tests.toys import labelled_recipe


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy_run(tmp_path_factory.mktemp("run"), marked_up_lines())


@pytest.fixture(scope="module")
def parsed(run):
    return Parsed(page(*run))


def changed(entry, metrics=(), manifest=(), training=(), **fields):
    outcome = entry.outcome.model_copy(update={"metrics": {**entry.metrics, **dict(metrics)}})
    twin = replace(entry, outcome=outcome, **fields)
    record = entry.manifest.training.model_copy(update=dict(training))
    twin.__dict__["manifest"] = entry.manifest.model_copy(update={"training": record, **dict(manifest)})
    return twin


def test_the_headline_names_the_best_variant_and_its_margin(run, parsed):
    metrics = run[2][1].metrics
    own, counted = metrics["test_bits_per_byte"], metrics["baseline_bits_per_byte"]
    margin = f"{abs(1 - own / counted):.1%} {'better' if own < counted else 'worse'}"
    assert f"mixed leads with {own:.3f} bits per byte, {margin} than the n-gram baseline" in parsed.text("header")
    ranking = parsed.text("ranking")
    assert ranking.index("Version 2") < ranking.index("Version 1") < ranking.index(f"{counted:.3f}")


def test_a_run_is_named_for_the_variant_that_the_gate_judged(run):
    recipe, outcome, entries, _ = run
    tuned, mixed = (f"{entry.name} {entry.metrics['test_bits_per_byte']:.3f}" for entry in entries)
    assert run_name(recipe, outcome, entries) == mixed
    decision = Decision(model="toy", version=1, promoted=True, champion=1, reason="")
    assert run_name(recipe, outcome.model_copy(update={"decision": decision}), entries) == f"{tuned}, promoted"


def test_a_mixed_variant_says_so(parsed):
    assert "the LSTM of tuned, mixed with an n-gram and a cache" in parsed.text("ranking")
    assert "mixed is not a network alone" in parsed.text("why")


def test_markup_in_the_corpus_stays_text_and_nothing_is_fetched(run):
    recipe, outcome, entries, dataset = run
    markup = '"><img src=x.png>'
    decision = Decision(model="toy", version=2, promoted=False, champion=None, reason=markup)
    outcome = outcome.model_copy(update={"decision": decision, "failures": {"wide": markup}})
    shown = SampleRow(markup, 1, False, markup + "\0\udc80", markup, ((1, 4),))
    entries = [changed(entry, samples=[shown], tags={"gate": markup, "gate_reason": markup}) for entry in entries]
    parsed = Parsed(html := page(recipe, outcome, entries, dataset))
    assert not parsed.tags & {"img", "script", "link", "iframe", "a"}
    assert not parsed.attributes & {"src", "href"}
    assert "url(" not in html and b"\0" not in html.encode()
    assert "</div></style><script>" in parsed.text("surprise")
    assert all(markup in parsed.text(section) for section in ("header", "ranking", "samples"))
    assert "<" not in summary(recipe, outcome, entries, "#/report")


def test_no_tamil_sign_is_parted_from_its_letter(parsed):
    pieces = parsed.pieces["surprise"] + parsed.pieces["cells"]
    assert sum("TAMIL" in unicodedata.name(piece[0], "") for piece in pieces) > 5
    assert not [piece for piece in pieces if unicodedata.category(piece[0]).startswith("M")]


def test_real_text_and_raw_samples_stand_apart_from_served_ones(run):
    recipe, outcome, entries, dataset = run
    figures = {"real_distinct": 0.11, "samples_distinct": 0.22, "raw_distinct": 0.33}
    table = Parsed(page(recipe, outcome, [changed(entries[0], figures)], dataset)).text("traits")
    table = table[table.index("Real held-out text") :]
    places = [table.index(part) for part in ("11%", "As served", "22%", "Raw", "33%")]
    assert places == sorted(places)


@pytest.mark.parametrize(("coverage", "words"), [(1, None), (0.999, "99%"), (0.29, "29%"), (0.001, "under 1%")])
def test_training_on_part_of_the_text_is_said(run, coverage, words):
    recipe, outcome, entries, dataset = run
    entry = changed(entries[0], training={"coverage": coverage})
    assert part_trained(entry.manifest) == words
    for text in (page(recipe, outcome, [entry], dataset), summary(recipe, outcome, [entry], "")):
        assert f"saw {words} of the text" in text if words else "saw " not in text


def test_it_is_said_when_test_text_disagrees_with_validation(run):
    first, second = (changed(entry, {"test_bits_per_byte": bits}) for entry, bits in zip(run[2], (2.2, 2), strict=True))
    assert "on test text it is 10.0% worse than mixed" in findings([first, second], "bits_per_byte")[0]


def test_curves_tell_too_little_training_from_too_much(run):
    curve = [Point(step, step, 3 - step / 100) for step in (50, 80, 100)]
    short, long = (changed(run[2][0], curve=curve, training={"steps": 100, "best_step": best}) for best in (100, 50))
    assert "Still improving" in " ".join(findings([short], "bits_per_byte"))
    assert "at step 50 of 100" in (said := " ".join(findings([long], "bits_per_byte")))
    assert "Still improving" not in said


def test_next_letter_is_ranked_and_drawn_by_accuracy(tmp_path):
    variant = {"tokenizer": {"kind": "letters"}, "network": {"units": 8}}
    recipe, outcome, entries, dataset = toy_run(tmp_path, objective="accuracy", variants={"a": variant, "b": variant})
    figures = {"validation_accuracy": 0.9, "test_accuracy": 0.8, "baseline_accuracy": 0.75}
    entries[1] = changed(entries[1], figures | {"validation_bits_per_byte": 99})
    parsed = Parsed(page(recipe, outcome, entries, dataset))
    assert "b leads with 80.0% accuracy, 5.0 points more accurate than the prefix-table" in parsed.text("header")
    assert "Validation accuracy against time" in parsed.text("curves")
    assert "90%" in parsed.text("curves")


def test_a_very_large_network_is_not_even_opened(run, monkeypatch):
    recipe, outcome, entries, dataset = run
    monkeypatch.delattr(ReportedVariant, "bundle")
    parsed = Parsed(page(recipe, outcome, [changed(entries[0], manifest={"parameters": 10**8})], dataset))
    assert all("too large to run for a report" in parsed.text(section) for section in ("surprise", "cells"))


def test_sample_rows_step_through_prompts_and_temperatures():
    table = [
        SampleRow(prompt, heat, raw, "", None) for prompt in "ab" for heat in (0.2, 0.5, 1) for raw in (False, True)
    ]
    rows = sample_rows(table)
    assert [(row[0].prompt, row[0].temperature) for row in rows] == [("a", 0.2), ("b", 0.5), ("a", 1), ("b", 0.2)]
    assert all([shown.raw for shown in row] == [False, True] for row in rows)


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0.83, 1.77), (2, 2), (0, 86_400), (0.701, 0.702)])
def test_an_axis_spans_its_values(low, high):
    found = ticks(low, high)
    assert found[0] <= low <= high <= found[-1]
    assert 2 <= len(set(found)) == len(found) <= 8


def test_a_labelled_variant_shows_its_accuracy_and_its_confusions(tmp_path):
    recipe, outcome, (entry,), dataset = toy_run(tmp_path, recipe=labelled_recipe(tmp_path))
    assert entry.metrics["test_label_accuracy"] > 0.9 > entry.metrics["baseline_label_accuracy"] >= 0.5
    confusions = [Confusion("one", "one", 5), Confusion("<i>two", "<i>two", 3), Confusion("<i>two", "one", 1)]
    shown = Parsed(page(recipe, outcome, [replace(entry, confusions=confusions)], dataset)).text("labels")
    assert "of 9 test texts" in shown and shown.endswith("<i>two 4 75% one (1) one 5 100%")


def test_the_check_that_decides_leads_the_report(tmp_path):
    (tmp_path / "own.py").write_text("def odd(text): return '  ' in text")
    run = toy_run(tmp_path, checks={"odd": f"{tmp_path}/own.py:odd"}, objective="odd")
    parsed, value = Parsed(page(*run)), f"{run[2][0].metrics['samples_odd']:.3g}"
    assert f"tuned leads with {value} on the check odd" in parsed.text("header")
    assert "The check odd decides" in parsed.text("why") and value in parsed.text("traits")
