"""What counting alone achieves. Every run reports it beside the networks."""

from collections.abc import Iterable

from olai.corpus.dataset import Dataset, Document
from olai.evaluation import accuracy
from olai.evaluation.scores import held_out
from olai.inference.ngram import Ngram
from olai.inference.scorer import Scorer
from olai.inference.stream import join
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Tokens
from olai.text.tokenizer import Tokenizer
from olai.text.vocabulary import learn

NGRAM_CHARACTERS = 5_000_000  # of a larger training split, an n-gram counts a sample


def count_ngram(documents: Iterable[Document], tokenizer: Tokenizer) -> Ngram:
    stream = tokenizer.symbols(join(tokenizer.encode(document.text) for document in documents))
    return Ngram.count(stream, len(tokenizer), order=10 if tokenizer.kind in ("characters", "letters") else 6)


def baseline(recipe: Recipe, dataset: Dataset) -> dict[str, float]:
    """A character n-gram on the test split and, where the recipe is about accuracy, the table of prefixes."""
    by_accuracy = recipe.objective == "accuracy"
    documents, texts = dataset.sample("train", NGRAM_CHARACTERS), [d.text for d in held_out(dataset, "test")]
    tokenizer = learn((d.text for d in documents), Tokens(kind="letters" if by_accuracy else "characters"))
    score = Scorer(tokenizer, count_ngram(documents, tokenizer), ends=not dataset.manifest.running).total(texts)
    metrics = {"bits_per_byte": score.bits_per_byte, "bits_per_char": score.bits_per_char}
    if by_accuracy:
        table = accuracy.PrefixTable(accuracy.training_words(dataset))
        metrics |= accuracy.summary(table.ranks(texts))
        if unseen := accuracy.unseen_words(dataset, texts):
            metrics["unseen_accuracy"] = accuracy.summary(table.ranks(unseen))["accuracy"]
    return {f"baseline_{name}": value for name, value in metrics.items()}
