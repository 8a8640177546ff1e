"""--keep, --from, --update, `shell` and `plan --script`."""

import os
import subprocess
import sys

import pexpect
import pytest

KEPT_PAGE = """
    ```bash {.test #prepare}
    export TOKEN=<TOKEN>; level=2; greet() { echo hi; }
    mkdir sub; cd sub; echo once >> runs
    gcloud storage cp runs gs://<BUCKET>/runs
    ```
    ```bash {.test #check}
    CHECK
    ```
    ```bash {.cleanup #tidy}
    touch <MARK>
    ```
"""
MENDED = 'echo "$level $(greet) ${#TOKEN} $(cat runs) $(gcloud storage cat gs://<BUCKET>/runs)"'


@pytest.fixture
def kept(site):
    """The arguments of a run that has failed and was kept."""
    arguments = ["page.md", "--set", "TOKEN=a$b-secret", "--set", f"MARK={site.root}/cleaned"]
    site.write(KEPT_PAGE.replace("CHECK", "false"))
    outcome = site.run(*arguments, "--keep", cluster="emulated")
    assert "--from check" in outcome.said
    assert not (site.root / "cleaned").exists()
    return arguments


def test_from_goes_on_with_the_same_variables_folder_and_cluster(site, kept):
    site.write("# A new first line\n" + KEPT_PAGE.replace("CHECK", MENDED).replace("\n    ", "\n"))
    outcome = site.run(*kept, "--from", "check", "--archive", "../out", cluster="emulated")
    assert [step["status"] for step in outcome.steps] == ["skipped", "passed", "passed"]
    assert outcome.log(1) == "2 hi 10 once once\n"
    assert "passed, from check on" in outcome.said
    assert (site.root / "cleaned").exists()
    assert "with --keep first" in site.run(*kept, "--from", "check", cluster="emulated").said
    assert not list((site.root.parent / "tmp").iterdir())


def test_from_the_first_cleanup_step_only_cleans_up(site, kept):
    assert site.run(*kept, "--from", "tidy", cluster="emulated").status == 0
    assert (site.root / "cleaned").exists()


def test_from_refuses_an_unknown_step_or_another_cluster_and_keeps_the_run(site, kept):
    assert "Did you mean check?" in site.run(*kept, "--from", "chek", cluster="emulated").said
    assert "Add --cluster emulated" in site.run(*kept, "--set", "BUCKET=b", "--from", "check").said
    assert site.run(*kept, "--from", "check", cluster="emulated").status == 1


def test_from_still_judges_the_workloads_of_earlier_steps(site):
    submit = "xpk workload create --workload job --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
    submit += " --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE> --command 'sleep 1; false' # here"
    site.step(submit, then="```bash {.test #next}\nfalse\n```")
    site.run("page.md", "--keep", cluster="emulated")
    site.step(submit, then="```bash {.test #next}\ntrue\n```")
    assert site.blames(site.run("page.md", "--from", "next", cluster="emulated"))


def test_shell_opens_a_kept_run(site, kept):
    shell = site.start("shell", *kept, stdin=subprocess.PIPE)
    assert "2 hi 10 once once" in shell.communicate(MENDED.replace("<BUCKET>", "$BUCKET"), timeout=60)[0]


def test_a_person_can_type_into_the_shell(site):
    shell = pexpect.spawn(sys.executable, ["-m", "doctorial", "shell"], encoding="utf-8", timeout=60)
    shell.expect_exact("(emulated)")
    shell.sendline("echo $((6 * 7)) > a; gcloud storage cp a gs://$BUCKET/ && gcloud storage cat gs://$BUCKET/a")
    shell.expect(r"\n42\r")
    shell.sendline("sh -c 'echo $((6 * 8)); exec sleep 600'")
    shell.expect("48\r")
    shell.sendintr()
    shell.expect_exact("(emulated)")
    shell.sendline("exit 3")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 3
    assert not list(site.root.iterdir())


def test_missing_values_are_asked_for_on_a_terminal(site):
    site.step("test <NAME><API_KEY> = mehush-hush; sleep 0.5")
    run = pexpect.spawn(
        sys.executable, ["-m", "doctorial", "run", "page.md", "--cluster=local"], encoding="utf-8", timeout=60
    )
    for prompt, reply in {"\nNAME: ": "me", "API_KEY: ": "hush-hush"}.items():
        run.expect_exact(prompt)
        run.sendline(reply)
    assert "hush" not in run.read()
    assert run.wait() == 0


STALE = """\
# Title\t

1. Run:

   ```bash {.test}
   echo noise; echo "step 10 at $RANDOM, loss: 2.5"; echo same; echo "key $A_KEY"
   ```

   ```text {.expect}
   step 10 at ..., loss: OLD
   ...
   same
   key OLDKEY
GONE   ```

> ```console {.test}
> $ echo é
> WAS  
> ```"""  # noqa: W291


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_update_rewrites_stale_lines_and_no_other_byte(site, encoding, newline):
    def page(**words):
        text = STALE
        for old, new in words.items():
            text = text.replace(old, new)
        return text.replace("\n", newline).encode(encoding)

    (site.root / "page.md").write_bytes(page(OLDKEY="x", OLD="1.0", GONE="   gone\n", WAS="e"))
    arguments = ["page.md", "--set", "A_KEY=hush-hush"]
    assert site.run(*arguments, "--update").status == 0
    assert (site.root / "page.md").read_bytes() == page(OLDKEY="...", OLD="2.5", GONE="", WAS="é")
    assert site.run(*arguments).status == 0


@pytest.mark.parametrize("commands", ["echo new; false", "true"])
def test_update_neither_hides_a_failure_nor_empties_an_expectation(site, commands):
    before = site.step(commands, then="```text {.expect}\nold\n```").read_text()
    assert site.run("page.md", "--update").status == 1
    assert (site.root / "page.md").read_text() == before


def test_update_refuses_a_line_that_differs_between_variants(site):
    tabs = "".join(f'=== "{name}"\n\n    ```bash {{.test}}\n    echo {name}\n    ```\n\n' for name in "ab")
    before = site.write(tabs + "```text {.expect}\nold\n```").read_text()
    assert "different lines" in site.run("page.md", "--update").said
    assert (site.root / "page.md").read_text() == before


SCRIPTED = """
    ```bash {.test .background ready=up}
    echo up; sleep 0.2; echo 7 > later; sleep 600
    ```
    ```bash {.test retry=0.05s}
    LATER=$(cat later)
    ```
    ```bash {.test exit=2}
    (exit 2)
    ```
    ```bash {.test answers="Go? => yes"}
    trap 'touch trapped' EXIT
    read -p "Go? " reply
    yes | head -1
    echo "$LATER $reply" <NOTE> <A_KEY> "loss: 2.31"
    LAST
    ```
    ```text {.expect tolerance=5%}
    7 yes a;b [c] <A_KEY> loss: 2.3
    ```
    ```bash {.cleanup}
    echo "$reply" > cleaned
    ```
"""


@pytest.mark.parametrize(
    "last", ["true", "false", "false | cat", "false && true", "export A=$(false)", "echo $NOPE", "exit 0"]
)
def test_a_script_runs_alone_with_the_same_verdict(site, last):
    site.write(SCRIPTED.replace("LAST", last))
    script = site.command("plan", "page.md", "--script", "--set", "NOTE=a;b [c]", "--set", "A_KEY=hush-hush").said
    environment = {"PATH": os.defpath, "A_KEY": "hush-hush"}
    done = subprocess.run(["bash", site.write(script, "run.sh")], env=environment, capture_output=True, timeout=60)
    assert done.returncode == (last != "true"), done.stderr
    assert (site.root / "cleaned").read_text() == "yes\n"
    assert (site.root / "trapped").exists()


def test_a_script_checks_expected_output(site):
    site.step("echo a", then="```text {.expect}\nb\n```")
    assert subprocess.run(["bash", "-c", site.command("plan", "page.md", "--script").said]).returncode == 1


def test_plan_shows_steps_and_values_and_runs_nothing(site):
    site.step("touch ran <ZONE> <NAME>", "#first timeout=5s")
    said = site.command("plan", "page.md").said
    for words in ("ZONE=us-east5-a  (cluster)", "NAME  (missing)", "first  page.md:1  (timeout 5.0s)"):
        assert words in said
    assert not (site.root / "ran").exists()


FUNCTION = 'shopt -s nullglob\nwork() {\n  test -z "$(echo *.none)"\n  %s # here\n  true\n}'


@pytest.mark.parametrize("fault", ["false", "cat missing | sort", "echo $NOPE"])
def test_a_resumed_run_has_the_pages_options_and_still_checks_inside_its_functions(site, fault):
    site.step(FUNCTION % fault, then="```bash {.test #go}\ntest -e mended\nwork\n```\n")
    assert site.run("page.md", "--keep").status == 1
    (site.root / "mended").touch()
    assert site.blames(site.run("page.md", "--from", "go"))


@pytest.mark.parametrize("fault", ["false", "cat missing | sort"])
def test_a_background_step_checks_inside_the_pages_functions(site, fault):
    site.step(FUNCTION % fault, then="```bash {.test .background ready=up}\nwork\necho up\n```\n")
    assert site.blames(site.run())


@pytest.mark.parametrize(
    ("commands", "status"),
    [
        ("ls missing &\nwait", 1),
        ("false &\nwhile kill -0 $!; do sleep 0.01; done", 1),
        ("readonly status=0\nfalse", 1),
        ("set -o pipefail\nyes | head -1", 0),
        ("sleep 60 &\nkill $!\nwait", 0),
        ("f() { true & wait; }\nexport -f f\nbash -c f", 0),
    ],
)
def test_a_script_judges_jobs_and_closed_pipes_as_a_run_does(site, commands, status):
    site.step(commands)
    site.write(site.command("plan", "page.md", "--cluster", "local", "--script").said, "run.sh")
    assert subprocess.run(["bash", "run.sh"], capture_output=True, timeout=60).returncode == status
