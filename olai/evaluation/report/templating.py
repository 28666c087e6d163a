"""The templates. Whatever they are given is escaped, as HTML or as Markdown."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from olai.evaluation.report import findings, markdown

_UNSHOWABLE = re.compile("[\0-\b\v-\x1f\x7f\ud800-\udfff]")  # a browser drops the first, and UTF-8 refuses the last


def render(template: str, **values: object) -> str:
    return _UNSHOWABLE.sub("\ufffd", _environment(template.endswith(".html")).get_template(template).render(values))


@cache
def _environment(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=html,
        finalize=None if html else lambda value: value if isinstance(value, Markup) else markdown.plain(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "architecture": findings.architecture,
        "part_trained": findings.part_trained,
        "against_baseline": findings.against_baseline,
        "baseline_name": findings.baseline_name,
        "shaped": format,
        "padded": lambda own_words, width: Markup(format(own_words, width)),  # for a code block; never a user's text
        "thousands": "{:,.0f}".format,
        "duration": _duration,
    }
    return environment


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:.0f} min"
