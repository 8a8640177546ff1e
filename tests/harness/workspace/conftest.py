import pytest

from doctorial.machine.stack import can_take_writes
from doctorial.workspace import view


@pytest.fixture
def site(site, git_home, tmp_path, monkeypatch):
    site.in_place = False
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    run = site.run  # the emulated bucket goes with the run, and these tests read its logs
    site.run = lambda *words, **options: run(*(words or ["page.md"]), "--archive", tmp_path / "runs", **options)
    return site


@pytest.fixture
def large(namespaces, tmp_path, monkeypatch):
    """Makes every project count as too large to copy quickly, so that a contained page gets a view."""
    if not can_take_writes(tmp_path):
        pytest.skip("the temporary folder cannot hold an overlay's writes")
    monkeypatch.setattr(view, "FEW_FILES", 0)


@pytest.fixture(params=["copy", "view"])
def either(request):
    if request.param == "view":
        request.getfixturevalue("large")
