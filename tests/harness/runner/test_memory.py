"""A machine is never filled here: it only pretends to have little memory."""

import re
import sys
from pathlib import Path

import pytest

from doctorial.config import Profile
from doctorial.emulator.gke import memory as estimate
from doctorial.machine.peaks import peak_of, remember_peak
from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans
from doctorial.processes import capacity, memory
from doctorial.processes.memory import Use, choose, first_words
from doctorial.runner.jobs import Need, Room, need_of

MB, GB, SLOW = 10**6, 10**9, pytest.mark.slow
GREEDY = """
import sys, time
print("started", flush=True)
held = b"x" * 150_000_000
time.sleep(float(sys.argv[1]))
"""
AT = "--project demo-project --zone us-east5-a --cluster demo-cluster"


@pytest.fixture(autouse=True)
def _own_peaks(tmp_path, monkeypatch):
    monkeypatch.setattr("doctorial.machine.peaks.cache_root", lambda: tmp_path / "cache")
    monkeypatch.setattr("doctorial.machine.peaks.is_off", lambda: False)
    monkeypatch.setattr(memory, "LONGEST_PAUSE", 0.2)


@pytest.fixture
def _nearly_full(monkeypatch):
    monkeypatch.setattr(capacity, "free_bytes", lambda: 5 * MB)
    monkeypatch.setattr(memory, "SHORTEST_PAUSE", 0.2)


def submit(command, tpu_type="v5p-8", flags=""):
    return f"xpk workload create {AT} --workload w --tpu-type {tpu_type} {flags} --command '{command}'  # here"


@pytest.mark.parametrize(
    ("sizes", "free", "chosen"),
    [
        ([2 * GB, 9 * GB, GB], 400 * MB, 9 * GB),
        ([2 * GB, 9 * GB], 600 * MB, None),
        ([600 * MB], 300 * MB, None),  # a small container
        ([850 * MB], 50 * MB, 850 * MB),
        ([20 * MB, 50 * MB], 0, None),  # others have filled the machine
        ([], 0, None),
    ],
)
def test_the_largest_process_is_ended_only_when_that_saves_the_machine(sizes, free, chosen):
    use = choose([Use(size, None, None) for size in sizes], free)
    assert (use and use.size) == chosen


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("/env/bin/python3 -u -m kit.fit token=abc", "python3 -m kit.fit"),
        ("python3 tools/fit.py -m 3", "python3 tools/fit.py"),
        ("python3 -c secret.py", "python3"),
        ("/usr/bin/sort big", "sort"),
    ],
)
def test_a_program_is_named_by_its_first_words_alone(command, words):
    assert first_words(command.split()) == words


@pytest.mark.usefixtures("_nearly_full")
@pytest.mark.parametrize("tail", ["", " || true"])
def test_a_command_that_would_fill_the_machine_is_ended_as_a_gap(site, tail):
    site.write(GREEDY, "fit.py")
    site.step(f"'{sys.executable}' fit.py 60{tail}  # here\ntouch later")
    outcome = site.run()
    assert site.blames(outcome) and not Path("later").exists()
    assert outcome.failures[0]["cause"] == "gap"
    assert re.search(r"fit.py` ran out of memory here: Doctorial ended it at 0.[12] GB, with 0.0 GB left", outcome.said)


@pytest.mark.usefixtures("_nearly_full")
@pytest.mark.parametrize(
    "command", ["python3 fit.py 60", pytest.param("python3 fit.py 60 | cat; sleep 60", marks=SLOW)]
)
def test_a_workload_that_would_fill_it_is_not_restarted_and_is_not_what_must_fail(site, command):
    site.write(GREEDY, "fit.py"), site.write("clusters: {emulated: {tpu_type: v5p-8}}", "doctorial.yaml")
    site.step(submit(command, flags="--max-restarts 3"), "workload=fails", "```bash {.test}\nsleep 30\n```")
    outcome = site.run("page.md", "--archive", site.root.parent / "runs", cluster="emulated")
    assert site.blames(outcome) and outcome.failures[0]["cause"] == "gap"
    assert "on host-0, `python3 fit.py` ran out of memory here" in outcome.failures[0]["message"]
    (log,) = (site.root.parent / "runs").rglob("workloads/*/host-0.log")
    assert log.read_text().count("started") == 1


@pytest.mark.usefixtures("_nearly_full")
@pytest.mark.slow
def test_a_command_on_a_vm_that_would_fill_it_is_a_gap_though_its_status_is_hidden(site):
    vm, at = "gcloud compute tpus tpu-vm", "--zone us-east5-a --project demo-project"
    site.write(GREEDY, "fit.py")
    site.step(
        f"{vm} create a {at} --accelerator-type v5p-8 --version v2-alpha-tpuv5\n{vm} scp fit.py a: {at}\n"
        f"{vm} ssh a {at} --command 'python3 fit.py 60 || true'  # here"
    )
    outcome = site.run(cluster="emulated")
    assert site.blames(outcome) and outcome.failures[0]["cause"] == "gap"
    assert "ran out of memory here" in outcome.failures[0]["message"]


@pytest.mark.parametrize(("in_workload", "otherwise"), [(False, "page"), pytest.param(True, "workload", marks=SLOW)])
def test_sigkill_is_a_gap_only_if_the_kernel_has_counted_it(site, monkeypatch, in_workload, otherwise):
    site.write("clusters: {emulated: {tpu_type: v5p-8}}", "doctorial.yaml")
    site.write("kill -9 $$", "die.sh")
    site.step(submit("sh die.sh") if in_workload else "sh die.sh")
    for counts, cause in ((range(99), "gap"), ([7] * 99, otherwise)):
        monkeypatch.setattr(capacity, "oom_kills", iter(counts).__next__)
        (failure,) = site.run(cluster="emulated" if in_workload else "local").failures
        assert (failure["cause"], "the kernel ended it" in failure["message"]) == (cause, cause == "gap")


def test_the_kernels_count_is_that_of_the_nearest_cgroup(site, monkeypatch):
    site.write("oom 9\noom_kill 9\n", "ci/memory.events"), site.write("oom 3\noom_kill 2\n", "ci/job/memory.events")
    monkeypatch.setattr(capacity, "CGROUPS", site.root)
    monkeypatch.setattr(capacity, "MEMBERSHIP", site.write("0::/ci/job/step", "membership"))
    assert capacity.oom_kills() == 2


@pytest.mark.slow
def test_the_next_run_goes_by_what_a_workload_took(site, monkeypatch):
    monkeypatch.setenv("DOCTORIAL_HOME", str(site.root.parent / "state"))
    site.write(GREEDY, "fit.py"), site.write("clusters: {emulated: {tpu_type: v5p-32}}", "doctorial.yaml")
    page = site.step(submit("python3 fit.py 1.5", "v5p-32"))
    monkeypatch.setattr(estimate, "HOST_BYTES", MB)
    monkeypatch.setattr(estimate, "free_bytes", lambda: 500 * MB)
    assert site.run(cluster="emulated").status == 0
    (plan,) = make_plans([read_page(page)], ValueSources(), "emulated")
    assert 600 * MB < need_of(plan, Profile("emulated", "emulated")).peak < 900 * MB

    (failure,) = site.run(cluster="emulated").failures
    assert failure["cause"] == "gap" and "since one took 0.2 GB when it last ran" in failure["message"]
    assert "at most 3 hosts" in failure["fix"]
    assert site.run(cluster="emulated").status == 0


def test_a_run_that_stopped_early_does_not_lower_the_peak():
    for size, is_whole, peak in ((2 * GB, False, 2 * GB), (GB, False, 2 * GB), (GB, True, GB)):
        remember_peak("key", size, is_whole=is_whole)
        assert peak_of("key") == peak


def test_a_page_that_took_much_waits_for_memory_though_cores_are_free():
    room = Room(8, 8 * GB)
    assert room.fits(Need(1, peak=20 * GB))
    room.enter(Need(2, peak=5 * GB))
    assert [room.fits(need) for need in (Need(2), Need(2, peak=4 * GB))] == [True, False]
