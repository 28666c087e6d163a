import pytest

import olai
from olai.flows.retraining import retrain
from olai.registry.connection import connect
from olai.schemas.errors import BadSource


def test_retraining_follows_the_data_and_guards_the_champion(project, webhook):
    def tick():
        return retrain(project.name, str(project.recipe))

    first = tick()
    assert [variant.parent for variant in first.variants] == [None, None]
    assert tick().skipped

    project.add_text()
    second = tick()
    assert second.variants[0].parent == f"{project.name}/1"
    assert 100 < second.drift["new_documents"] < 200
    assert (second.decision.version, len(project.versions())) in [(3, 4), (4, 4)]
    assert tick().skipped
    assert olai.run(project.recipe).skipped

    stricter = olai.run(project.recipe, settings={"gate.confidence": 0.999})
    assert (stricter.skipped, len(project.versions())) == (True, 4)

    with connect() as client:  # as `olai gc` does to those that lost
        client.delete_model_version(project.name, str(7 - second.decision.version))
    assert (tick().skipped, tick().decision) == (True, None)

    project.source.write_text("".join(project.source.read_text().splitlines(keepends=True)[:400]))
    with pytest.raises(BadSource, match="has shrunk"):
        tick()
    assert (olai.load(project.name).version, len(project.versions())) == (second.champion, 3)
    assert (webhook.messages[-1]["event"], "has shrunk" in webhook.messages[-1]["reason"]) == ("failed", True)
