import unicodedata

from hypothesis import given
from hypothesis import strategies as st

import olai
from olai.text.normalization import fold, normalize
from tests.serving.servers import ToyRegistry, serving
from tests.stack_fixtures import call_olai
from tests.toys import toy_bundle

CLEAN = "oak élm\nfern moss\n"
SAVED = [
    unicodedata.normalize("NFD", CLEAN),
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    f"\ufeff{CLEAN}\0",
]
any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\r\n\0\ufeffe\u0301"))


def test_a_text_scores_the_same_through_every_interface_however_it_was_saved(tmp_path):
    bundle, registry, file = toy_bundle(tmp_path, variant="mixed"), ToyRegistry(), tmp_path / "text.txt"
    registry.add("toy", bundle.path, "champion")
    expected = bundle.score(CLEAN)
    with serving(registry.source) as api:
        for text in SAVED:
            file.write_bytes(text.encode())
            assert olai.load(bundle.path).score(text) == expected
            assert call_olai("score", bundle.path, file, "--json")["bits"] == expected.bits
            assert api.post("/v1/score", json={"model": "toy", "text": text}).json()["bits"] == expected.bits


@given(any_text)
def test_normal_text_stays_as_it_is(text):
    assert normalize(normalize(text)) == normalize(text)
    assert not {"\r", "\0", "\ufeff"} & set(normalize(text).encode().decode())


def test_folding_is_pinned_since_splits_and_fingerprints_are_stored():
    assert [fold("A ﬁne Straße, 2²!", each) for each in (False, True)] == ["afinestrasse2²", "afinestrasse22"]
    assert fold("…!") == "…!"
