"""The forms that a recipe can name."""

from collections.abc import Callable

from olai.schemas.sampling import FormName
from olai.text.form import Form, Lexicon
from olai.text.java import Java
from olai.text.kural import Kural

FORMS: dict[FormName, Callable[[Lexicon], Form]] = {"kural": Kural, "java": Java}
