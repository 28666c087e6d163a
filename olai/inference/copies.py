"""The sampler's check for copies of training text.

A caller who may choose the prompt can put any guess before it, and see whether the sample is drawn again. So for a
private corpus, text that holds the prompt is compared with blurred fingerprints only. So is all text that a caller's
pattern could have dictated.
"""

from collections.abc import Sequence

from olai.inference.fingerprints import Fingerprints

_SHORT_CHARACTERS = 80  # a longer completion is the model's own doing, and no guess of the caller's


class CopyCheck:
    def __init__(self, fingerprints: Fingerprints, private: bool = False) -> None:
        self._exact = fingerprints  # in an export, blurred too
        self._blurred = fingerprints.blurred() if private or fingerprints.is_blurred else None

    def blurred(self) -> "CopyCheck":
        """The same, but that it confirms no guess wherever in the sample that stands."""
        return CopyCheck(self._blurred) if self._blurred and not self._exact.is_blurred else self

    def is_new(self, completion: str) -> bool:
        """Whether no sample that starts so can be a copy."""
        return not (self._blurred and len(completion) <= _SHORT_CHARACTERS) and self._exact.is_new(completion)

    def is_copy(self, prompt: str, completion: str, is_whole: bool) -> bool:
        """`is_whole`: neither a stop string nor a length that the caller set has cut the sample short."""
        if not self._blurred:
            return self._exact.has_document(prompt + completion) or self._exact.is_copy(completion)
        if len(completion) > _SHORT_CHARACTERS:
            return self._exact.is_copy(completion)
        return self._exact.recites(completion) or (is_whole and self._blurred.has_document(prompt + completion))

    def is_copy_in_form(self, prompt: str, completion: str, parts: Sequence[str], is_whole: bool) -> bool:
        """`parts` of the sample, such as its lines, must be new too."""
        if not self._blurred:
            return self._exact.is_copy(prompt + completion) or any(map(self._exact.has_passage, parts))
        suspects = [prompt + completion, *parts] if is_whole else []
        return self._exact.recites(completion) or any(map(self._blurred.has_document, suspects))
