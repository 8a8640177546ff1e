"""`init --write` records today's faults, by a run that can change nothing."""

import json
import socket

import pytest

from doctorial.adopt import first_baseline
from doctorial.machine.refusal import why_not_contained

BASELINE = "doctorial-baseline.json"
contained = pytest.mark.skipif(bool(why_not_contained()), reason="pages are tried only where they can be contained")


def page(*commands):
    return "# Title\n\n" + "".join(f"```bash\n{command}\n```\n\n" for command in commands)


@contained
def test_the_first_gate_is_green_and_the_next_fault_is_red(site):
    good = site.write(page("gcloud auth list"), "docs/good.md")
    site.write("", "docs/beside.txt")  # so that the page gets a `folder`
    site.write(page("cat beside.txt", "gcloud auth list | grep nobody"), "docs/bad.md")
    site.write("# Only prose\n", "docs/prose.md")
    said = site.command("init", "--write").said
    assert "    1  run to their end\n    1  stop where a reader would: docs/bad.md:" in said
    assert "    1  have no block to run" in said and "doctorial run --cluster emulated --no-baseline" in said
    assert site.command("run").status == 0
    good.write_text(good.read_text().replace("auth list", 'auth list "'))
    assert site.command("run").status == site.command("check").status == 1


@contained
def test_the_pages_reach_neither_a_server_nor_a_file_of_this_computer(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        site.write(page("touch made", f"echo hello > /dev/tcp/127.0.0.1/{port}"), "docs/a.md")
        site.command("init", "--write")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "/dev/tcp" in json.loads((site.root / BASELINE).read_text())["known"][0]["text"]
    assert not (site.root / "made").exists()


@pytest.mark.parametrize(
    ("config", "refusal", "reason"),
    [
        ("clusters: {emulated: {contain: never}}", "", "the emulated profile lets pages change your files"),
        ("clusters: {emulated: {writable: [out]}}", "", "the emulated profile lets pages change your files"),
        ("version: 1", "Refused.", "they cannot be contained here"),
        ("pages: {docs/a.md: {requires: [ci/b.md]}, ci/b.md: {installed: [six]}}", "", "their `installed` needs"),
        ("pages: {docs/a.md: {installed: [six]}}", "", "their `installed` needs the network"),
    ],
)
def test_a_page_that_cannot_be_sealed_off_is_not_tried(site, monkeypatch, config, refusal, reason):
    monkeypatch.setattr(first_baseline, "why_not_contained", lambda: refusal)
    monkeypatch.setattr(first_baseline, "_run", lambda *_: pytest.fail("a page was run"))
    site.write(config, "doctorial.yaml")
    site.write("```bash {.test}\nls\n```\n", "ci/b.md")
    site.write(page("gcloud auth list"), "docs/a.md")
    said = site.command("init", "--write").said
    assert f"    1  were not tried: {reason}" in said and "--cluster emulated --write-baseline" in said
    assert not (site.root / BASELINE).exists()


def test_findings_are_accepted_only_into_a_new_baseline(site):
    site.write(page('echo "unclosed'), "docs/a.md")
    assert "see the 1 finding that" in site.command("init", "--write").said
    assert site.command("check").status == 0
    (site.root / ".github/workflows/doctorial.yml").unlink()
    site.write(page('echo "another'), "docs/b.md")
    site.command("init", "--write")
    assert site.command("check").status == 1


def test_an_interrupted_trial_says_how_to_finish_the_baseline(site, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(first_baseline, "_call", interrupt)
    site.write(page("gcloud auth list"), "docs/a.md")
    outcome = site.command("init", "--write")
    assert outcome.status == 130 and "doctorial run --cluster emulated --write-baseline" in outcome.said
