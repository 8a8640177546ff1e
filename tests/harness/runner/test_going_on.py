"""--from takes up the project's edits, and removes the workloads of the steps that it repeats."""

import os

import pytest

from tests.harness.runner.test_workloads import SET_UP, submit


def test_edits_are_taken_up_and_what_the_page_made_stays(site):
    for name in ("edited", "old/deleted", "touched", "both", "script", "deleted-but-changed"):
        site.write("old\n", name)
    prepare = "for name in made clash touched both deleted-but-changed; do echo page > $name; done; chmod +x script"
    look = "test -e new/added\n./script\ntest ! -e old\ngrep . edited new/added made clash touched both deleted-*"
    site.step(prepare, then=f"```bash {{.test #look}}\n{look}\n```")
    assert site.run("page.md", "--keep", cluster="emulated").status == 1
    for name in ("edited", "new/added", "both", "clash"):
        site.write("new\n", name)
    site.write("true\n", "script")
    os.utime(site.root / "touched", (1, 1))
    for name in ("old/deleted", "deleted-but-changed"):
        (site.root / name).unlink()
    (site.root / "old").rmdir()
    outcome = site.run("page.md", "--from", "look", "--archive", "../out", cluster="emulated")
    assert outcome.status == 0, outcome.said
    found = "edited:new new/added:new made:page clash:page touched:page both:new deleted-but-changed:page"
    assert outcome.log(1).split() == found.split()
    assert "the step that changes them: both\n" in outcome.said


def test_the_loop_can_go_round_and_removes_only_the_workloads_of_the_repeated_steps(site):
    train = submit("bash train.sh").replace("$SLICE", "$AT --tpu-type <TPU_TYPE> --base-docker-image <BASE_IMAGE>")
    steps = {
        "": submit("true", "data"),
        "#train": f"{train}\nxpk workload list $AT --wait-for-job-completion job",
        "workload=stopped": f"{submit('sleep 90', 'server')}\nkubectl get jobset data\ntest -e mended",
    }
    site.write(SET_UP + "".join(f"```bash {{.test {tags}}}\n{text}\n```\n" for tags, text in steps.items()))
    site.write("exit 3", "train.sh")
    assert "status 3" in site.run("page.md", "--keep", cluster="emulated").said
    site.write("exit 0", "train.sh")
    outcome = site.run("page.md", "--keep", "--from", "train", cluster="emulated")
    assert [step["status"] for step in outcome.steps[2:]] == ["passed", "failed"], outcome.said
    site.write("", "mended")
    outcome = site.run("page.md", "--from", "train", cluster="emulated")
    assert outcome.status == 0, outcome.said
    assert [one["name"] for one in outcome.report["pages"][0]["workloads"]] == ["data", "job", "server"]


def write_steps(site, *steps):
    site.write(SET_UP + "".join(f"```bash {{.test {tags}}}\n{text}\n```\n" for tags, text in steps))


def test_each_step_that_runs_again_starts_in_the_folder_where_it_did_before(site):
    site.write("echo up", "serve.sh")
    site.write("exit 1", "app/src/train.sh")
    steps = {".background ready=up": "bash serve.sh", "": "cd app", "#train": "cd src\nbash train.sh"}
    site.write("".join(f"```bash {{.test {tags}}}\n{text}\n```\n" for tags, text in steps.items()))
    assert site.run("page.md", "--keep").status == 1
    assert site.run("page.md", "--keep", "--from", "train").failures[0]["line"] == 9
    site.write("exit 0", "app/src/train.sh")
    outcome = site.run("page.md", "--from", "train")
    assert outcome.status == 0, outcome.said


def test_workloads_follow_their_steps_when_a_new_block_renumbers_them(site):
    data, look = ("", submit("true", "data")), ("", "kubectl get jobset data")
    write_steps(site, data, ("", submit("exit 3")), look)
    assert "--from step-3" in site.run("page.md", "--keep", cluster="emulated").said
    write_steps(site, ("", "echo new"), data, ("", submit("true")), look)
    outcome = site.run("page.md", "--from", "step-4", cluster="emulated")
    assert outcome.status == 0, outcome.said
    assert [one["step"] for one in outcome.report["pages"][0]["workloads"]] == ["step-3", "step-4"]


def test_renaming_a_step_does_not_lose_its_failed_workload(site):
    write_steps(site, ("#old", submit("exit 3")), ("#last", "true"))
    assert site.run("page.md", "--keep", cluster="emulated").status == 1
    write_steps(site, ("#new", submit("exit 3") + " # here"), ("#last", "true"))
    assert site.blames(site.run("page.md", "--from", "last", cluster="emulated"))


@pytest.mark.parametrize(
    ("before", "after", "is_said"), [("false", "false", True), ("true", "echo edited", True), ("true", "true", False)]
)
def test_an_earlier_step_that_has_not_passed_as_it_reads_now_is_pointed_out_each_time(site, before, after, is_said):
    last = "```bash {.test #last}\ntrue\n```"
    site.step(before, "#first", last)
    site.run("page.md", "--keep")
    site.step(after, "#first", last)
    for _ in range(2):
        assert ("Step first is new or edited" in site.run("page.md", "--keep", "--from", "last").said) == is_said


@pytest.mark.parametrize(("name", "status"), [("job", 0), ("jbo", 1)])
def test_a_step_that_deletes_a_workload_and_submits_it_again_can_be_repeated(site, name, status):
    delete = "xpk workload delete $AT --workload"
    write_steps(site, ("", submit("true")), ("#again", f"{delete} job\n{submit('exit 3')}"))
    assert site.run("page.md", "--keep", cluster="emulated").status == 1
    write_steps(site, ("", submit("true")), ("#again", f"{delete} {name}\n{submit('true')}"))
    outcome = site.run("page.md", "--from", "again", cluster="emulated")
    assert outcome.status == status, outcome.said


def test_cleanup_may_kill_a_job_that_ended_with_the_kept_run(site):
    rest = "```bash {.test #last}\ntest -e mended\n```\n```bash {.cleanup}\nkill $SERVER\ntouch cleaned\n```"
    site.step("sleep 600 &\nSERVER=$!", then=rest)
    assert site.run("page.md", "--keep").status == 1
    site.write("", "mended")
    outcome = site.run("page.md", "--from", "last")
    assert (outcome.status, (site.root / "cleaned").exists()) == (0, True), outcome.said
