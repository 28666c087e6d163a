"""The most that ingestion takes. Each is far above real use, and docs/corpus.md states them."""

from typing import NamedTuple

from olai.schemas.errors import BadSource


class SizeLimit(NamedTuple):
    maximum: int
    of: str
    advice: str

    def check(self, found: int, where: str) -> None:
        if found > self.maximum:
            raise self.refusal(where)

    def refusal(self, where: str) -> BadSource:
        return BadSource(f"{where} is past the limit of {self.maximum:,} {self.of}. {self.advice}")


DOWNLOAD = SizeLimit(2 * 10**9, "bytes in a download", "Fetch it yourself and give --source the file.")
UNPACKED = SizeLimit(4 * 10**9, "bytes of unpacked text", "Give --source a part of it.")
EXPANSION = SizeLimit(200, "times its packed size", "If it really is text, unpack it and give --source the result.")
MEMBERS = SizeLimit(500_000, "files in a source", "Give --source a folder or glob with fewer.")
WHOLE_FILE = SizeLimit(500 * 10**6, "characters in a file that is parsed whole", "Split it, or save it as JSON Lines.")
NESTING = SizeLimit(64, "levels of JSON nesting", "Save the texts as a flat list.")
DOCUMENT = SizeLimit(10**7, "characters in a document", "Remove it, or read it as running text with the `text` recipe.")
