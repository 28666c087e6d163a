"""A text that a command is given as a file or on stdin."""

import io
import sys
from pathlib import Path

from olai.schemas.errors import BadRequest, BadSource


def read_text(file: str, most_bytes: int) -> str:
    """Decoded as a source would be, so that a byte-order mark or CRLF changes nothing. `-` is stdin."""
    from olai.corpus.decoding import decode
    from olai.corpus.members import Member, Meter
    from olai.corpus.reading import Notes

    name = "Standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(most_bytes + 1)
    except OSError as error:
        raise BadRequest(f"{name} cannot be read: {error.strerror}. Give a text file.") from None
    if len(data) > most_bytes:
        raise BadRequest(f"{name} is over {most_bytes:,} bytes, the most that this command takes. Give a part of it.")
    member = Member(name, io.BytesIO(data), alone=True, meter=Meter(lambda _: None))
    member.meter.packed_bytes = member.stream.tell
    try:
        return "".join(decode(member, None, Notes()))
    except BadSource as error:  # whose advice is about corpora
        raise BadRequest(f"{str(error).partition('. ')[0]}. Give a file of plain text in UTF-8.") from None
