"""Opening any form of MODEL."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, overload

from olai.cores import usable_cores
from olai.inference.bundle import Bundle
from olai.inference.classifier import Classification
from olai.inference.completion import Completion
from olai.inference.job import Sample
from olai.inference.scorer import TextScore
from olai.inference.texts import checked
from olai.recipes.grammars import read_grammar
from olai.schemas.bundle import MANIFEST_FILE
from olai.schemas.errors import BadBundle, UnknownVersion

BASE_PREFIX = "base:"
BASES_FOLDER = Path(str(resources.files("olai"))) / "bases"  # each is an exported model


@dataclass(frozen=True)
class Loaded:
    """A bundle, and the version that it is. An exported folder is no version."""

    name: str
    version: int | None
    bundle: Bundle

    def generate(self, prompt: str = "", **options: Any) -> list[Sample]:
        """The options are n, length, temperature, top_k, top_p, seed, label, stop, raw, pattern, grammar and unique."""
        if grammar := options.get("grammar"):
            options["grammar"] = read_grammar(grammar, Path.cwd())
        return self.bundle.generate(prompt, **options)

    def complete(self, prefix: str, top: int = 5, label: str | None = None) -> Completion:
        return self.bundle.complete(prefix, top, label)

    @overload
    def score(self, text: str, label: str | None = None) -> TextScore: ...  # type: ignore[overload-overlap]
    @overload
    def score(self, text: Iterable[str], label: str | Iterable[str | None] | None = None) -> list[TextScore]: ...
    def score(self, text: Any, label: Any = None) -> TextScore | list[TextScore]:
        """Many texts give a list, and may have a label each."""
        return (self.bundle.score if isinstance(text, str) else self.bundle.score_each)(text, label, usable_cores())

    @overload
    def classify(self, text: str, top: int = 5) -> Classification: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, text: Iterable[str], top: int = 5) -> list[Classification]: ...
    def classify(self, text: Any, top: int = 5) -> Classification | list[Classification]:
        """Many texts give a list."""
        found = list(self.bundle.classify(checked([text] if isinstance(text, str) else text), top, usable_cores()))
        return found[0] if isinstance(text, str) else found


def load(model: str | Path) -> Loaded:
    """Open `kural` (its champion), `kural@alias`, `kural/3`, `base:english` or an exported folder."""
    if folder := as_folder(model):
        remedy = "Install olai again." if folder.parent == BASES_FOLDER else "Export it again."
        bundle = Bundle.open(folder, str(model), remedy)
        if model == (name := bundle.manifest.recipe.name):
            raise UnknownVersion(f"{name} is both a model and a folder here. Write {name}@champion or ./{name}.")
        return Loaded(name, None, bundle)
    from olai.registry.bundles import open_version  # a folder needs none of the registry's imports
    from olai.registry.versions import resolve

    version = resolve(str(model))
    return Loaded(version.name, version.number, open_version(version))


def as_folder(model: str | Path) -> Path | None:
    """The exported folder that MODEL names, if it is not a registry form."""
    if isinstance(model, str) and model.startswith(BASE_PREFIX):
        bases = {BASE_PREFIX + folder.name: folder for folder in sorted(BASES_FOLDER.iterdir())}
        if model not in bases:
            raise UnknownVersion(f"There is no {model:.80}. olai comes with {', '.join(bases)}.")
        return bases[model]
    folder = Path(os.path.expanduser(model))  # noqa: PTH111 (Path's raises on ~typo)
    if os.path.isfile(folder / MANIFEST_FILE):  # noqa: PTH113 (Path's raises on a long name)
        return folder.absolute()
    if isinstance(model, Path) or folder.is_absolute() or model.startswith("."):
        raise BadBundle(f"{model} is not an exported model: it has no {MANIFEST_FILE}. `olai export` writes one.")
    return None
