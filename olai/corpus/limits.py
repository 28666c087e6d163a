"""The most that ingestion takes. Each is far above real use, and docs/corpus.md states them."""

from typing import NamedTuple

from olai.schemas.errors import BadSource


class Limit(NamedTuple):
    most: int
    of: str
    advice: str

    def check(self, found: int, where: str) -> None:
        if found > self.most:
            raise self.refusal(where)

    def refusal(self, where: str) -> BadSource:
        return BadSource(f"{where} is past the limit of {self.most:,} {self.of}. {self.advice}")


DOWNLOAD = Limit(2 * 10**9, "bytes in a download", "Fetch it yourself and give --source the file.")
UNPACKED = Limit(4 * 10**9, "bytes of unpacked text", "Give --source a part of it.")
EXPANSION = Limit(200, "times its packed size", "If it really is text, unpack it and give --source the result.")
MEMBERS = Limit(500_000, "files in a source", "Give --source a folder or glob with fewer.")
WHOLE_FILE = Limit(500 * 10**6, "characters in a file that is parsed whole", "Split it, or save it as JSON Lines.")
NESTING = Limit(64, "levels of JSON nesting", "Save the texts as a flat list.")
DOCUMENT = Limit(10**7, "characters in a document", "Remove it, or read it as running text with the `text` recipe.")
