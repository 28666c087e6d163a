"""Toy runs for reports, and a reader of the pages that they give."""

import random
from html.parser import HTMLParser

from olai.corpus.ingest import ingest
from olai.evaluation import scores
from olai.evaluation.checks import load_checks
from olai.evaluation.evaluate import evaluate
from olai.report.variant import Point, ReportedVariant
from olai.schemas.outcome import Outcome, VariantOutcome
from tests.toys import WORDS, held_out, toy_bundle, toy_recipe

TAMIL_WORDS = ["பூனை", "கொய்யா", "தோட்டம்", "பௌர்ணமி", "வண்டி", "மேசை", "ரிக்ஷா", "ஸ்ரீதர்"]
SHORT = {"length": 60, "temperatures": [0.2, 1.0]}


def marked_up_lines(count=200):
    """Lines from a site's source: Tamil and English among HTML and Markdown."""
    chance = random.Random(0)
    shapes = ['<b>{}</b> &amp; "{} {}" <img src=x.png>', "**{}** [{}](x) | ({}) </div></style><script>"]
    return [chance.choice(shapes).format(*chance.choices(WORDS + TAMIL_WORDS * 3, k=3)) for _ in range(count)]


def toy_run(folder, lines=None, recipe=None, **recipe_options):
    """The arguments of `page`, with real scores and samples."""
    recipe = recipe or toy_recipe(folder, lines, sampling=SHORT, **recipe_options)
    dataset = ingest(recipe.corpus, folder)
    counted = scores.baseline(recipe, held_out(recipe, folder))
    variants = [
        _variant(toy_bundle(folder, recipe, name, seed=0), number, dataset, counted)
        for number, name in enumerate(recipe.variants, 1)
    ]
    return (
        recipe,
        Outcome(model=recipe.name, dataset=dataset.manifest.name, skipped=False, champion=None),
        variants,
        dataset,
    )


def _variant(bundle, number, dataset, counted):
    written = evaluate(bundle, dataset, checks=load_checks(bundle.recipe.checks))
    outcome = VariantOutcome(
        name=bundle.manifest.variant,
        version=number,
        run_id="",
        parameters=bundle.manifest.parameters,
        train_seconds=2,
        tokens_per_second=1,
        coverage=0,
        metrics=written.metrics | counted,
        skipped=False,
    )
    curve = [] if bundle.manifest.settings.mix else [Point(0, 1, 0.9), Point(10, 2, 0.8)]
    return ReportedVariant(outcome, bundle.path, curve, written.samples, written.confusions, written.marked_words)


class Parsed(HTMLParser):
    """A page's tags, its attributes' names, and its pieces of text by section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces, self._section = set(), set(), {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()
        if tag in ("section", "header", "footer"):
            self._section = dict(attrs).get("id", tag)

    def handle_data(self, data):
        self.pieces.setdefault(self._section, []).append(data)

    def text(self, section):
        return " ".join("".join(self.pieces[section]).split())
