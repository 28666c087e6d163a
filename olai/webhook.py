"""Telling `OLAI_WEBHOOK_URL` of promotions, alerts and failures. The URL is a secret, never stored or shown."""

import html
import json
import logging
import os
import re
import time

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
    "recovered": "{model} is in order again.",
}
# These refuse a body that is not their own. Slack and its like show the `text` of any.
_CHAT_ADDRESS = re.compile(r"(?!https?:)\w+://|https://(discord(app)?\.com|chat\.googleapis\.com)/", re.IGNORECASE)


def announce(event: str, model: str, reason: str, version: int | None = None) -> None:
    """A webhook that cannot be reached gives a warning, and never fails the work."""
    if not (url := os.environ.get("OLAI_WEBHOOK_URL", "").strip()):
        return
    text = f"{HEADLINES[event].format(model=model, version=version)} {reason}"
    if _CHAT_ADDRESS.match(url):
        problem = _tell_chat(url, text)
    else:  # <...> would be read as a mention or a link
        message = {"event": event, "model": model, "version": version, "reason": reason}
        problem = _post(url, json.dumps(message | {"text": html.escape(text, quote=False)}))
    if problem:
        warning = f"The webhook was not told of this: {problem}. Check OLAI_WEBHOOK_URL."
        current_reporter().note(warning)
        logging.getLogger("prefect.olai").warning(warning)


def _post(url: str, body: str) -> str | None:
    """Returns why it failed, if it did."""

    def send() -> None:
        headers = {"Content-Type": "application/json"}
        with http.request("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()

    try:
        http.retrying(RETRY_DELAYS_SECONDS)(send)
    except http.REQUEST_ERRORS as error:
        return http.describe_failure(error)
    return None


def _tell_chat(url: str, text: str) -> str | None:
    """Returns why it failed, if it did."""
    from apprise import Apprise

    logging.getLogger("apprise").disabled = True  # its lines hold the address
    if not (chat := Apprise()).add(url):
        return "it is no address that Apprise knows"
    inert = re.sub(r"[@<]", "\\g<0>\u200b", text)  # with a zero-width space, @everyone and <users/all> are no mentions
    for seconds in (0, *RETRY_DELAYS_SECONDS):
        time.sleep(seconds)
        if chat.notify(inert, body_format="text"):
            return None
    return "the service refused it, or did not answer"
