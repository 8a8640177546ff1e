"""A page that clones where it starts may look for the clone under `~`."""

import pytest

from tests.harness.emulator.test_rehearsal import rehearse  # noqa: F401 (a fixture)


@pytest.mark.parametrize(("before", "status"), [("true", 0), ("mkdir work\ncd work", 1)])
def test_only_a_clone_made_at_the_start_is_at_home(site, rehearse, before, status):  # noqa: F811
    config = site.root / "doctorial.yaml"
    config.write_text(f"{config.read_text()}\npages: {{page.md: {{start: empty}}}}\n")
    outcome = rehearse(f"{before}\ngit clone file:///absent/lab.git\ntest -f ~/lab/pyproject.toml")
    assert outcome.status == status, outcome.said
