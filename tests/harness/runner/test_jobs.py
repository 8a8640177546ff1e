"""`--jobs auto`."""

import sys
import sysconfig
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from doctorial.config import Profile
from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans
from doctorial.processes import capacity
from doctorial.runner.jobs import Need, Room, need_of, side_by_side

GB = 10**9
VERSION_2 = {"memory.max": 3 * GB, "memory.current": 2 * GB, "memory.stat": f"inactive_file {GB}"}
VERSION_1 = {"memory.limit_in_bytes": 3 * GB, "memory.usage_in_bytes": GB, "memory.stat": "total_inactive_file 0"}


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("membership", "files", "cores", "free"),
    [
        ("", {}, 16, 64),
        ("0::/", {"cpu.max": "max 100000", **VERSION_2, "memory.max": "max"}, 16, 64),
        ("0::/", {"cpu.max": "250000 100000", **VERSION_2}, 2, 2),
        ("0::/ci/job", {"ci/job/cpu.max": "50000 100000", **under("ci", VERSION_2)}, 1, 2),
        ("3:cpu,cpuacct:/job", {"cpu/job/cpu.cfs_quota_us": 400, "cpu/job/cpu.cfs_period_us": 100}, 4, 64),
        ("4:memory:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100, **under("memory", VERSION_1)}, 16, 2),
    ],
)
def test_the_limits_of_a_cgroup_count(site, monkeypatch, membership, files, cores, free):
    for name, text in files.items():
        site.write(str(text), name)
    monkeypatch.setattr(capacity, "CGROUPS", site.root)
    monkeypatch.setattr(capacity, "MEMBERSHIP", site.write(membership, "membership"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    assert (capacity.usable_cores(), capacity.free_bytes()) == (cores, free * GB)


@pytest.mark.parametrize(
    ("command", "tpu_type", "cores"),
    [("echo array", None, 1), ("xpk workload create", None, 2), ("gcluster job submit", "v5p-64", 8)],
)
def test_a_page_that_starts_hosts_needs_a_core_for_each(site, command, tpu_type, cores):
    (plan,) = make_plans([read_page(site.step(command))], ValueSources(), "emulated")
    assert need_of(plan, Profile("any", "emulated", tpu_type=tpu_type)).cores == cores


def test_a_page_waits_until_it_fits_and_one_that_never_would_runs_alone():
    room, shared = Room(3, 64 * GB), frozenset({Path("setup.md")})
    room.enter(Need(1, shared))
    assert [room.fits(need) for need in (Need(2), Need(3), Need(8), Need(1, shared))] == [True, False, False, False]
    room.leave(Need(1, shared))
    room.enter(Need(8))
    assert not room.fits(Need(1))


@pytest.mark.parametrize(
    ("free", "commands"),
    [
        (8 * GB, "touch {own}\nuntil test -e {other}; do sleep 0.05; done"),
        (GB, "mkdir alone\nsleep 0.3\nrmdir alone"),
    ],
    ids=["side by side", "one at a time"],
)
def test_pages_run_side_by_side_if_there_is_memory_for_it(site, monkeypatch, free, commands):
    monkeypatch.setattr(capacity, "usable_cores", lambda: 2)
    monkeypatch.setattr(capacity, "free_bytes", lambda: free)
    for own, other in ("ab", "ba"):
        site.write(f"```bash {{.test timeout=30s}}\n{commands.format(own=own, other=other)}\n```", f"docs/{own}.md")
    outcome = site.run("docs", "--jobs", "auto")
    assert (outcome.status, len(outcome.report["pages"])) == (0, 2), outcome.said


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="later Pythons read their settings under a lock")
def test_no_page_finds_pythons_settings_half_read(monkeypatch):
    read = sysconfig._init_posix
    monkeypatch.setattr(sysconfig, "_init_posix", lambda settings: (time.sleep(0.2), read(settings)))
    monkeypatch.setattr(sysconfig, "_CONFIG_VARS", None)
    context = SimpleNamespace(options=SimpleNamespace(jobs=2))
    assert all(side_by_side(context, ["EXT_SUFFIX", "SOABI"], sysconfig.get_config_var))
