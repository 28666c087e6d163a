"""The proxy settings in the environment, made fit for httpx, which Prefect uses too.

It reads them all as a client is made, so one that it cannot parse stops every request, even to loopback.
"""

import os
import re

_LOOPBACK = ("127.0.0.1", "localhost")
_NOT_PARSED = re.compile(r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*/\d+|\[.*", re.IGNORECASE)  # fd00::/8, [::1]


def repair() -> None:
    for name, value in os.environ.items():
        if name.lower() == "no_proxy":
            kept = [host for host in value.split(",") if not _NOT_PARSED.fullmatch(host.strip())]
            os.environ[name] = ",".join(kept)
        elif name.lower().endswith("_proxy") and value.startswith("socks://"):  # as GNOME writes SOCKS 5
            os.environ[name] = value.replace("socks", "socks5", 1)


def bypass_for_loopback() -> None:
    """For calls to MLflow and Prefect, which may be on this machine."""
    repair()
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if hosts != "*":
        listed = dict.fromkeys(filter(None, [*hosts.split(","), *_LOOPBACK]))
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(listed)
