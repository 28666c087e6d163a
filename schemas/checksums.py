"""The checksums that the manifest of a bundle or a dataset keeps of the files beside it."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path


def checksums_of(files: Iterable[Path]) -> dict[str, str]:
    """Each file's SHA-256, by its name."""
    return {file.name: _sha256(file) for file in sorted(files)}


def find_damage(folder: Path, checksums: Mapping[str, str]) -> str | None:
    """What is wrong with the first file that is not as it was written."""
    for name, checksum in checksums.items():
        if not (file := folder / Path(name).name).is_file():
            return f"{file} is missing"
        if _sha256(file) != checksum:
            return f"{file} does not match its checksum"
    return None


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
