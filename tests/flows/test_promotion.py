import json
import shutil

import pytest
from prefect import flow
from prefect.client.schemas.filters import ArtifactFilter

import olai
from olai.registry import champions, runs
from olai.registry.versions import get_model, resolve
from olai.schemas.errors import BadBundle
from olai.schemas.outcome import VariantOutcome
from olai.tasks import promotion
from olai.tasks.artifacts import slug
from tests.stack_fixtures import register
from tests.toys import MANY_WORDS, WORDS, toy_bundle


@pytest.fixture
def model(project, home):
    """A model whose version 1, the champion, is poor; 2 is far better; and 3 is a copy of 2."""
    project.add_weak_champion(home)
    better = toy_bundle(home.path, olai.load_recipe(project.recipe), "mixed")
    return [register(better), register(better)][0].name


def after_a_run(project, *numbers, settings=()):
    """What the gate does at the end of a run that made these versions, best first."""
    figures = dict.fromkeys(("parameters", "train_seconds", "tokens_per_second", "coverage"), 1)
    variants = [
        VariantOutcome(
            name="mixed",
            version=number,
            run_id="",
            metrics={"validation_bits_per_byte": rank},
            skipped=False,
            **figures,
        )
        for rank, number in enumerate(numbers)
    ]
    recipe = olai.load_recipe(project.recipe, settings=settings)
    return flow(lambda: promotion.promote_best(recipe, variants), name="run")()


def test_only_a_better_version_is_promoted_and_each_verdict_is_recorded(model, prefect, webhook):
    decisions = [olai.promote(f"{model}/{number}") for number in (2, 3, 1, 2)]
    assert [(each.promoted, each.champion) for each in decisions] == [(True, 2), (False, 2), (False, 2), (False, 2)]
    assert [resolve(f"{model}/{number}").tags["gate"] for number in (1, 2, 3)] == ["refused", "passed", "refused"]
    tags = resolve(model).tags
    assert (tags["gate_reason"], json.loads(tags["gate_figures"])["gain"] > 0) == (decisions[0].reason, True)
    verdicts = ArtifactFilter.model_validate({"key": {"any_": [slug("gate", model)]}})
    assert len(prefect.read_artifacts(artifact_filter=verdicts)) == 4
    assert [(message["event"], message["version"]) for message in webhook.messages] == [("promoted", 2)]


def test_force_overrides_the_gate_on_the_record(model):
    olai.promote(f"{model}/2")
    assert olai.promote(f"{model}/1", force=True).champion == 1
    move = champions.read_history(model).moves[-1]
    assert (move.action, resolve(model).tags["gate"]) == ("forced", "forced")
    assert move.reason.startswith("Forced, against the gate")


def test_not_even_force_promotes_a_version_that_does_not_load(model, home):
    (weights,) = home.artifacts.glob(f"*/{resolve(f'{model}/2').run_id}/**/network.safetensors")
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(BadBundle):
        olai.promote(f"{model}/2", force=True)
    assert get_model(model).champion == 1


def test_without_its_dataset_a_version_is_refused(model, home):
    shutil.rmtree(home.datasets)
    decision = olai.promote(f"{model}/2")
    assert (decision.promoted, "is gone" in decision.reason) == (False, True)


def test_a_run_does_not_put_back_what_was_rolled_back_but_a_person_may(project, model):
    assert after_a_run(project, 2).promoted
    assert olai.rollback(model).champion == 1
    assert (after_a_run(project, 2), get_model(model).champion) == (None, 1)
    assert olai.promote(f"{model}/2").promoted


def test_under_manual_promotion_the_winner_waits_as_challenger(project, model):
    manual = ["gate.promotion=manual"]
    assert after_a_run(project, 2, settings=manual).challenger
    assert (get_model(model).aliases, after_a_run(project, 2, settings=manual)) == (
        {"champion": 1, "challenger": 2},
        None,
    )
    assert olai.promote(f"{model}@challenger").promoted
    assert get_model(model).aliases == {"champion": 2}


def test_a_candidate_that_is_overtaken_is_judged_again_against_the_new_champion(model, monkeypatch):
    def read_while_another_is_promoted(run_id, real=runs.read_metrics):
        if get_model(model).champion == 1:
            champions.move_champion(champions.synced_history(model), "promoted", 2, "Better than 1.")
        return real(run_id)

    monkeypatch.setattr(runs, "read_metrics", read_while_another_is_promoted)
    decision = olai.promote(f"{model}/3")
    assert (decision.promoted, decision.champion, resolve(f"{model}/3").tags["gate"]) == (False, 2, "refused")


def test_a_version_is_judged_again_only_under_other_limits_which_then_hold_for_people_too(project, model):
    strict, loose = (["gate.promotion=manual", f"gate.limits.parameters.max={most}"] for most in (10, 10**6))
    assert "above the recipe's limit of 10" in after_a_run(project, 2, settings=strict).reason
    assert after_a_run(project, 2, settings=strict) is None
    assert "above the recipe's limit of 10" in olai.promote(f"{model}/2").reason
    assert after_a_run(project, 2, settings=loose).challenger
    assert olai.promote(f"{model}@challenger").promoted


def test_if_the_best_variant_breaks_a_limit_the_next_has_its_turn(project, model):
    for number, copies in ((2, 0.2), (3, 0)):
        runs.log_metrics(resolve(f"{model}/{number}").run_id, {"samples_copies": copies})
    decision = after_a_run(project, 2, 3, settings=["gate.limits.samples_copies.max=0"])
    assert (decision.champion, resolve(f"{model}/2").tags["gate"]) == (3, "refused")


def test_the_anchor_is_the_last_version_that_a_person_chose_or_else_the_first(project, model):
    def anchor():
        return champions.read_history(model).anchor(project.versions()).number

    assert (after_a_run(project, 2).promoted, anchor()) == (True, 1)
    assert (olai.promote(f"{model}/3", force=True).promoted, anchor()) == (True, 3)
    assert (olai.rollback(model).champion, anchor()) == (2, 2)


def test_without_its_recipe_a_version_is_refused(model, home):
    next(home.artifacts.glob(f"*/{resolve(f'{model}/2').run_id}/artifacts/recipe.toml")).unlink()
    assert "limits are not known" in olai.promote(f"{model}/2").reason


def test_a_users_check_picks_the_winner_and_refuses_at_the_gate(project):
    usual = olai.run(project.recipe)
    (file := project.folder / "own.py").write_text(
        f"def invents(text): return sum(word not in {[*WORDS, *MANY_WORDS]} for word in text.split())"
    )
    checked = {"checks.invents": f"{file}:invents"}
    limited = olai.run(project.recipe, settings=checked | {"gate.limits.samples_invents.max": -1})
    assert (limited.decision.verdict, limited.champion) == ("refused", usual.champion)
    assert "Its samples_invents is" in limited.decision.reason
    picked = olai.run(project.recipe, settings=checked | {"objective": "invents"})
    assert [resolve(f"{project.name}/{each.champion}").variant for each in (usual, picked)] == ["mixed", "tuned"]
    assert "better by the check invents" in picked.decision.reason
    assert "real_invents" in runs.read_metrics(resolve(project.name).run_id)
    file.write_text("raise SystemExit('the registry ran a check')")
    loser = next(each.version for each in picked.variants if each.name == "mixed")
    assert "worse by the check invents" in olai.promote(f"{project.name}/{loser}").reason
