"""Telling `OLAI_WEBHOOK_URL` of promotions, alerts and failures. The URL is a secret, never stored or shown."""

import html
import json
import logging
import os

from olai import http
from olai.progress import current_reporter

RETRY_DELAYS_SECONDS = (1, 3)
TIMEOUT_SECONDS = 5
HEADLINES = {
    "promoted": "{model}/{version} is the new champion.",
    "challenger": "{model}/{version} passed the gate and waits for `olai promote`.",
    "held": "{model}/{version} is held, since its data is suspect.",
    "behind": "The champion of {model} is falling behind.",
    "rolled_back": "{model}/{version} is the champion again.",
    "failed": "A run of {model} failed.",
}


def announce(event: str, model: str, reason: str, version: int | None = None) -> None:
    """A webhook that cannot be reached gives a warning, and never fails the work."""
    if not (url := os.environ.get("OLAI_WEBHOOK_URL", "").strip()):
        return
    # Chat services show `text`, and read <...> in it as a mention or a link.
    text = html.escape(f"{HEADLINES[event].format(model=model, version=version)} {reason}", quote=False)
    message = {"event": event, "model": model, "version": version, "reason": reason, "text": text}
    try:
        http.retrying(RETRY_DELAYS_SECONDS)(_post, url, json.dumps(message))
    except http.REQUEST_ERRORS as error:
        warning = f"The webhook was not told of this: {http.describe_failure(error)}. Check OLAI_WEBHOOK_URL."
        current_reporter().note(warning)
        logging.getLogger("prefect.olai").warning(warning)


def _post(url: str, body: str) -> None:
    headers = {"Content-Type": "application/json"}
    with http.request("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
