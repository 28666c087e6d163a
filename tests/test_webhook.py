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
