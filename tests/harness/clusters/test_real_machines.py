"""TPU VMs and queued resources that a page makes on a real profile."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.real_path

AT = "--project demo-project --zone us-east5-a"
CLEAN = ("clean", "--cluster", "tpu")
NODES = "--accelerator-type v5p-8 --runtime-version v2-alpha-tpuv5"


def create(name, flags=""):
    return f"gcloud compute tpus tpu-vm create {name} {AT} --accelerator-type v5p-8 --version v2-alpha-tpuv5 {flags}"


def delete(name):
    return f"gcloud compute tpus tpu-vm delete {name} {AT} --quiet"


def colleague(cloud, script):
    """Someone else, who talks to the same APIs with no harness between."""
    variables = {**cloud.environment, "PATH": f"{cloud.stand_ins}:{cloud.environment['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def listed(cloud, group="tpus tpu-vm"):
    place = AT.replace("--zone", "--zones") if group == "instances" else AT
    found = json.loads(colleague(cloud, f"gcloud compute {group} list {place} --format json"))
    return {one["name"].rpartition("/")[2]: one for one in found}


def start_and_pause(site, commands, seconds=60):
    """The page runs the commands, and then waits for the file `go`."""
    site.step(f"{commands}\ntouch up\nuntil [ -e go ]; do sleep 0.1; done")
    run = site.start("run", "--cluster", "tpu", "--yes", "page.md")
    site.wait_for(lambda: (site.root / "up").exists() or run.poll() is not None, seconds)
    assert run.poll() is None, run.communicate()[0]
    return run


def go_on(site, run):
    site.write("", "go")
    return run.communicate(timeout=120)[0], run.returncode


def test_a_failed_page_loses_its_tpu_vms_however_it_made_them_and_a_colleague_keeps_theirs(real, site, cloud):
    colleague(cloud, create("theirs"))
    site.write(f"PATH=/usr/bin:/bin\n{cloud.stand_ins}/{create('scripted', '--async')}", "make.sh")
    alpha = create("alpha", "--labels team=docs").replace("gcloud", "gcloud alpha")
    show = f"gcloud compute tpus tpu-vm describe alpha {AT}"
    site.step(f"bash make.sh\n{alpha}\n{show}\n{create('theirs')} || true\nfalse  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "team: docs" in outcome.log()
    assert (list(listed(cloud)), real.journals()) == (["theirs"], [])
    assert all(f'The TPU VM "{name}" was deleted.' in outcome.said for name in ("scripted", "alpha"))
    page = outcome.report["pages"][0]
    assert page["chip_hours"] > 0
    in_ledger = [entry["subject"] for entry in page["ledger"] if "deleted by the harness" in entry["detail"]]
    assert in_ledger == ['the TPU VM "scripted"', 'the TPU VM "alpha"']


def test_a_page_may_delete_its_own_and_what_it_leaves_goes_even_if_the_run_is_kept(real, site, cloud):
    site.step("\n".join([create("vm"), delete("vm"), create("vm")]))
    outcome = real.run("page.md", "--keep")
    assert outcome.status == 0, outcome.said
    assert outcome.said.count('The TPU VM "vm" was deleted.') == 1 and "No machine is kept" in outcome.said
    assert (listed(cloud), real.journals()) == ({}, [])


def test_a_page_may_not_delete_a_machine_that_it_did_not_make(real, site, cloud):
    colleague(cloud, create("theirs"))
    site.step(f"{delete('theirs')} || true  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert 'tried to delete the TPU VM "theirs", which this run did not make' in outcome.said
    assert list(listed(cloud)) == ["theirs"]


def test_machines_that_others_make_meanwhile_stay_even_under_the_pages_name(real, site, cloud):
    run = start_and_pause(site, create("vm"))
    site.wait_for(lambda: json.loads(real.journals()[0].read_text())["workloads"][0]["details"]["created"])
    colleague(cloud, "\n".join([create("meanwhile"), delete("vm"), create("vm")]))
    said, status = go_on(site, run)
    assert (status, sorted(listed(cloud))) == (0, ["meanwhile", "vm"]), said


def test_queued_resources_get_a_deadline_count_only_once_filled_and_are_deleted_with_their_vms(real, site, cloud):
    queue = f"gcloud alpha compute tpus queued-resources create {AT} {NODES}"
    site.step(f"{queue} late --node-id late --valid-after-duration 1h\nsleep 1")
    outcome = real.run()
    assert (outcome.status, outcome.report["pages"][0]["chip_hours"]) == (0, 0), outcome.said
    assert 'The queued resource "late" was deleted.' in outcome.said

    run = start_and_pause(site, f"{queue} many --node-count 3 --async\n{delete('many-2')}")
    assert list(listed(cloud)) == ["many-0", "many-1"]
    policy = listed(cloud, "tpus queued-resources")["many"]["queueingPolicy"]
    assert policy == {"validUntilDuration": "1800s"}  # the step's timeout, and two waits for workloads
    said, status = go_on(site, run)
    assert (status, listed(cloud), listed(cloud, "tpus queued-resources")) == (0, {}, {}), said


def test_the_cap_deletes_the_machine_within_it_and_stops_the_pages_after_it(real, site, cloud):
    real.profile(max_chip_hours=0.037)  # 4 chips for 33.3 seconds, of which 30.5 are kept for stopping
    wait = f"while gcloud compute tpus tpu-vm describe vm {AT} >/dev/null; do sleep 0.5; done"
    site.step(f"{create('vm')} && {wait}  # here\ntouch ran", then=f"```bash {{.cleanup}}\n{delete('vm')}\n```")
    site.write("```bash {.test}\ntouch ran\n```", "second.md")
    outcome = real.run("page.md", "second.md")
    assert site.blames(outcome)
    assert 'the TPU VM "vm" was stopped at the cap of 0.037 chip-hours' in outcome.said
    assert 0.003 < outcome.report["pages"][0]["chip_hours"] <= 0.037
    assert (len(outcome.failures), listed(cloud), (site.root / "ran").exists()) == (1, {}, False)


def test_a_request_whose_nodes_could_not_be_stopped_within_the_cap_is_not_sent(real, site, cloud):
    real.profile(max_chip_hours=0.05)  # enough to stop one of them
    site.step(f"gcloud compute tpus queued-resources create two {AT} {NODES} --node-count 2 || true  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "its 8 chips could not be stopped within the cap" in outcome.said
    assert "was deleted" not in outcome.said and not listed(cloud, "tpus queued-resources")


def test_a_machine_that_cannot_be_deleted_fails_the_page_with_the_command_that_removes_it(real, site, cloud):
    real.profile(connection_timeout="1s")
    cloud.hook("gcloud", "[[ $4 != delete ]] || { echo 'ERROR: PERMISSION_DENIED' >&2; exit 1; }")
    site.step(create("vm"))
    outcome = real.run()
    assert outcome.status == 1
    assert 'The TPU VM "vm" MAY STILL BE RUNNING, since it could not be deleted: access is denied' in outcome.said
    assert site.command(*CLEAN, "--yes").status == 1 and real.journals()
    (command,) = [line for line in outcome.report["pages"][0]["notes"] if line.startswith("  gcloud")]
    colleague(cloud, f"{command} --quiet")
    assert not listed(cloud)


def test_after_a_crash_clean_removes_the_runs_machines_and_no_others(real, site, cloud):
    real.profile(poll_interval="10m")  # so the harness has never seen them
    queue = f"gcloud compute tpus queued-resources create queued {AT} {NODES} --node-id node"
    run = start_and_pause(site, "\n".join([create("vm"), create("reused"), queue]))
    run.kill()
    run.wait()
    colleague(cloud, "\n".join([delete("reused"), create("reused"), create("theirs")]))

    for flags, status in ((["--dry-run"], 0), ([], 2)):
        listing = site.command(*CLEAN, *flags)
        assert (listing.status, len(listed(cloud))) == (status, 4)
        assert 'TPU VM "vm" in us-east5-a: READY, with 4 chips' in listing.said
        assert 'queued resource "queued"' in listing.said
        assert "theirs" not in listing.said and "reused" not in listing.said
    assert site.command(*CLEAN, "--yes").status == 0
    assert (sorted(listed(cloud)), real.journals()) == (["reused", "theirs"], [])
    assert not listed(cloud, "tpus queued-resources")
