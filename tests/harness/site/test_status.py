"""`doctorial status`."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.harness.archive.bucket_server import bucket

__all__ = ["bucket"]

STEP = "```bash {.test}\ntest ! -e broken\n```\n\n"


def status(site, *words):
    outcome = site.command("status", "--json", site.root.parent / "status.json", *words)
    assert outcome.status == 0, outcome.said
    report = json.loads((site.root.parent / "status.json").read_text())
    assert report["version"] == 1
    return {page["path"].removeprefix("docs/"): page for page in report["pages"]}, outcome.said


def test_every_page_is_listed_with_its_tested_blocks_and_one_that_cannot_be_read_stops_nothing(site):
    site.write(STEP + '```bash {.test skip="slow"}\nls\n```\n\n```bash\nls\n```\n\n```yaml\na: b\n```\n', "docs/a.md")
    site.write("```bash\nls\n```\n", "docs/untested.md")
    site.write("```bash {.test timeout=soon}\nls\n```\n", "docs/slip.md")
    site.write("", "docs/binary.md").write_bytes(b"\xff\0\xfe\0\0")
    site.write(STEP, "docs/old/b.md"), site.write(STEP, "recipes/c.md")
    site.write("exclude: [docs/old]\npages: {'recipes/**': {timeout: 5m}}", "doctorial.yaml")
    pages, said = status(site)
    assert list(pages) == ["a.md", "binary.md", "slip.md", "untested.md", "recipes/c.md"]
    counts = [pages["a.md"][name] for name in ("blocks_tested", "blocks_skipped", "blocks", "mark", "last")]
    assert counts == [1, 1, 3, "never", None]
    assert "docs/slip.md:1" in pages["slip.md"]["problem"] and "docs/slip.md:1" in said
    assert "docs/a.md 1 of 3, 1 skipped - - never run" in " ".join(said.split())
    assert "5 pages: 2 never run, 2 unreadable, 1 untested." in said


def test_the_last_result_outlives_prose_and_says_when_the_steps_have_changed(site):
    site.write(STEP, "docs/a.md"), site.write(STEP, "elsewhere.md")
    site.run("docs/a.md", "elsewhere.md")
    site.write("", "broken")
    run = site.run("docs/a.md").report["pages"][0]["run"]
    site.write(f"Words.\n\n{STEP}", "docs/a.md")
    pages, _ = status(site)
    page, last = pages["a.md"], pages["a.md"]["last"]
    assert (last["status"], last["run"], last["changed_since"], page["runs"]) == ("failed", run, False, 2)
    assert pages["elsewhere.md"]["last"]["status"] == "passed"
    site.write(STEP * 2, "docs/a.md")
    assert "on local, changed since" in status(site)[1]


def test_a_later_pass_of_another_tab_hides_no_failure(site):
    tabs = (f'=== "{word}"\n\n    ```bash {{.test}}\n    {word}\n    ```\n\n' for word in ("false", "true"))
    site.write("".join(tabs), "docs/a.md")
    site.run("docs/a.md")
    assert "failed [false]" in status(site)[1]


def test_a_required_page_has_the_result_of_the_run_that_it_was_part_of(site):
    site.write("```bash {.test}\ntrue\n```\n", "docs/first.md")
    site.write(f"---\ntutorial: {{requires: [first.md]}}\n---\n{STEP}", "docs/a.md")
    site.run("docs/a.md")
    site.write("", "broken")
    site.run("docs/a.md")
    pages, _ = status(site)
    assert (pages["first.md"]["last"]["status"], pages["first.md"]["last"]["part_of"]) == ("passed", "docs/a.md")
    assert (pages["first.md"]["runs"], pages["a.md"]["last"]["status"]) == (0, "failed")


def test_flaky_is_a_pass_at_a_later_try_or_of_the_same_commit_and_not_a_fix(site):
    def commit():
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for words in (["init", "-q"], ["add", "docs"], ["commit", "--allow-empty", "-qm", "change"]):
            subprocess.run([*git, *words], check=True)

    def flakiness_after(*runs):
        for words in runs:
            site.run("docs/a.md", *words)
        page = status(site)[0]["a.md"]
        return page["flaky_runs"], page["runs"]

    site.write("```bash {.test}\nif [ -e broken ]; then rm broken; false; fi\n```\n", "docs/a.md")
    commit(), site.write("", "broken")
    assert flakiness_after(["--retries", "1"]) == (1, 1)
    site.write("", "broken")
    assert flakiness_after([], []) == (2, 3)
    site.write("", "broken"), site.run("docs/a.md"), commit()
    assert flakiness_after([]) == (2, 5)


def test_chip_hours_add_up_and_a_damaged_run_is_named(site):
    site.write(STEP, "docs/a.md")
    for fields in ({"chip_hours": 1.25}, {"chip_hours": 2}, {"steps": 3}):
        path = Path(site.run("docs/a.md", "--archive", "out").report["pages"][0]["archive"], "manifest.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    pages, said = status(site, "--archive", "out")
    assert (pages["a.md"]["chip_hours"], pages["a.md"]["mark"], "damaged" in said) == (3.25, "unknown", True)
    assert site.command("status", "--archive", "otu").status == 2


def test_it_reads_the_profile_s_bucket(site, bucket):
    site.write(STEP, "docs/a/README.md"), site.write(STEP, "docs/b/README.md")
    site.write("clusters: {lab: {kind: local, archive: 'gs://logs/ci'}}", "doctorial.yaml")
    site.run("docs", cluster="lab")
    shutil.rmtree(site.root / ".doctorial")
    assert "2 pages: 2 passed." in status(site, "--cluster", "lab")[1]
    bucket.fault = lambda *_: 503
    down = site.command("status", "--cluster", "lab")
    assert (down.status, "the bucket cannot be read" in down.said) == (2, True)


def test_a_page_that_run_passes_over_is_not_called_unreadable(site):
    site.write('--8<-- "generated.md"\n\n```bash\nls\n```\n', "docs/a.md")
    site.write("```bash {.tset}\nls\n```\n", "docs/b.md")
    assert "2 pages: 1 untested, 1 unreadable." in site.command("status").said
