import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from mlflow import MlflowClient

from olai.registry import champions
from olai.registry.bundles import BUNDLE_FOLDER
from olai.registry.connection import connect
from olai.registry.registration import ensure_model
from olai.registry.runs import experiment_id
from olai.registry.versions import get_model
from olai.schemas.errors import OlaiError


@pytest.fixture
def client(home, bundle):
    """The model `toy`, with six versions of one bundle."""
    shutil.copytree(bundle.path, home.artifacts / BUNDLE_FOLDER)
    ensure_model("toy")
    with connect() as client:
        for _ in range(6):
            client.create_model_version("toy", home.artifacts.as_uri())
        return client


def promote(*numbers):
    for number in numbers:
        champions.move_champion(champions.synced_history("toy"), "promoted", number, "Better.")


def story(history):
    return [(move.action, move.version) for move in history.moves]


def test_rollbacks_walk_back_through_the_champions(client):
    promote(1, 2, 3)
    assert champions.roll_back("toy").version == 2
    promote(4)
    assert [champions.roll_back("toy").version for _ in range(2)] == [2, 1]
    with pytest.raises(OlaiError, match="no earlier champion"):
        champions.roll_back("toy")
    assert get_model("toy").champion == 1


def test_a_rollback_passes_over_a_deleted_version(client):
    promote(1, 2, 3)
    client.delete_model_version("toy", "2")
    assert champions.roll_back("toy").version == 1


def test_an_alias_moved_in_mlflow_counts_and_can_be_rolled_back(client):
    promote(1, 2)
    client.set_registered_model_alias("toy", "champion", "5")
    assert story(champions.read_history("toy"))[-1] == ("moved in MLflow", 5)
    assert champions.roll_back("toy").version == 2
    assert story(champions.read_history("toy"))[2:] == [("moved in MLflow", 5), ("rolled back", 2)]


def test_an_alias_moved_back_in_mlflow_is_not_taken_for_an_unfinished_promotion(client):
    promote(1, 2)
    client.set_registered_model_alias("toy", "champion", "1")
    assert champions.synced_history("toy").champion == get_model("toy").champion == 1


def test_a_verdict_against_a_champion_that_has_gone_moves_nothing(client):
    promote(1)
    stale = champions.synced_history("toy")
    client.set_registered_model_alias("toy", "champion", "2")
    with pytest.raises(champions.ChampionChanged):
        champions.move_champion(stale, "promoted", 3, "Better than 1.")
    assert get_model("toy").champion == 2


def test_of_promotions_at_once_exactly_one_wins(client):
    promote(1)
    together = Barrier(5)

    def compete(number):
        history = champions.synced_history("toy")
        together.wait()
        try:
            champions.move_champion(history, "promoted", number, "Better than 1.")
        except champions.ChampionChanged:
            return None
        return number

    with ThreadPoolExecutor(5) as pool:
        (winner,) = filter(None, pool.map(compete, range(2, 7)))
    assert story(champions.read_history("toy")) == [("promoted", 1), ("promoted", winner)]
    assert get_model("toy").champion == winner


@pytest.mark.parametrize(("last_call", "champion_meanwhile"), [("set_registered_model_alias", 1), ("log_metric", 2)])
def test_a_promotion_that_dies_halfway_is_finished_by_the_next_writer(client, last_call, champion_meanwhile):
    def die(*_, **__):
        raise KeyboardInterrupt

    promote(1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MlflowClient, last_call, die)
        promote(2)
    assert champions.read_history("toy").champion == get_model("toy").champion == champion_meanwhile
    assert story(champions.synced_history("toy")) == [("promoted", 1), ("promoted", 2)]
    assert get_model("toy").champion == 2


def test_the_history_survives_its_deletion_in_the_ui(client):
    promote(1, 2)
    client.delete_experiment(experiment_id("toy"))
    assert champions.roll_back("toy").version == 1
