import math
import multiprocessing
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.scores import held_out_scores
from olai.schemas.errors import BadRecipe, TrainingFailed
from olai.schemas.variant import Variant
from olai.training import budget, hyperparameters, loop
from olai.training.checkpoint import CHECKPOINT_FILE
from olai.training.engine import Engine
from olai.training.inputs import TrainingInputs
from olai.training.trainer import NETWORK_FOLDER, train
from tests.toys import MANY_WORDS, held_out, toy_bundle, toy_lines, toy_recipe


def recipe_with(folder, lines=None, network=(), **training):
    plan = {"steps": 60, "batch_size": 8, "unroll": 16, "validations": 6} | training
    variant = {"network": {"units": 24, "dropout": 0.1, **dict(network)}, "training": plan}
    return toy_recipe(folder, lines, variants={"tuned": variant})


def trained(recipe, folder, report=lambda progress: None, parent=None):
    return train(recipe, "tuned", ingest(recipe.corpus, folder.parent), folder, parent, report)


def same_weights(one, other):
    return all(np.array_equal(values, other.weights[name]) for name, values in one.weights.items())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder, heard = tmp_path_factory.mktemp("unbroken"), []
    return trained(recipe_with(folder), folder / "work", heard.append), heard


def test_training_learns_and_reports_curves_and_samples(unbroken):
    bundle, heard = unbroken
    validations = [progress for progress in heard if progress.validation]
    assert [progress.step for progress in validations] == [10, 20, 30, 40, 50, 60]
    assert all(progress.samples for progress in validations)
    curve = [progress.validation["validation_bits_per_byte"] for progress in validations]
    assert curve[-1] < 0.75 * curve[0]
    assert bundle.manifest.parameters == sum(values.size for values in bundle.weights.values())


def test_finished_work_is_not_trained_again(unbroken):
    bundle, heard = unbroken[0], []
    assert same_weights(trained(recipe_with(bundle.path.parents[1]), bundle.path.parent, heard.append), bundle)
    assert not heard
    assert not (bundle.path.parent / CHECKPOINT_FILE).exists()


def test_a_stopped_run_resumes_to_the_same_weights(unbroken, tmp_path):
    def stop(progress):
        if progress.step >= 30:
            raise KeyboardInterrupt

    recipe, heard = recipe_with(tmp_path), []
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, tmp_path / "work", stop)
    assert not (tmp_path / "work" / NETWORK_FOLDER).exists()
    assert same_weights(trained(recipe, tmp_path / "work", heard.append), unbroken[0])
    assert heard[0].step > 20


@pytest.mark.slow
def test_a_run_killed_at_random_moments_ends_with_the_same_weights(tmp_path):
    recipe, chance = recipe_with(tmp_path, steps=4000, validations=40), random.Random(0)
    checkpoint = tmp_path / "killed" / CHECKPOINT_FILE
    for _ in range(3):
        written = checkpoint.stat().st_mtime if checkpoint.exists() else 0
        arguments = recipe, "tuned", ingest(recipe.corpus, tmp_path), checkpoint.parent
        (process := multiprocessing.get_context("spawn").Process(target=train, args=arguments)).start()
        while process.is_alive() and (not checkpoint.exists() or checkpoint.stat().st_mtime == written):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.5))
        process.kill()
        process.join()
        assert process.exitcode == -9
    assert same_weights(trained(recipe, checkpoint.parent), trained(recipe, tmp_path / "unbroken"))


@pytest.mark.parametrize("slowdown", [1, 3, 0.5])
def test_a_time_budget_holds_when_the_pace_changes_and_is_recorded_as_steps_that_repeat_it(
    tmp_path, monkeypatch, slowdown
):
    now, rates, real = [0.0], [], Engine.step

    def step(engine, batch, number, cold, rate, dropout, decay):
        now[0] += slowdown if now[0] > 80 else 1
        rates.append(rate)
        return real(engine, batch, number, cold, rate, dropout, decay)

    def perf_counter():
        now[0] += 1e-3
        return now[0]

    monkeypatch.setattr(Engine, "step", step)
    for module in (budget, loop):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=perf_counter))
    recipe, heard = recipe_with(tmp_path, steps=None, seconds=200, network={"dropout": None}), []
    timed = trained(recipe, tmp_path / "timed", heard.append)
    assert now[0] == pytest.approx(200, rel=0.05) and timed.manifest.training.seconds == pytest.approx(now[0], abs=2)
    assert rates[-1] < 0.03 * max(rates) and rates[20:] == sorted(rates[20:], reverse=True)
    assert sum(bool(progress.validation) for progress in heard) == 6
    recorded = Variant.model_validate(timed.manifest.settings.model_dump())
    assert (recorded.training.seconds, recorded.training.steps) == (None, timed.manifest.training.steps)
    assert bool(recorded.training.replans) == (slowdown != 1)
    again = recipe.model_copy(update={"variants": {"tuned": recorded}})
    assert same_weights(trained(again, tmp_path / "again"), timed)


def test_a_pause_does_not_use_up_a_time_budget():
    pace = budget.Pace()
    assert [pace.add(seconds) for seconds in (0.01, 0.01, 0.5, 3600, 0.01)] == [0.01, 0.01, 0.5, 2, 0.01]
    assert pace.step_seconds == 0.01


def test_a_large_corpus_gets_pieces_and_one_layer_unless_its_parent_has_characters(tmp_path, monkeypatch):
    def chosen(parent=None, **network):
        recipe = toy_recipe(tmp_path, layout="running", variants={"tuned": {"network": {"layers": "auto", **network}}})
        found = TrainingInputs.prepare(recipe, "tuned", ingest(recipe.corpus, tmp_path), tmp_path, parent).variant
        return found.tokenizer.kind, found.network.layers, found.training.unroll

    parent = toy_bundle(tmp_path / "parent")
    assert chosen() == ("characters", 2, 64)
    monkeypatch.setattr(hyperparameters, "_MIN_BPE_CHARACTERS", 5000)
    assert chosen() == ("bpe", 1, 32)
    assert chosen(window=8)[0] == "characters"
    assert chosen(parent) == ("characters", 1, 64)


@pytest.mark.parametrize("cell", ["gru", "rnn"])
def test_other_cells_learn_and_warm_start(tmp_path, cell):
    recipe, heard = recipe_with(tmp_path, network={"cell": cell}), []
    parent = trained(recipe, tmp_path / "parent", heard.append)
    curve = [progress.validation["validation_bits_per_byte"] for progress in heard if progress.validation]
    assert curve[-1] < 0.75 * curve[0] and parent.smoke_test() is None
    child = trained(recipe, tmp_path / "child", parent=parent)
    assert child.score("juniper nettle oak").bits < 1.05 * parent.score("juniper nettle oak").bits


def test_the_batch_is_split_by_the_cores_and_a_resumed_run_keeps_its_split(tmp_path, monkeypatch):
    def stop(progress):
        raise KeyboardInterrupt

    recipe, bundles = recipe_with(tmp_path, network={"dropout": 0}, batch_size=16, steps=10, validations=2), []
    for cores in ("1", "64"):
        monkeypatch.setenv("OLAI_CORES", cores)
        bundles.append(trained(recipe, tmp_path / cores))
    assert [bundle.manifest.settings.training.threads for bundle in bundles] == [1, 2]
    assert bundles[0].score("juniper").bits == pytest.approx(bundles[1].score("juniper").bits, rel=0.01)
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, tmp_path / "moved", stop)
    monkeypatch.setenv("OLAI_CORES", "1")
    assert same_weights(trained(recipe, tmp_path / "moved"), bundles[1])


def test_the_best_checkpoint_is_kept_and_patience_stops_the_rest(tmp_path):
    plan = {"steps": 3000, "validations": 100, "patience": 3, "weight_decay": 0}
    recipe, heard = recipe_with(tmp_path, toy_lines(40), {"units": 64, "dropout": 0}, **plan), []
    bundle = trained(recipe, tmp_path / "work", heard.append)
    losses = {
        progress.step: progress.validation["validation_bits_per_byte"] for progress in heard if progress.validation
    }
    record = bundle.manifest.training
    assert record.best_step == min(losses, key=losses.get) == record.steps - 3 * 30
    metrics = held_out_scores(bundle, held_out(recipe, tmp_path))
    assert metrics["validation_bits_per_byte"] == pytest.approx(min(losses.values()))


def poison(monkeypatch, when):
    """Make the real step diverge, by giving it an infinite rate."""
    real = Engine.step

    def step(engine, batch, number, cold, rate, dropout, decay):
        return real(engine, batch, number, cold, math.inf if when(number, rate) else rate, dropout, decay)

    monkeypatch.setattr(Engine, "step", step)


def test_a_loss_that_is_not_finite_goes_back_with_a_lower_rate(tmp_path, monkeypatch):
    poison(monkeypatch, lambda number, rate: number == 15 and rate > 0.03)
    heard = []
    bundle = trained(recipe_with(tmp_path, learning_rate=0.04), tmp_path / "work", heard.append)
    assert all(np.isfinite(values).all() for values in bundle.weights.values())
    assert max(progress.metrics["learning_rate"] for progress in heard if progress.step >= 20) < 0.02


def test_a_loss_that_stays_infinite_fails_clearly_with_no_bundle(tmp_path, monkeypatch):
    poison(monkeypatch, lambda number, rate: number == 15)
    with pytest.raises(TrainingFailed, match=r"training\.learning_rate"):
        trained(recipe_with(tmp_path), tmp_path / "work")
    assert not (tmp_path / "work" / NETWORK_FOLDER).exists()


def test_a_warm_start_keeps_ids_grows_the_vocabulary_and_remembers_its_ancestors(unbroken, tmp_path):
    parent = unbroken[0]
    recipe = recipe_with(tmp_path, toy_lines(seed=1, words=["oak", "pine", "žito", "ďateľ"]), steps=5, validations=1)
    child = trained(recipe, tmp_path / "work", parent=parent)
    assert child.tokenizer.pieces[: len(parent.tokenizer)] == parent.tokenizer.pieces
    assert "ž" in child.tokenizer.pieces
    assert child.score("juniper nettle").bits < 0.5 * trained(recipe, tmp_path / "cold").score("juniper nettle").bits
    assert child.manifest.datasets[:-1] == parent.manifest.datasets
    assert all(child.fingerprints.has_document(line) for line in toy_lines() if parent.fingerprints.has_document(line))


def test_on_mostly_known_text_a_warm_start_adds_only_characters_and_its_dropout_falls_as_text_is_added(tmp_path):
    lines, bpe = toy_lines(), {"tokenizer": {"kind": "bpe"}}
    parent = toy_bundle(
        tmp_path, toy_recipe(tmp_path, lines, variants={"tuned": bpe | {"network": {"units": 16, "dropout": 0.4}}})
    )
    grown = {}
    for added in (len(lines) // 3, len(lines) * 3):
        recipe = toy_recipe(
            tmp_path, lines + toy_lines(added, 1, ["oak", "žito", "rožek", "oaks"]), variants={"tuned": bpe}
        )
        inputs = TrainingInputs.prepare(recipe, "tuned", ingest(recipe.corpus, tmp_path), tmp_path, parent)
        grown[added] = inputs.tokenizer.pieces[len(parent.tokenizer) :]
        assert inputs.start.dropout == pytest.approx(0.4 * len(lines) / (len(lines) + added), abs=0.05)
    few, many = grown.values()
    assert "ž" in few and {len(piece) for piece in few} == {1} and any("žito" in piece for piece in many)


def test_a_parent_is_checkpoint_zero_and_a_training_that_only_ruins_it_has_diverged(unbroken, tmp_path):
    parent = unbroken[0]
    child = trained(recipe_with(tmp_path, learning_rate=10), tmp_path / "work", parent=parent)
    assert same_weights(child, parent)
    assert (child.manifest.training.best_step, child.manifest.training.diverged) == (0, True)
    assert not parent.manifest.training.diverged


def test_validation_leaves_out_what_the_parent_trained_on(tmp_path):
    lines = toy_lines(words=MANY_WORDS)
    parent = toy_bundle(tmp_path / "old", recipe_with(tmp_path / "old", [f"{line} oak" for line in lines]))
    recipe, heard = recipe_with(tmp_path, lines, validations=1), []
    child, dataset = trained(recipe, tmp_path / "work", heard.append, parent), ingest(recipe.corpus, tmp_path)
    new = [
        document.text
        for document in dataset.documents("validation")
        if not parent.fingerprints.resembles(document.text)
    ]
    assert len(new) < dataset.manifest.splits["validation"].documents / 2
    assert heard[-1].validation["validation_bits_per_byte"] == pytest.approx(child.scorer.total(new).bits_per_byte)


def test_a_warm_start_from_another_shape_names_the_difference(unbroken, tmp_path):
    with pytest.raises(BadRecipe, match=r"network\.units is 32 here and 24 there"):
        trained(recipe_with(tmp_path, network={"units": 32}), tmp_path / "work", parent=unbroken[0])


def test_part_of_a_corpus_is_recorded_as_a_part(tmp_path):
    bundle = trained(recipe_with(tmp_path, characters=2000, validations=1), tmp_path / "work")
    assert bundle.manifest.training.coverage == pytest.approx(0.23, abs=0.05)


def test_a_label_steers_what_is_written(tmp_path):
    rows = [f"{line},{label}" for label in ("oak", "ivy") for line in toy_lines(words=[label, label * 2, label * 3])]
    (source := tmp_path / "poems.csv").write_text("\n".join(["verse,tree", *rows]))
    recipe = recipe_with(tmp_path, network={"structure": "one-to-many"}, steps=300, validations=1)
    corpus = {"kind": "poems", "sources": [str(source)], "text": "verse", "label": "tree"}
    bundle = trained(type(recipe).model_validate(recipe.model_dump() | {"corpus": corpus}), tmp_path / "work")
    for label in ("oak", "ivy"):
        assert {sample.text[:3] for sample in bundle.generate(n=8, label=label, temperature=0.3, seed=0)} == {label}


def test_a_step_that_cannot_fit_in_memory_is_refused_before_any_work(tmp_path):
    recipe = recipe_with(tmp_path, network={"units": 4096, "layers": 8}, batch_size=4096, unroll=1024)
    with pytest.raises(BadRecipe, match="GB of memory"):
        trained(recipe, tmp_path / "work")


def test_a_warm_start_on_known_text_takes_gentle_steps(unbroken, tmp_path):
    parent = unbroken[0]
    child = trained(recipe_with(tmp_path, steps=2, validations=1), tmp_path / "work", parent=parent)
    rates = [bundle.manifest.settings.training.learning_rate for bundle in (child, parent)]
    assert rates[0] == pytest.approx(rates[1] / 5)
