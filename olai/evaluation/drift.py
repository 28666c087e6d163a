"""How well a champion predicts the text that has arrived since it was trained."""

from olai.corpus.dataset import Dataset
from olai.evaluation.scores import HELD_OUT_CHARACTERS, held_out
from olai.inference.bundle import Bundle


def drift(champion: Bundle, dataset: Dataset) -> dict[str, float]:
    """Its bits per byte on training documents that it has not met, beside those on the test split."""
    new: list[str] = []
    count = characters = 0
    for document in dataset.documents("train"):
        if not champion.memory.has_document(document.text):
            count += 1
            if characters < HELD_OUT_CHARACTERS:
                new.append(document.text)
                characters += len(document.text)
    test = champion.scorer.total([document.text for document in held_out(dataset, "test")])
    figures = {"new_documents": count, "champion_test_bits_per_byte": test.bits_per_byte}
    return figures | {"new_text_bits_per_byte": champion.scorer.total(new).bits_per_byte} if new else figures
