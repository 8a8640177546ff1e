"""The page's Python on a real cluster."""

import os
import sys

import pytest

pytestmark = pytest.mark.real_path


def test_it_has_what_the_page_declares_and_nothing_of_ours(real, site):
    real.pages = {"page.md": {"installed": ["pyyaml"]}}
    real.profile()
    site.step("python3 -c 'import yaml'\n! command -v doctorial\npython3 -c 'import rich'  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "installed: [rich]" in outcome.failures[0]["fix"]


def test_a_requirement_that_cannot_be_installed_fails_at_its_line(real, site):
    site.write("not a wheel", "kit-1-py3-none-any.whl")
    front = "---\ntutorial:\n  installed:\n    - pyyaml\n    - ./kit-1-py3-none-any.whl  # here\n---\n"
    site.write(f"{front}```bash {{.test}}\ntrue\n```\n")
    outcome = real.run()
    assert site.blames(outcome) and outcome.failures[0]["cause"] == "page"


def test_a_cloud_tool_from_the_users_environment_works_with_that_environments_packages(real, site, monkeypatch):
    site.write("", "env/pyvenv.cfg")
    for name in ("xpk", "kubectl-kueue", "other"):
        site.write(f"#!{sys.executable}\nimport rich\nprint('own {name}')", f"env/bin/{name}").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.root / "env/bin"), prepend=os.pathsep)
    site.step("xpk --help\nkubectl-kueue\nother  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "own xpk" in outcome.log() and "own kubectl-kueue" in outcome.log()
