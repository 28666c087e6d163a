"""The keys by which finished work is found, one for each step that stores something.

A key hashes the settings that differ from their defaults, and the version of the code that it keys. So a new setting
changes no key, and a setting that changes no result is left out. Raise a version when the same settings come to give
another result, as they do when a default changes: users' work is then made again.
"""

import hashlib
import json
from typing import Any

from olai.schemas.corpus import SOURCE_KEYS, Corpus
from olai.schemas.frozen import Frozen
from olai.schemas.kinds import Objective
from olai.schemas.recipe import Recipe, check_source
from olai.schemas.variant import Variant

DATASET_VERSION = 4  # the readers, and splitting
NETWORK_VERSION = 5  # tokenizers, training, and the choices that a recipe may leave open
BUNDLE_VERSION = 4  # mixing, what a form and a classifier learn from the training text, and the choice of a temperature


def dataset_key(corpus: Corpus, contents: object) -> str:
    """`contents` stands for the sources: hashes of their files, and not where they are."""
    settings = _changed(corpus, without=dict.fromkeys((*SOURCE_KEYS, "public"), True))
    return digest(DATASET_VERSION, settings, contents, length=16)


def network_key(variant: Variant, objective: Objective, dataset: str, parent: str = "", public: bool = False) -> str:
    """`parent` identifies the weights that `training.warm_start` names."""
    settings = _changed(
        variant, without={"mix": True, "optional": True, "training": {"warm_start", "retraining_share"}}
    )
    return digest(NETWORK_VERSION, settings, objective, dataset, parent, public)


def bundle_key(network: str, variant_name: str, recipe: Recipe) -> str:
    """It stands for the version, so it covers the checks that measure the bundle."""
    mix = recipe.variants[variant_name].mix
    sources = {name: check_source(name, at) for name, at in recipe.checks.items()}
    checks = {name: [source.hex(), function] for name, (_, source, function) in sources.items()}
    settings = mix and _changed(mix), _changed(recipe.sampling)
    return digest(BUNDLE_VERSION, network, variant_name, *settings, checks, recipe.deciding_check)


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def _changed(settings: Frozen, without: dict[str, Any] | None = None) -> dict[str, Any]:
    changed = settings.model_dump(mode="json", exclude_defaults=True, exclude=without)
    return {name: value for name, value in changed.items() if value != {}}
