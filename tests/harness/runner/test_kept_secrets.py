"""The private folder of a run holds no secret in the clear once the run is over, however it ended."""

import os
from pathlib import Path

import psutil
import pytest

from doctorial.runner.scratch import Scratch, sweep

LITERAL, MADE, UNUSED = "literal-8c1f03b7", "made-42-9d2e71aa", "unused-55e0c9d4"
PAGE = f"""
    ```bash {{.test #first}}
    export HF_TOKEN={LITERAL}
    export DB_PASSWORD=made-$((6 * 7))-9d2e71aa
    echo "$DB_PASSWORD" > note.txt; chmod 400 note.txt
    login() {{ echo {LITERAL}; }}
    xpk workload create --workload job --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER> \\
      --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE> --env "PASS=$DB_PASSWORD" --command 'echo "$PASS"'
    unset DB_PASSWORD
    ```
    ```bash {{.test #second}}
    cat note.txt > later.txt
    echo waiting; sleep <PAUSE>
    cat note.txt
    test "$(login) $HF_TOKEN" = "{LITERAL} {LITERAL}"
    test "$(cat note.txt)" = made-$((6 * 7))-9d2e71aa
    ```
    ```bash {{.cleanup}}
    export OTHER_TOKEN={UNUSED}
    ```
"""


@pytest.fixture(autouse=True)
def page(site, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(site.root.parent / "state"))
    site.write(PAGE)


def holders(site):
    found = []
    for path in (Path(folder, name) for folder, _, names in os.walk(site.root.parent) for name in names):
        try:
            data = path.read_bytes() if path.is_file() and path != site.root / "page.md" else b""
        except FileNotFoundError:  # the janitor is at work
            continue
        found += [path for secret in (LITERAL, MADE, UNUSED) if secret.encode() in data]
    return found


def run(site, *words):
    return site.run("page.md", "--set=PAUSE=0", *words, cluster="emulated")


def killed(site, *words, with_janitor=False):
    process = site.start("run", "page.md", "--set=PAUSE=600", "--archive=killed", *words)
    site.wait_for(lambda: any("waiting" in log.read_text() for log in site.root.glob("killed/*/steps/*.log")))
    assert holders(site)
    children = psutil.Process(process.pid).children()
    for janitor in (child for child in children if with_janitor and "doctorial-janitor" in child.cmdline()):
        janitor.kill()
    process.kill()
    process.wait()


def test_a_kept_run_holds_no_secret_and_goes_on_with_all_of_them(site):
    assert run(site, "--keep").report["status"] == "kept"
    assert not holders(site)
    again = run(site, "--from", "second", "--keep", "--archive=logs")
    assert (again.status, again.log(1)) == (0, "waiting\n***\n"), again.said
    assert "page.md" not in " ".join(note for note in again.report["pages"][0]["notes"] if "Kept" not in note)
    assert not holders(site)


def test_a_shell_on_a_kept_run_has_its_secrets_and_leaves_none(site):
    run(site, "--keep")
    shell = site.start("shell", "page.md", "--set=PAUSE=0", stdin=-1)
    assert f"{LITERAL} {MADE}" in shell.communicate('echo "$HF_TOKEN $(cat note.txt)"\n', timeout=60)[0]
    assert not holders(site)


def test_without_its_key_a_kept_run_is_refused_and_stays(site):
    run(site, "--keep")
    key = site.root.parent / "state/doctorial/kept.key"
    assert key.stat().st_mode & 0o777 == 0o600
    saved = key.rename(key.with_name("saved"))
    refused = run(site, "--from", "second")
    assert (refused.status, "cannot be read: the key has changed" in refused.said) == (2, True)
    saved.replace(key)
    assert run(site, "--from", "second").status == 0


@pytest.mark.parametrize(
    ("in_the_way", "fix"), [("state", "Set XDG_STATE_HOME"), ("state/doctorial/kept.key", "Delete")]
)
def test_with_no_usable_key_a_run_that_has_secrets_is_cleaned_up_and_not_kept(site, in_the_way, fix):
    site.write("no key", f"../{in_the_way}")
    outcome = run(site, "--keep")
    assert ("could not be kept" in outcome.said, fix in outcome.said) == (True, True)
    assert (outcome.steps[-1]["status"], holders(site)) == ("passed", [])


@pytest.mark.parametrize(("written", "status"), [("nothing", 0), ("hf_Q$(printf aB3%.0s {1..11})", 2)])
def test_with_no_usable_key_a_run_is_kept_unless_a_file_holds_a_token(site, written, status):
    site.in_place = False
    site.write("", "../state")
    site.step(f"echo {written} > note.txt", "#only")
    assert ("not kept after all" in site.run("page.md", "--keep").said) == bool(status)
    assert site.run("page.md", "--from", "only").status == status


def test_a_run_that_was_killed_with_its_janitor_just_before_sealing_is_removed_by_the_next(site, monkeypatch):
    with monkeypatch.context() as killing:
        killing.setattr(Scratch, "_seal", lambda _: [])
        run(site, "--keep")
    assert holders(site)
    sweep()
    assert not holders(site)


def test_after_sigkill_the_folder_is_removed(site):
    killed(site)
    site.wait_for(lambda: not list(site.root.parent.glob("tmp/doctorial-run-*")))
    assert not holders(site)


def test_after_sigkill_a_kept_folder_is_sealed_again(site):
    run(site, "--keep")
    killed(site, "--from", "second")
    site.wait_for(lambda: not holders(site))
    site.wait_for(lambda: "in use" not in (outcome := run(site, "--from", "second")).said and outcome.status == 0)


def test_what_a_killed_janitor_leaves_open_is_sealed_by_the_next_run(site):
    run(site, "--keep")
    killed(site, "--from", "second", with_janitor=True)
    site.write("```bash {.test}\ntrue\n```", "other.md")
    site.run("other.md")
    assert not holders(site)
