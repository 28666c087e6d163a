import os

import pytest

from olai import webhook as module
from olai.progress import Reporter, reporting_to


class Notes(Reporter, list):
    note = list.append


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(module, "RETRY_DELAYS_SECONDS", (0, 0))


def test_a_passing_fault_is_retried_and_text_stays_text(webhook):
    webhook.statuses = [503]
    module.announce("failed", "toy", "<!channel> broke")
    assert [message["reason"] for message in webhook.messages] == ["<!channel> broke"] * 2
    assert webhook.messages[0]["text"] == "A run of toy failed. &lt;!channel&gt; broke"


@pytest.mark.parametrize("url", [None, "s3cret", "http://[s3cret"])
def test_a_webhook_that_fails_gives_a_warning_without_its_url(webhook, url, monkeypatch, caplog):
    webhook.statuses = [404]
    if url:
        monkeypatch.setenv("OLAI_WEBHOOK_URL", url)
    with caplog.at_level("INFO"), reporting_to(notes := Notes()):
        module.announce("promoted", "toy", "Better.", 2)
    assert "webhook was not told" in notes[0]
    assert "s3cret" not in notes[0] + caplog.text


@pytest.mark.parametrize(
    ("plugin", "url", "key"),
    [
        ("discord.NotifyDiscord", f"https://discord.com/api/webhooks/{'1' * 18}/s3cret{'a' * 60}", "content"),
        ("google_chat.NotifyGoogleChat", "https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=s3cret", "text"),
    ],
    ids=["Discord", "Google Chat"],
)
def test_a_chat_service_gets_its_own_kind_of_body_and_no_mention(webhook, plugin, url, key, monkeypatch, caplog):
    monkeypatch.setattr(f"apprise.plugins.{plugin}.notify_url", os.environ["OLAI_WEBHOOK_URL"])
    monkeypatch.setattr(f"apprise.plugins.{plugin}.request_rate_per_sec", 0)
    monkeypatch.setenv("OLAI_WEBHOOK_URL", url)
    webhook.statuses = [503]
    with caplog.at_level("DEBUG", "apprise"), reporting_to(notes := Notes()):
        module.announce("failed", "toy", "@everyone <users/all> broke")
    _, message = webhook.messages
    assert message[key].startswith("A run of toy failed.") and "event" not in message
    assert "@everyone" not in message[key] and "<users" not in message[key]
    assert (notes, "s3cret" in caplog.text) == ([], False)


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:1", "socks://127.0.0.1:1"])
def test_proxy_settings_that_httpx_cannot_parse_stop_no_request(webhook, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy)
    monkeypatch.setenv("no_proxy", "fd00::/8, [::1],::1,10.0.0.0/8,127.0.0.1")
    module.announce("promoted", "toy", "Better.", 2)
    assert len(webhook.messages) == 1
