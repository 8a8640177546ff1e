import json
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[2] / "released" / "runs"


def test_the_manifest_says_what_ran(site):
    site.step("echo <NAME> <A_KEY>")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "page"]):
        subprocess.run([*git, *words], check=True)
    page = site.run("page.md", "--set", "NAME=me", "--set", "A_KEY=hush-hush").report["pages"][0]
    manifest = json.loads(Path(page["archive"], "manifest.json").read_text())
    assert (manifest["version"], manifest["status"], len(manifest["page_hash"])) == (1, "passed", 64)
    assert manifest["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert {name: value["value"] for name, value in manifest["values"].items()} == {"NAME": "me", "A_KEY": "***"}
    assert manifest["ledger"][0]["fidelity"] == "real"
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_the_emulated_bucket_lasts_between_runs_and_is_what_list_and_show_read(site):
    for commands in ("echo fine", "echo broken; false"):
        site.step(commands, "#only")
        assert site.run(cluster="emulated").report["pages"][0]["archive"].startswith("gs://doctorial-archive/runs/")
    shutil.rmtree(site.root / ".doctorial" / "runs")
    assert [line.split()[1] for line in site.command("runs", "list").said.splitlines()] == ["passed", "failed"]
    assert "page.md:2: the command ended with status 1" in site.command("runs", "show").said
    assert site.command("runs", "show", "--log", "only").said == "broken\n"


def test_diff_shows_the_page_values_versions_and_first_differing_step(site, monkeypatch):
    site.step("echo same", then="```bash {.test #second}\necho <N>\n```")
    site.run("page.md", "--set", "N=1")
    site.step("echo same", then="```bash {.test #second}\necho <N>; false\n```")
    (site.root / "packages" / "some_tool-2.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(site.root / "packages")
    site.run("page.md", "--set", "N=2")
    said = site.command("runs", "diff").said
    for words in ("+echo <N>; false", "N: 1 -> 2", "some-tool: (none) -> 2.0", "second (page.md:5): passed -> failed"):
        assert words in said


@pytest.mark.parametrize("fault", [403, 503, "reset"])
def test_a_run_that_cannot_be_uploaded_stays_on_disk_until_one_command_sends_it(site, bucket, fault):
    bucket.fault = lambda *_: fault
    site.step("echo kept")
    outcome = site.run("page.md", "--archive", "gs://logs/ci")
    assert (outcome.status, outcome.log()) == (3, "kept\n")
    assert "doctorial runs upload" in outcome.report["pages"][0]["notes"][0]
    assert site.command("runs", "upload").status == 1

    bucket.fault = lambda *_: None
    assert "uploaded to gs://logs/ci/" in site.command("runs", "upload").said
    assert "No run waits" in site.command("runs", "upload").said
    assert site.command("runs", "show", "--archive", "gs://logs/ci", "--log", "step").said == "kept\n"


@pytest.mark.parametrize(("text", "words"), [('{"version": 1,', "damaged"), ('{"version": 9}', "Upgrade doctorial")])
def test_an_unreadable_run_is_named_and_hides_no_other(site, text, words):
    shutil.copytree(RELEASED, site.root / "out")
    site.write(text, "out/20200101-000000-old-000000/manifest.json")
    said = site.command("runs", "list", "--archive", "out").said
    assert words in said
    assert "failed" in said
    assert site.command("runs", "show", "old", "--archive", "out").status == 2
