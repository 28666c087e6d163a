import json
import shutil
from pathlib import Path

import pytest

from olai.corpus.ingest import ingest
from olai.inference.bundle import Bundle
from olai.packaging import package
from olai.schemas.bundle import MANIFEST_FILE
from olai.schemas.errors import BadBundle, DamagedBundle
from olai.schemas.sampling import Sampling
from tests.serving.conftest import kural_recipe
from tests.toys import toy_bundle, toy_recipe


def edited(bundle, edit):
    manifest = json.loads((bundle.path / MANIFEST_FILE).read_bytes())
    edit(manifest)
    (bundle.path / MANIFEST_FILE).write_text(json.dumps(manifest))
    return Bundle.open(bundle.path)


def test_a_manifest_holds_only_its_part_of_the_recipe_and_no_path(tmp_path):
    text = (toy_bundle(tmp_path, variant="mixed").path / MANIFEST_FILE).read_text()
    assert json.loads(text)["recipe"].keys() == {"name", "objective", "sampling"}
    assert str(tmp_path) not in text


def test_a_bundle_with_settings_that_this_olai_lacks_still_opens(tmp_path):
    def add_keys(manifest):
        for table in (manifest, manifest["recipe"], manifest["recipe"]["sampling"], *manifest["settings"].values()):
            table["newer"] = 1
        manifest["settings"]["training"]["optimizer"] = "newer"

    bundle = toy_bundle(tmp_path, variant="mixed")
    assert edited(bundle, add_keys).generate(seed=0) == bundle.generate(seed=0)


@pytest.mark.parametrize("edit", [lambda m: m.update(format=99), lambda m: m["settings"]["network"].update(cell="os")])
def test_a_newer_format_or_cell_is_refused(tmp_path, edit):
    with pytest.raises(BadBundle, match="upgrade olai"):
        edited(toy_bundle(tmp_path), edit)


def test_a_form_can_be_added_to_a_network_and_taken_away(tmp_path):
    recipe = kural_recipe(tmp_path / "kural")
    plain, dataset = recipe.model_copy(update={"sampling": Sampling()}), ingest(recipe.corpus, tmp_path)
    direct, line = toy_bundle(tmp_path / "direct", recipe), next(dataset.documents("train")).text.split("\n")[0]
    formless = toy_bundle(tmp_path / "formless", plain)
    added = package(recipe, "tuned", dataset, formless, tmp_path / "added")
    assert (formless.fingerprints.has_passage(line), added.fingerprints.has_passage(line)) == (False, True)
    assert added.generate(n=3, seed=0) == direct.generate(n=3, seed=0)
    removed = package(plain, "tuned", dataset, added, tmp_path / "removed")
    assert added.lexicon and removed.lexicon == formless.lexicon and not removed.lexicon.keys() & added.lexicon.keys()


def test_a_warm_start_keeps_the_passages_of_its_parent(tmp_path):
    parent = toy_bundle(tmp_path / "old", kural_recipe(tmp_path / "kural"))
    line = next(ingest(parent.recipe.corpus, tmp_path).documents("train")).text.split("\n")[0]
    child = toy_bundle(tmp_path, toy_recipe(tmp_path, sampling={"form": "kural"}), "mixed", parent=parent)
    assert child.fingerprints.has_passage(line)


def test_a_damaged_bundle_that_a_try_has_left_is_made_again(tmp_path):
    first = toy_bundle(tmp_path, variant="mixed")
    (first.path / "ngram.safetensors").write_bytes(b"")
    assert toy_bundle(tmp_path, variant="mixed").score("oak elm") == first.score("oak elm")


def test_a_bundle_without_checksums_still_shows_overwritten_weights(tmp_path):
    old = shutil.copytree(Path(__file__).parent / "formats" / "1" / "mixed", tmp_path / "old")
    (old / "network.safetensors").write_bytes((old / "network.safetensors").read_bytes()[:-400] + b"\xff" * 400)
    with pytest.raises(DamagedBundle, match=r"network\.safetensors"):
        Bundle.open(old)
