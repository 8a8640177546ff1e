"""pytest and the command line find the same pages, and give them the same verdicts."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from doctorial.emulator.storage import StorageServer

IN_PYTEST = {"passed": None, "failed": "failure", "refused": "failure"}
IN_PYTEST |= {"skipped": "pytest.skip", "known": "pytest.xfail"}


def page(commands="true", tags="", front=""):
    return (f"---\ntutorial: {{{front}}}\n---\n" if front else "") + f"```bash {{.test {tags}}}\n{commands}\n```\n\n"


# Each file of a project, with the status that it must get. None is for one that is no test of its own.
PROJECTS = {
    "green": {
        "doctorial.yaml": ("exclude: [docs/old]\npages: {docs/routed.md: {clusters: [emulated]}}", None),
        "pytest.ini": ("[pytest]\ntestpaths = tests\nfilterwarnings = error", None),
        "tests/helper.py": ("", None),
        "docs/prose.md": ("# Prose\n\n```bash\nfalse\n```", None),
        "docs/old/gone.md": (page("false"), None),
        "docs/_build/copy.md": (page("false"), None),
        "docs/build/images.md": (page(), "passed"),
        "docs/setup.md": (page("export READY=1"), None),
        "docs/fragment.md": (page('test "$READY"'), None),
        "docs/main.md": (page(front="requires: setup.md") + '--8<-- "docs/fragment.md"', "passed"),
        "docs/routed.md": (page("echo <UNGIVEN>", front="requires: own_setup.md"), "skipped"),
        "docs/own_setup.md": (page(), "passed"),
        "docs/real.md": (page("false", "only=real"), "skipped"),
        "docs/hidden.md": ("<!-- test\ntrue\n-->", "skipped"),
        "docs/known.md": (page("false"), "known"),
    },
    "red": {
        "docs/broken.md": (page("false"), "failed"),
        "docs/near_tag.md": ("```bash {.tset}\ntrue\n```", "refused"),
        "docs/no_value.md": (page("echo <UNGIVEN>", front="requires: setup.md"), "refused"),
        "docs/setup.md": (page(), "passed"),
    },
    "refused": {"docs/bad.md": (page(tags="timeout=soon"), "refused"), "docs/good.md": (page(), "passed")},
    "nothing passed": {"docs/real.md": (page(tags="only=real"), "skipped")},
}


@pytest.mark.parametrize("name", PROJECTS)
def test_both_give_each_page_the_same_verdict(site, name):
    for path, (text, _) in PROJECTS[name].items():
        site.write(text, path)
    wanted = {Path(path).stem: status for path, (_, status) in PROJECTS[name].items() if status}
    if "known" in wanted:
        site.run("known", "--write-baseline")
        shutil.rmtree(site.root / ".doctorial")

    outcome = site.run("docs")
    assert {Path(page["path"]).stem: page["status"] for page in outcome.report["pages"]} == wanted

    flags = ["--tutorials", "--tutorials-cluster=local", "--junitxml=../junit.xml"]
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    cases = list(ElementTree.parse("../junit.xml").iter("testcase"))
    assert sorted(case.get("name") for case in cases) == sorted(wanted), done.stdout
    for case in cases:
        status = wanted[case.get("name")]
        verdict = next((child.get("type", child.tag) for child in case if child.tag != "properties"), None)
        assert (case.find(".//property[@name='status']").get("value"), verdict) == (status, IN_PYTEST[status])
    assert (done.returncode == 0) == (outcome.status == 0) == (name == "green"), done.stdout


def test_neither_is_green_when_a_run_does_not_reach_its_archive(site, monkeypatch, tmp_path):
    site.step("true")
    with StorageServer(tmp_path / "no buckets") as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        outcome = site.run("page.md", "--archive", "gs://absent/ci", "--junit", "../j.xml", "--annotations")
        flags = ["--tutorials", "--tutorials-cluster=local", "--tutorials-archive=gs://absent/ci"]
        done = subprocess.run([sys.executable, "-m", "pytest", *flags], capture_output=True, text=True)
        site.step("false")
        assert site.run("page.md", "--archive", "gs://absent/ci").status == 1
    assert (outcome.status, outcome.report["status"]) == (3, "passed")
    assert "::error title=doctorial not-archived::" in outcome.said
    assert ElementTree.parse("../j.xml").getroot().get("errors") == "1"
    assert (done.returncode, "did not reach its archive" in done.stdout) == (3, True)
