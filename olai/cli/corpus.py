"""`olai ingest` and `olai init`: from a user's files to a dataset, and to a recipe for them."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from olai.cli.options import Json, Name, RecipeName, Settings, Sources
from olai.cli.output import console, note, print_json, print_table, say
from olai.schemas.errors import BadRecipe

if TYPE_CHECKING:
    from olai.corpus.dataset import Dataset
    from olai.schemas.corpus import Corpus
    from olai.schemas.dataset import DatasetManifest

_SHOWN_LINES = 12
_SHOWN_CHARACTERS = 600
_SHOWN_RARE = 12

Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where to write. By default NAME.toml.")]


def ingest(recipe: RecipeName = None, source: Sources = None, settings: Settings = None, json: Json = False) -> None:
    """Make only the dataset, and show what went into it."""
    from olai.recipes.loading import load_recipe

    dataset = _ingested(load_recipe(recipe, source or (), settings or ()).corpus)
    manifest = dataset.manifest
    if json:
        details = manifest.model_dump(mode="json", exclude={"name", "format"})
        print_json({"dataset": manifest.name, "path": str(dataset.path), **manifest.size.model_dump(), **details})
    else:
        _summarise(dataset)


def init(
    recipe: RecipeName = None,
    source: Sources = None,
    settings: Settings = None,
    name: Name = None,
    output: Output = None,
    json: Json = False,
) -> None:
    """Write a commented recipe for a source, or a copy of a built-in one."""
    from olai.recipes.loading import load_recipe
    from olai.recipes.writing import recipe_text
    from olai.schemas.corpus import public

    loaded = load_recipe(recipe, source or (), settings or (), name)
    file = output or Path(f"{loaded.name}.toml")
    if file.exists() or file.suffix != ".toml" or not file.parent.is_dir():
        problem = "exists already" if file.exists() else "is not a .toml file in a folder that exists"
        raise BadRecipe(f"{file} {problem}. Choose another with --output.")
    dataset = _ingested(loaded.corpus) if source else None
    found = {role: expressions[0] for role, expressions in dataset.manifest.fields.items()} if dataset else {}
    with file.open("x", encoding="utf-8") as stream:
        stream.write(recipe_text(loaded, file, found))
    if any(public(each) != each for each in loaded.corpus.all_sources):
        note("The recipe holds the URL without its password, query or hash. Add them there, or give --source.")
    if json:
        return print_json({"recipe": str(file.absolute()), "name": loaded.name, "kind": loaded.corpus.kind})
    if dataset:
        _summarise(dataset)
    return say(f"\nWrote {file}. Next: olai run {shlex.quote(str(file))}")


def _ingested(corpus: "Corpus") -> "Dataset":
    from rich import progress

    from olai.corpus.ingest import ingest
    from olai.home import Home

    screen = console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    with progress.Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("Looking", total=None)

        def show(doing: str, done_bytes: int, total_bytes: int | None) -> None:
            bar.update(task, description=doing, completed=done_bytes, total=total_bytes)

        return ingest(corpus, Home.open().path, show)


def _summarise(dataset: "Dataset") -> None:
    manifest, first = dataset.manifest, dataset.first()
    say(f"Dataset {manifest.name}, in {dataset.path}\n")
    sizes = [*manifest.splits.items(), ("all", manifest.size)]
    print_table(
        ["split", ">documents", ">characters"], ((s, f"{n.documents:,}", f"{n.characters:,}") for s, n in sizes)
    )
    say()
    for heading, fact in _facts(manifest):
        if fact:
            say(f"{heading:<10}{fact}")
    opening = "\n".join(first.text.rstrip()[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    say(f"\nFirst document{f' ({first.label})' if first.label else ''}:")
    say(opening + ("" if opening == first.text.rstrip() else " …"))


def _facts(manifest: "DatasetManifest") -> list[tuple[str, str]]:
    layout = "running text, in passages" if manifest.running else "whole documents"
    guessed = {name: files for name, files in manifest.encodings.items() if not name.startswith("utf")}
    encodings = ", ".join(
        f"{name} in {files:,} of {sum(manifest.encodings.values()):,} files" for name, files in guessed.items()
    )
    check = "" if manifest.settings.get("encoding") else " (if letters look wrong, --set corpus.encoding=NAME)"
    rare = list(manifest.rare_characters)[:_SHOWN_RARE]
    return [
        ("Read as", f"{manifest.settings.get('kind')}: {layout}"),
        ("Text", "; ".join(manifest.fields.get("text", ()))),
        (
            "Labels",
            " from ".join([f"{manifest.labels:,}", *manifest.fields.get("label", ())[:1]]) if manifest.labels else "",
        ),
        ("Encoding", encodings and encodings + check),
        (
            "Alphabet",
            f"{manifest.alphabet:,} characters" + (f"; the rarest: {' '.join(map(repr, rare))}" if rare else ""),
        ),
        *(
            ("Dropped", f"{n:,} × {why} (first: {manifest.first_dropped.get(why)})")
            for why, n in manifest.dropped.items()
        ),
        *(("Changed", f"{n:,} × {how} (first: {manifest.first_changed[how]})") for how, n in manifest.changed.items()),
        *(("Note", note) for note in manifest.notes),
    ]
