"""Rendering the templates. Whatever they are given is escaped, as HTML or as Markdown."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from olai.report import findings

# Entities, not backslashes: MLflow's Showdown honours few escapes, and links bare addresses and @names.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)\.(?= )", re.I)

_UNSHOWABLE = re.compile("[\0-\b\v-\x1f\x7f\ud800-\udfff]")  # a browser drops the first, and UTF-8 refuses the last


def plain(text: object) -> str:
    """On one line, so that it can stand in a table."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))


def render(template: str, **values: object) -> str:
    return _UNSHOWABLE.sub("\ufffd", _environment(template.endswith(".html")).get_template(template).render(values))


@cache
def _environment(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=html,
        finalize=None if html else lambda value: value if isinstance(value, Markup) else plain(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell_title": findings.cell_title,
        "architecture": findings.architecture,
        "part_trained": findings.part_trained,
        "against_baseline": findings.against_baseline,
        "baseline_name": findings.baseline_name,
        "number": format,
        "padded": lambda own_words, width: Markup(format(own_words, width)),  # for a code block; never a user's text
        "thousands": "{:,.0f}".format,
        "duration": _duration,
    }
    return environment


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:.0f} min"
