import subprocess
import sys
from xml.etree import ElementTree

import pytest


@pytest.fixture
def run(site):
    site.write("```bash {.test}\nexport READY=1\n```", "docs/part.md")
    tabs = "".join(f'=== "{name}"\n\n    ```bash {{.test}}\n    {name}\n    ```\n\n' for name in ("false", "true"))
    site.write(f"---\ntutorial: {{requires: part.md}}\n---\n{tabs}", "docs/page.md")
    site.write("```bash {.test}\ntest <N> = 1\n```", "docs/second.md")
    site.write("# No steps", "docs/index.md")

    def run(*words, flag=("--tutorials", "--tutorials-cluster=local", "--tutorials-set=N=1")):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *flag, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    return run


def test_each_variant_is_a_test_that_fails_with_the_pages_line(site, run):
    said = run("docs", "--junitxml=junit.xml")
    assert "1 failed, 2 passed" in said
    assert "docs/page.md:7: the command ended with status 1" in said
    assert ".py" not in said
    cases = ElementTree.parse(site.root / "junit.xml").iter("testcase")
    assert [case.get("name") for case in cases] == ["page[false]", "page[true]", "second"]
    assert run("docs", "--lf").splitlines()[-1].startswith("1 failed")


def test_selection_early_exit_and_xdist_work(run):
    assert "1 passed, 2 deselected" in run("docs", "-k", "true")
    assert run("docs", "-x").splitlines()[-1].startswith("1 failed in")
    assert "1 failed, 2 passed" in run("docs", "-n", "2")


def test_a_bad_page_is_a_test_that_fails_without_our_stack(site, run):
    site.write("```bash {.tset}\n```", "docs/bad.md")
    said = run("docs")
    assert 'docs/bad.md:1: unknown tag ".tset"' in said
    assert ".py" not in said


def test_without_the_flag_no_page_is_collected_and_only_the_options_are_imported(site, run):
    ours = "[name for name in sys.modules if name.startswith(('doctorial.', 'markdown_it', 'pexpect'))]"
    wanted = ["doctorial.integrations", "doctorial.integrations.pytest_plugin"]
    site.write(f"import sys\ndef test_it():\n    assert {ours} == {wanted}", "docs/test_it.py")
    assert run("docs", flag=()).splitlines()[-1].startswith("1 passed")
