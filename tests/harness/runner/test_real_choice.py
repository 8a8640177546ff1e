"""What a real profile leaves out or asks about. Nobody consents here, so no cluster is needed."""

import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from doctorial.runner.adopted import OLD_COMMENT

REAL = """\
  tpu:
    kind: real
    project: demo
    location: us-east5-a
    cluster: c
    tpu_type: v5p-8
    bucket: demo-bucket
    max_chip_hours: 1
    secrets: {HF_TOKEN: {secret_manager: hf}}
"""
TPU = ("--cluster", "tpu")
LEFT_OUT = "runs only on"
UNTAGGED = {
    "top": "# A\n\nRun:\n\n```bash\npip install jax\n```\n",
    "needs no rehearsal": "# A\n\n```bash\ngcloud auth list\n```\n",
}


@pytest.fixture(autouse=True)
def calls(site, tmp_path, monkeypatch):
    """The file in which stand-ins for the cloud's tools note that they were called."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("gcloud", "kubectl", "xpk"):
        (folder / name).write_text(f"#!/bin/sh\necho {name} >> {tmp_path}/calls\nexit 1\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return tmp_path / "calls"


def adopt(site, page=UNTAGGED["top"], *, has_config=False):
    site.write(page, "docs/a.md")
    if has_config:
        site.write(f"clusters:\n{REAL}", "doctorial.yaml")
    site.command("init", "--write", "--no-baseline")
    if not has_config:
        Path("doctorial.yaml").write_text(
            Path("doctorial.yaml").read_text().replace("clusters:\n", f"clusters:\n{REAL}", 1)
        )


def would_run(site, *words):
    said = site.command("run", *TPU, *words).said
    assert ("needs your consent" in said) != (LEFT_OUT in said), said
    return "needs your consent" in said


@pytest.mark.parametrize("has_config", [False, True])
@pytest.mark.parametrize("kind", UNTAGGED)
def test_a_page_that_init_tagged_does_not_run_for_real(site, kind, has_config):
    adopt(site, UNTAGGED[kind], has_config=has_config)
    assert not would_run(site) and not would_run(site, "docs/a.md")
    assert site.command("check").status == 0


def test_until_it_lists_the_profile(site):
    adopt(site)
    config = Path("doctorial.yaml")
    config.write_text(config.read_text().replace("[rehearsal]", "[rehearsal, tpu]"))
    assert would_run(site)


def test_a_wider_key_that_lists_the_profile_is_not_enough(site):
    site.write(UNTAGGED["top"], "docs/a.md")
    site.write(f"clusters:\n{REAL}pages:\n  docs/**: {{clusters: [tpu]}}\n", "doctorial.yaml")
    site.command("init", "--write", "--no-baseline")
    assert not would_run(site)


def test_a_page_that_was_tagged_by_hand_before_still_runs(site):
    site.write("<!-- test -->\n\n```bash\ntrue\n```\n", "docs/mine.md")
    site.write(UNTAGGED["top"], "docs/b.md")
    adopt(site)
    assert would_run(site, "docs/mine.md") and not would_run(site, "docs/b.md")


def test_a_page_whose_only_steps_init_tagged_in_an_included_file_is_left_out(site):
    site.write(UNTAGGED["top"], "docs/part.md")
    adopt(site, "# A\n\n```{include} part.md\n```\n")
    assert not would_run(site)


def test_a_page_that_the_first_release_may_have_tagged_is_neither_run_nor_passed_over(site, calls):
    rehearsal = f"  {OLD_COMMENT}\n  rehearsal: {{kind: emulated, rehearse: {{workloads: true}}}}\n"
    config = site.write(f"clusters:\n{rehearsal}{REAL}", "doctorial.yaml")
    site.write("<!-- test -->\n\n```bash\ntrue\n```\n", "docs/a.md")
    outcome = site.run("docs", "--yes", cluster="tpu")
    assert (outcome.status, outcome.report["pages"][0]["status"], calls.exists()) == (2, "refused", False)
    assert would_run(site, "docs/a.md")
    config.write_text(config.read_text().replace(OLD_COMMENT, ""))
    assert would_run(site)


def test_a_change_and_pytest_leave_it_out_too(site, calls):
    git = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first"
    subprocess.run(git, shell=True, check=True)
    adopt(site)
    assert not would_run(site, "--changed", "HEAD", "--yes")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-rs",
        "--tutorials",
        "--tutorials-cluster=tpu",
        "--tutorials-yes",
        "docs",
    ]
    assert LEFT_OUT in subprocess.run(command, capture_output=True, text=True).stdout
    assert not calls.exists()


def test_a_shell_asks_before_it_calls_any_tool(site, calls):
    site.write(f"clusters:\n{REAL}", "doctorial.yaml")
    piped = site.start("shell", *TPU, stdin=subprocess.PIPE)
    assert "needs your consent" in piped.communicate("touch ran")[0] and piped.returncode == 2
    for answer in ("", "y"):
        assert not calls.exists()
        shell = pexpect.spawn(sys.executable, ["-m", "doctorial", "shell", *TPU], timeout=60)
        shell.expect_exact("Open it? [y/N]")
        shell.sendline(answer)
        shell.expect(pexpect.EOF)
    assert calls.exists()
