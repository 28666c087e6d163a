"""Errors that a user can act on. Each message gives the value, the problem and the next step."""


class OlaiError(Exception):
    """The command line prints one of these as a single message, HTTP returns it as a 4xx, and no task retries it."""


class BadRecipe(OlaiError):
    """A recipe, or a `--set` on it, cannot be used."""


class BadSource(OlaiError):
    """A source cannot be had, or does not hold the corpus that the recipe asks for."""


class SourceChanged(BadSource):
    """A file changed while it was being read."""


class BadBundle(OlaiError):
    """A folder is not a bundle that this release can open."""


class DamagedBundle(BadBundle):
    """A file of a bundle is missing or not as it was written, so no release can open it."""


class AccessDenied(OlaiError):
    """MLflow does not know this user, or does not let them do this."""


class BadRequest(OlaiError):
    """A prompt, label, text or sampling setting cannot be used with this version."""


class UnknownVersion(OlaiError):
    """A model, alias or version number is not in the registry."""


class TrainingFailed(OlaiError):
    """Training gave no usable weights, and would not on another try."""
