"""Text that stays text in Markdown."""

import re

# Entities, not backslashes: MLflow's Showdown honours few escapes, and links bare addresses and @names.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)\.(?= )", re.I)


def plain(text: object) -> str:
    """On one line, so that it can stand in a table."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))
