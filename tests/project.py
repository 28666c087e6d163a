"""A user's folder with a toy corpus and its recipe, and ways to see what olai has made of them."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import olai
from olai.registry.runs import KEY_TAG, find_experiment_id, find_runs
from olai.registry.versions import list_versions
from tests.stack_fixtures import register, unique
from tests.toys import toy_bundle, toy_lines

RECIPE = """
name = "{name}"

[corpus]
kind = "text"
layout = "items"
sources = ["lines.txt"]

[sampling]
temperatures = [0.5, 1.0]
length = 40

[training]
steps = 60
batch_size = 8
unroll = 16
validations = 3

[variants.tuned]
network = {{ units = 16 }}

[variants.mixed]
mix = {{ of = "tuned" }}
"""


@dataclass(frozen=True)
class Project:
    folder: Path
    name: str

    @classmethod
    def create(cls, folder):
        project = cls(folder, unique())
        folder.mkdir(exist_ok=True)
        project.recipe.write_text(RECIPE.format(name=project.name))
        project.add_text(600, seed=0)
        return project

    @property
    def recipe(self):
        return self.folder / "recipe.toml"

    @property
    def source(self):
        return self.folder / "lines.txt"

    def add_text(self, lines=200, seed=1, **options):
        with self.source.open("a") as file:
            file.write("\n".join(toy_lines(lines, seed, **options)) + "\n")
        self.backdate()

    def write(self, lines):
        self.source.write_text("".join(f"{line}\n" for line in lines))
        self.backdate()

    def lines(self):
        return self.source.read_text().splitlines()

    def backdate(self):
        """Or a run would wait to see whether the source is still being written."""
        os.utime(self.source, (time.time() - 100,) * 2)

    def add_weak_champion(self, home):
        """A first champion with random weights, which any training beats."""
        return register(toy_bundle(home.path, olai.load_recipe(self.recipe), seed=99), champion=True)

    def versions(self):
        return list_versions(self.name)

    def runs(self, **tags):
        """Its MLflow runs, oldest first, without those that only store something."""
        experiment = find_experiment_id(self.name)
        return find_runs(experiment, tags, f"tags.`{KEY_TAG}` LIKE '%'")[::-1] if experiment else []

    def flow_runs(self, client):
        from prefect.client.schemas.filters import FlowRunFilter

        named = FlowRunFilter.model_validate({"name": {"like_": self.name}})
        return sorted(client.read_flow_runs(flow_run_filter=named), key=lambda run: run.created)
