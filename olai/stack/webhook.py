"""Telling `OLAI_WEBHOOK_URL` of promotions and failures. The URL is a secret, so it is never stored or shown."""

import html
import logging
import os
import time

import requests

from olai.stack.watcher import current_watcher

DELAYS_SECONDS = (0, 1, 3)
TIMEOUT_SECONDS = 5
HEADLINES = {
    "promoted": "{model}/{version} is the new champion.",
    "challenger": "{model}/{version} passed the gate and waits for `olai promote`.",
    "rolled_back": "{model}/{version} is the champion again.",
    "failed": "A run of {model} failed.",
}


def announce(event: str, model: str, reason: str, version: int | None = None) -> None:
    """A webhook that cannot be reached is worth a warning, and never fails the work."""
    if not (url := os.environ.get("OLAI_WEBHOOK_URL", "").strip()):
        return
    # Chat services show `text`, and read <...> in it as a mention or a link.
    text = html.escape(f"{HEADLINES[event].format(model=model, version=version)} {reason}", quote=False)
    if problem := _post(url, {"event": event, "model": model, "version": version, "reason": reason, "text": text}):
        warning = f"The webhook was not told of this ({problem}). Check OLAI_WEBHOOK_URL."
        current_watcher().note(warning)
        logging.getLogger("prefect.olai").warning(warning)


def _post(url: str, message: dict[str, str | int | None]) -> str | None:
    """What went wrong, in words that hold no part of the URL."""
    problem = None
    for delay in DELAYS_SECONDS:
        time.sleep(delay)
        try:
            with requests.post(url, json=message, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True) as reply:
                status = reply.status_code
        except ValueError:
            return "it is no http or https URL"
        except requests.RequestException as error:
            problem = type(error).__name__
            continue
        problem = None if status < 300 else f"HTTP {status}"
        if status < 500 and status != 429:
            break
    return problem
