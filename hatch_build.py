"""Puts the four top-level folders into the package, whether or not this checkout has them linked into olai/."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINKED = ("flows", "tasks", "schemas", "registry")


class LinkedFolders(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for name in LINKED:
            link = Path(self.root, "olai", name)  # a folder in an sdist, and a small file where Git makes no symlinks
            if version != "editable":
                build_data["force_include"][str(link if link.is_dir() else Path(self.root, name))] = f"olai/{name}"
            elif not link.is_dir():
                advice = "Clone with `git clone -c core.symlinks=true`, or install without --editable."
                raise RuntimeError(f"An editable install needs {link} to be a symlink. {advice}")
