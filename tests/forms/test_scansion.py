"""The Tamil here is made up for its sound."""

import json
import random
import unicodedata

import pytest

from olai.forms.kural.metre import readings
from olai.forms.kural.scansion import lines_of, scan

COUPLET = "அன்பு மலரும் அகத்தினில் என்றுமே\nஇன்பம் வளரும் இனிது."


def test_feet_are_named():
    found = scan(COUPLET)
    assert [part.pattern for part in found.parts] == ["NN", "RN", "RR", "NR", "NN", "RN", "RN"]
    assert [part.name for part in found.parts][2:] == ["கருவிளம்", "கூவிளம்", "தேமா", "புளிமா", "பிறப்பு"]
    assert (found.faults, found.traits) == ([], {"shape": True, "etukai": True, "monai": True})


@pytest.mark.parametrize(
    ("foot", "units"),
    [("கல்", "N"), ("கலம்", "R"), ("கலா", "R"), ("காலம்", "NN"), ("கைகள்", "NN"), ("கலைகலை", "RR"), ("கல்லாமல்", "NNN")],
)
def test_letters_group_into_units_from_the_left(foot, units):
    assert readings(foot, before_vowel=False)[0].units == units


@pytest.mark.parametrize(
    ("foot", "plain", "licensed"),
    [("நாடியான்", "NR", "NN"), ("ஆஅல்", "NN", "N"), ("அஃகல்", "NN", "RN"), ("கல்அணி", "NR", "RN"), ("நாடுஅழகு", "NRR", "NRN")],
)
def test_a_licence_gives_another_reading(foot, plain, licensed):
    found = [reading.units for reading in readings(foot, before_vowel=False)]
    assert found[0] == plain and licensed in found


def test_a_final_u_is_elided_only_before_a_vowel():
    assert not scan(COUPLET.replace("என்றுமே", "என்றென்றாற்கு")).faults
    assert scan(COUPLET.replace("என்றுமே\nஇ", "என்றென்றாற்கு\nதி")).faults


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("மலரும்", "பூக்கும்பூ", "Foot 2, பூக்கும்பூ, starts with ner, but the link from the foot before needs nirai."),
        ("இன்பம்", "கனவின்", "Foot 5, கனவின், starts with nirai"),
        ("அன்பு", "கல்", "Foot 1, கல், is ner, but a foot has two units"),
        ("அகத்தினில்", "அகத்தில்வரும்", "Foot 3, அகத்தில்வரும், is nirai-ner-nirai, but"),
        ("இனிது", "இனிதாம்", "Foot 7, இனிதாம், is nirai-ner, but the last foot"),
        ("மலரும்", "ம்லரும்", "Foot 2, ம்லரும், is not Tamil"),
        ("மலரும்", "flower", "Foot 2, flower, is not Tamil"),
        ("\n", " ", "Shape: a kural has 4 + 3 feet, but this has 7."),
        (COUPLET, "", "Shape: a kural has 4 + 3 feet, but this has none."),
    ],
)
def test_a_fault_names_its_rule_and_its_place(old, new, fault):
    assert scan(COUPLET.replace(old, new)).faults[0].startswith(fault)


def test_punctuation_spacing_and_decomposed_signs_make_no_difference():
    couplet = COUPLET.replace("என்றுமே", "தோன்றுமே")
    typed = unicodedata.normalize("NFD", f"\n“{couplet}”\n".replace(" ", ",\u00a0 ").replace("\n", " -\r\n\t"))
    assert scan(typed) == scan(couplet)


def test_long_text_is_refused_without_blowing_up():
    assert scan("அஃஃஃஃஃஃஃஃஃஃஃஃஃஃஃஃஃ " * 300 + "க" * 10_000).faults


def test_real_couplets_scan_and_shuffled_feet_do_not(corpora):
    records = json.loads((corpora / "poems/kural_line_fields.json").read_bytes())["kural"]
    couplets = [f"{record['Line1']}\n{record['Line2']}" for record in records]
    assert sum(not scan(couplet).faults for couplet in couplets) >= 0.94 * len(couplets)
    assert " ".join(part.pattern for part in scan(couplets[77]).parts) == "NR NN RNN NNN NN RR NN"
    feet = [sum(lines, []) for lines in map(lines_of, couplets) if [*map(len, lines)] == [4, 3]]  # noqa: RUF017
    chance = random.Random(0)
    shuffled = ["{} {} {} {}\n{} {} {}".format(*(chance.choice(feet)[at] for at in range(7))) for _ in range(2000)]
    assert sum(not scan(couplet).faults for couplet in shuffled) <= 0.06 * len(shuffled)
