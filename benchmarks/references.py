"""Every variant of the three reference recipes beside its baseline, and what their forms' samples are worth."""

import sys
from collections.abc import Iterator

import olai
from benchmarks import forms
from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.ingest import ingest
from olai.evaluation import scores
from olai.evaluation.held_out import HeldOut, recipe_fingerprints
from olai.evaluation.scores import baseline
from olai.recipes.loading import load_recipe
from olai.training.optional import settle_optional

CASES = {
    "kural": ("kural", None, []),
    "next-letter": ("next-letter", "gutenberg/shakespeare.zip", []),
    "next-letter-whole": ("next-letter", "gutenberg/shakespeare.zip", ["corpus.examples=0", "training.seconds=60"]),
    "java": ("java", "java/commons-lang3.zip", []),
}


def measure(name: str, source: str | None, settings: list[str]) -> None:
    recipe = load_recipe(name, [str(corpus(source))] if source else [], [*settings, "corpus.public=true"])
    shown = ["bits_per_byte", *(["accuracy", "top3_accuracy", "unseen_accuracy"] * (recipe.objective == "accuracy"))]
    with scratch() as folder:
        dataset = ingest(recipe.corpus, folder)
        recipe, _ = settle_optional(recipe, [*recipe.variants], dataset, lambda model: olai.load(model).bundle)
        held_out = HeldOut(dataset, [recipe_fingerprints(recipe, dataset)])
        bundles = {variant: build(recipe, variant, dataset, folder) for variant in recipe.variants}
        metrics = {variant: scores.held_out_scores(bundle, held_out) for variant, bundle in bundles.items()}
        best = min(metrics, key=lambda variant: scores.loss(metrics[variant], recipe.objective))

        def rows() -> Iterator[list[str]]:
            for variant, bundle in bundles.items():
                sizes = f"{bundle.manifest.parameters:,}", f"{bundle.manifest.training.seconds:.0f}"
                figures = (f"{metrics[variant][f'test_{key}']:.4f}" for key in shown)
                yield [variant + " (champion)" * (variant == best), *sizes, *figures]
            counted = baseline(recipe, held_out)
            yield ["baseline", "", "", *(f"{counted[f'baseline_{key}']:.4f}" for key in shown)]

        print_table([" ".join([name, *settings]), "parameters", "seconds", *(f"test_{key}" for key in shown)], rows())
        if recipe.sampling.form:
            forms.measure(bundles[best], dataset)


def main() -> None:
    for case in sys.argv[1:] or CASES:
        measure(*CASES[case])


if __name__ == "__main__":
    main()
