"""Retries on a real cluster lie within its consent and its cap."""

import pytest

from doctorial.clusters.real.meter import Meter

pytestmark = pytest.mark.real_path


def test_the_preview_tells_of_retries_and_no_try_starts_once_the_cap_is_reached(real, site, monkeypatch):
    site.step("printf x >> tries\nfalse", then="```bash {.cleanup}\ntest $(cat tries) = x || touch spent\n```")
    is_spent = Meter.is_spent
    monkeypatch.setattr(Meter, "is_spent", lambda meter: (site.root / "spent").exists() or is_spent(meter))
    outcome = real.run("page.md", "--retries", "4", "--jobs", "auto")
    assert (outcome.status, (site.root / "tries").read_text()) == (1, "xx"), outcome.said
    assert "up to 5 times in all" in outcome.said
    assert "could not be tried again: not started, since the cap" in outcome.said
