"""Each numbered folder holds what one format version stored. They are never rewritten: a new format adds a folder."""

import json
from pathlib import Path
from typing import get_args

import pytest

import olai
from olai.corpus.dataset import Dataset
from olai.schemas.bundle import BundleManifest
from olai.schemas.dataset import DatasetManifest, Split

FORMATS = sorted(Path(__file__).parent.glob("[0-9]*"))


def each_format_of(name):
    return pytest.mark.parametrize("folder", [each for each in FORMATS if (each / name).exists()], ids=lambda f: f.name)


def expected(folder):
    return json.loads((folder / "expected.json").read_bytes())


@pytest.mark.parametrize(("manifest", "name"), [(BundleManifest, "mixed"), (DatasetManifest, "dataset")])
def test_the_current_format_has_its_folder(manifest, name):
    assert (Path(__file__).parent / str(manifest.model_fields["format"].default) / name).is_dir()


@each_format_of("dataset")
def test_a_stored_dataset_opens_whole(folder):
    dataset = Dataset(folder / "dataset")
    assert sum(1 for split in get_args(Split) for _ in dataset.documents(split)) == expected(folder)["documents"]
    assert next(dataset.documents("train")).text == expected(folder)["first"]


@each_format_of("mixed")
def test_a_stored_bundle_scores_writes_and_remembers_as_it_did(folder):
    for name, then in expected(folder)["bundles"].items():
        model = olai.load(folder / name)
        assert model.score("oak elm fern ivy").bits == pytest.approx(then["bits"], abs=0.02)
        assert model.generate("oak", temperature=0, raw=True, length=12)[0].text == then["sample"]
        assert model.bundle.fingerprints.has_document(expected(folder)["first"])
        assert model.bundle.fingerprints.resembles(expected(folder)["first"] + " yew")


@each_format_of("recipe.toml")
def test_a_stored_recipe_loads(folder):
    assert set(olai.load_recipe(folder / "recipe.toml").variants) >= set(expected(folder)["bundles"])
