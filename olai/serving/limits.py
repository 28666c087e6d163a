"""How much one request may ask for, and how much the server takes on at once."""

from dataclasses import dataclass

MAX_BODY_BYTES = 1 << 20
MAX_CHARACTERS = 20_000  # in a request's prompts together, or in its text
MAX_TOKENS = 4000
MAX_SAMPLES = 128
MAX_CANDIDATES = 50
MAX_LOGPROBS = 20
MAX_TEXTS, MAX_LISTED_CHARACTERS = 10_000, 200_000  # in a list to score or classify
MAX_CLASSIFIED_CHARACTERS = 1_000_000  # times the version's labels, under each of which the texts are read


@dataclass(frozen=True)
class Capacity:
    requests: int = 256
    """In progress at once."""
    versions: int = 16
    """In memory at once."""
    eviction_seconds: float = 5
    """How long a version waits for a place in memory while all there are in use."""
    stall_seconds: float = 30
    """How long a client may take to send its body, or to make room for the next part of a reply."""
    poll_seconds: float = 1
    """Between two readings of the aliases."""
