"""Signals and a full disk."""

import errno
import json
import signal
import socket

import psutil
import pytest

from doctorial.archive import recorder

PAGE = """
    ```bash {.test}
    export NAME=job
    cd <HERE>
    echo ${STORAGE_EMULATOR_HOST##*:} > port
    setsid --fork sleep 600
    xpk workload create --workload $NAME --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER> \\
      --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE> --command 'echo training; sleep 600'
    ```
    ```bash {.test #hang}
    echo so far
    sleep 1
    sleep 600
    ```
    ```bash {.cleanup}
    sleep 0.3; touch "deleted-$NAME"
    ```
"""
SLEEPERS = 4  # the daemon, each host and the shell


@pytest.fixture
def hanging(site, contain):
    site.write(PAGE)
    site.write(f"clusters: {{emulated: {{contain: {contain}}}}}", "doctorial.yaml")
    (here := site.root / "out").mkdir()
    process = site.start("run", "page.md", "--set", f"HERE={here}", "--json", "report.json")
    site.wait_for(lambda: site.running_under(process).count(["sleep", "600"]) == SLEEPERS)
    process.descendants = psutil.Process(process.pid).children(recursive=True)
    return process


def survivors(site, process):
    return [one for one in process.descendants if site.is_running(one.pid)]


@pytest.mark.parametrize(
    ("number", "contain"), [(signal.SIGINT, "auto"), (signal.SIGTERM, "never"), (signal.SIGHUP, "auto")]
)
def test_after_a_signal_cleanup_runs_the_logs_are_archived_and_nothing_is_left(site, hanging, number):
    hanging.send_signal(number)
    said = hanging.communicate(timeout=60)[0]
    assert hanging.returncode == 130, said
    assert (site.root / "out/deleted-job").exists()
    assert survivors(site, hanging) == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int((site.root / "out/port").read_text())))
    page = json.loads((site.root / "report.json").read_text())["pages"][0]
    assert (page["status"], page["archive"][:5]) == ("interrupted", "gs://")
    assert "so far" in site.command("runs", "show", "--log", "hang").said
    assert "training" in site.command("runs", "show", "--log", page["workloads"][0]["logs"][1]).said


@pytest.mark.parametrize("contain", ["auto", "never"])
def test_after_sigkill_no_process_survives_and_the_partial_run_can_be_read(site, hanging):
    assert "running" in site.command("runs", "list").said
    hanging.kill()
    hanging.wait()
    site.wait_for(lambda: not survivors(site, hanging))
    shown = site.command("runs", "show").said
    assert "page.md: killed" in shown
    assert "hang  (started and never ended)" in shown
    assert "so far" in site.command("runs", "show", "--log", "hang").said
    assert "uploaded to gs://" in site.command("runs", "upload").said

    site.step("true")
    site.run()
    assert not list((site.root.parent / "tmp").glob("doctorial-run-*"))


def test_a_second_ctrl_c_skips_only_the_cleanup_step_that_hangs(site):
    cleanup = "```bash {.cleanup}\ntouch cleaning; sleep 600\n```\n```bash {.cleanup}\ntouch last\n```"
    site.step("touch running; sleep 600", then=cleanup)
    process = site.start("run", "page.md", "--cluster", "local")
    for name in ("running", "cleaning"):
        site.wait_for((site.root / name).exists)
        process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert (site.root / "last").exists()


def test_a_closed_console_does_not_stop_cleanup(site):
    site.step("sleep 0.2", then="```bash {.cleanup}\ntouch last\n```")
    process = site.start("run", "page.md", "--cluster", "local")
    process.stdout.close()
    process.wait(60)
    assert (site.root / "last").exists()


def test_on_a_full_disk_the_page_stops_cleanup_runs_and_the_logs_so_far_are_kept(site, monkeypatch):
    write_all = recorder._write_all

    def write_until_full(file, text):
        if "too much" in text and str(file.name).endswith(".log"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_all(file, text)

    monkeypatch.setattr(recorder, "_write_all", write_until_full)
    site.step("echo so far\necho too much\nsleep 600", then="```bash {.cleanup}\necho cleaned\n```")
    outcome = site.run()
    assert (outcome.status, outcome.log(0), outcome.log(1)) == (1, "so far\n", "cleaned\n")
    assert "No space left on device" in site.command("runs", "show").said
