from datetime import UTC, datetime

import pytest

from olai.planning import ColdStart, Parent, ancestors, can_continue, last_cold_start, make_plan
from olai.recipes.loading import load_recipe
from olai.schemas.outcome import DatasetReference
from olai.schemas.versions import Version

DATASET = DatasetReference(name="first", characters=1000)


def planned(settings=(), versions=(), chosen=("tuned", "mixed"), dataset=DATASET, **options):
    return make_plan(load_recipe("text", settings=settings), dataset, chosen, versions, **options)


def version(number, **tags):
    return Version(name="text", number=number, run_id="", created=datetime.now(UTC), tags=tags)


def carried_out(plan, before=()):
    """The model's versions once the plan's jobs have been registered."""
    return [
        *before,
        *(
            version(number, variant=job.variant, work=job.work, network_key=job.network_key)
            for number, job in enumerate(plan.pending, len(before) + 1)
        ),
    ]


def work_left(plan):
    return {job.variant: "mix" if job.mix_of else "package" if job.trained else "train" for job in plan.pending}


@pytest.mark.parametrize(
    ("setting", "left"),
    [
        ("description=Another", {}),
        ("gate.limits.samples_copies.max=0", {}),
        ("sweep.trials=3", {}),
        ("training.batch_size=32", {}),
        ("variants.mixed.training.seconds=1", {}),
        ("variants.mixed.mix.cache=false", {"mixed": "mix"}),
        ("sampling.temperature=0.5", {"tuned": "package", "mixed": "mix"}),
        ("training.seconds=1", {"tuned": "train", "mixed": "mix"}),
        ("tokenizer.kind=bpe", {"tuned": "train", "mixed": "mix"}),
    ],
)
def test_an_edit_redoes_only_the_steps_that_it_changes(setting, left):
    plan = planned([setting], carried_out(planned()))
    assert work_left(plan) == left
    assert (plan.key == planned().key) == (not left)


def test_other_data_trains_again():
    other = DatasetReference(name="second", characters=1000)
    assert work_left(planned(versions=carried_out(planned()), dataset=other)) == {"tuned": "train", "mixed": "mix"}


def test_a_mix_brings_its_network_only_while_it_is_unfinished():
    first = planned(chosen=["mixed"])
    assert work_left(first) == {"tuned": "train", "mixed": "mix"}
    assert [job.variant for job in planned(versions=carried_out(first), chosen=["mixed"]).jobs] == ["mixed"]


def test_a_rerun_makes_the_chosen_variants_again_and_outdates_their_mixes():
    versions = carried_out(planned())
    (mix,) = planned(versions=versions, chosen=["mixed"], rerun=True).pending
    assert (mix.trained, mix.work != versions[1].tags["work"]) == (versions[0], True)
    again = planned(versions=versions, chosen=["tuned"], rerun=True)
    assert work_left(again) == {"tuned": "train"}
    (mix,) = planned(versions=carried_out(again, versions)).pending
    assert mix.trained.number == 3


def test_a_checkpoint_outlasts_a_sampling_edit_and_is_never_shared():
    def folder(*settings, parent=None):
        return planned(settings, parent_of=lambda variant: parent).jobs[0].folder

    assert folder("sampling.length=9") == folder()
    assert len({folder(), folder("name=other"), folder("training.seed=1"), folder(parent=Parent("text/1", "a"))}) == 4


def test_only_a_parent_that_the_recipe_names_makes_other_work():
    versions = carried_out(planned())
    assert not planned(versions=versions, parent_of=lambda variant: Parent("text/1", "a")).pending
    named = planned(versions=versions, parent_of=lambda variant: Parent("other/1", "a", key="a"))
    assert [job.parent for job in named.pending] == ["other/1", None]


def test_all_of_a_runs_variants_are_kept_from_what_any_parent_trained_on():
    plan = planned(parent_of=lambda variant: Parent("text/1", "a", budget_share=0.25))
    assert [job.lineage for job in plan.jobs] == [("text/1",)] * 2
    assert plan.jobs[0].settings.training.seconds == 15


def test_a_cold_start_that_lost_is_not_repeated_unless_its_data_was_suspect():
    parent, own = version(1, variant="tuned", dataset="a", cold_start="100 32"), ColdStart(1, 1)
    lost = version(2, variant="tuned", dataset="b", cold_start="200 64")
    held = version(3, variant="mixed", dataset="b", gate="held")
    assert last_cold_start(parent, own, [parent, lost], 210) == (200, 64)
    assert last_cold_start(parent, own, [parent, lost], 150) == (100, 32)
    assert last_cold_start(parent, own, [parent, lost, held], 210) == (100, 32)
    assert last_cold_start(held, own, [held], 210) == own


def test_ancestors_are_on_the_champions_dataset_and_those_up_to_it_come_first():
    made = [
        ("tuned", "a"),
        ("tuned", "b"),
        ("tuned", "b"),
        ("mixed", "b"),
        ("wide", "b"),
        ("tuned", "b"),
        ("tuned", "c"),
    ]
    versions = [version(number, variant=name, dataset=data) for number, (name, data) in enumerate(made, 1)]
    found = {name: [each.number for each in own] for name, own in ancestors(versions, champion=4).items()}
    assert found == {"tuned": [3, 2, 6], "mixed": [4], "wide": [5]}
    assert ancestors(versions, champion=None) == {}


@pytest.mark.parametrize(
    ("setting", "possible"),
    [
        ("training.seconds=1", True),
        ("sampling.length=9", True),
        ("corpus.sources=other.txt", True),
        ("corpus.passage_characters=3000", True),  # as 0.1.0 spelled out its default
        ("corpus.passage_characters=600", False),
        ("corpus.test_sources=test.txt", False),
        ("corpus.test=0.2", False),
        ("network.units=64", False),
        ("tokenizer.kind=bpe", False),
    ],
)
def test_retraining_continues_a_network_of_the_same_shape_and_splits(setting, possible):
    assert can_continue(load_recipe("text"), load_recipe("text", settings=[setting]), "tuned") == possible


def test_an_open_choice_goes_on_from_its_usual_value_but_not_the_other_way():
    spelled_out = load_recipe("text", settings=["tokenizer.kind=characters", "tokenizer.size=4000", "network.layers=2"])
    assert can_continue(spelled_out, load_recipe("text"), "tuned")
    assert not can_continue(load_recipe("text"), spelled_out, "tuned")  # it may have been given BPE
