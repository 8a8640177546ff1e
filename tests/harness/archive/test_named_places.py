"""A run reaches the place that was named, or the command says that it did not."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from doctorial.archive.bucket import BucketAddress
from doctorial.archive.destinations import upload
from doctorial.emulator.serving import Acceptor
from tests.harness.archive.bucket_server import URL

RELEASED = Path(__file__).parents[2] / "released" / "runs"
STEP = "```bash {.test}\necho hello\n```\n"


@pytest.mark.parametrize("cluster", ["emulated", "local"])
@pytest.mark.parametrize("named_by", ["flag", "profile"])
def test_a_named_bucket_is_never_emulated(site, bucket, cluster, named_by):
    site.step("true")
    site.write(f"clusters: {{{cluster}: {{archive: '{URL}/'}}}}" if named_by == "profile" else "{}", "doctorial.yaml")
    outcome = site.run("page.md", *(["--archive", URL] if named_by == "flag" else []), cluster=cluster)
    page = outcome.report["pages"][0]
    assert (outcome.status, page["archive"]) == (0, f"{URL}/{page['run']}/")
    assert bucket.names("manifest.json") == [f"ci/{page['run']}/manifest.json"]
    assert not (site.root / ".doctorial" / "buckets").exists()


def test_with_no_credentials_one_probe_decides_for_all_pages_and_the_way_to_sign_in_is_given(site, tmp_path):
    site.write(STEP, "docs/a.md"), site.write(STEP, "docs/b.md")
    probes, listener = [], socket.create_server(("127.0.0.1", 0))
    here = f"127.0.0.1:{listener.getsockname()[1]}"
    metadata_server = Acceptor(listener, lambda connection: probes.append(connection.recv(5)))
    unset = ("NO_GCE_CHECK", "GOOGLE_APPLICATION_CREDENTIALS")
    environment = {name: text for name, text in os.environ.items() if name not in unset}
    environment |= dict.fromkeys(("GCE_METADATA_IP", "GCE_METADATA_HOST"), here)
    environment |= dict.fromkeys(("API_ENDPOINT_OVERRIDE", "https_proxy", "http_proxy"), f"http://{here}")
    environment |= {"CLOUDSDK_CONFIG": str(tmp_path / "gcloud"), "no_proxy": "127.0.0.1"}
    # On a Compute Engine machine the library would go on, by the firmware's name.
    script = "from google.auth.compute_engine import _metadata; _metadata.detect_gce_residency_linux = lambda: False\n"
    script += "import sys; from doctorial.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "run", "docs", "--cluster", "local", "--archive", URL]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    metadata_server.close()
    assert (done.returncode, probes, done.stderr) == (3, [b"GET /"], "")
    assert f"{URL}: no Google credentials were found. Run `gcloud auth application-default login`" in done.stdout


def run_for_ci(site, *words):
    summary = site.root.parent / "summary.md"
    outcome = site.run("docs", "--annotations", "--summary", summary, *words)
    lines = outcome.said.splitlines()
    annotated = [line for line in lines if line.startswith("::error title=doctorial not-archived::")]
    assert summary.read_text().count("<td>not-archived</td>") == len(annotated)
    return outcome.status, len(annotated)


def test_pages_side_by_side_each_say_that_they_did_not_arrive_and_which_role_is_needed(site, bucket):
    site.write(STEP, "docs/a.md"), site.write(STEP, "docs/b.md")
    bucket.fault = lambda *_: 403
    assert run_for_ci(site, "--archive", URL, "--jobs", "2") == (3, 2)
    assert "roles/storage.objectCreator" in site.command("runs", "upload").said


def test_an_earlier_try_that_did_not_arrive_is_not_hidden_by_a_later_one_that_did(site, bucket, tmp_path):
    site.write(STEP.replace("echo hello", f"test -e {tmp_path}/again || ! touch {tmp_path}/again"), "docs/a.md")
    bucket.fault = lambda *_: 403 if len(bucket.requests) == 1 else None
    assert run_for_ci(site, "--archive", URL, "--retries", "1") == (3, 1)
    assert len(bucket.names("manifest.json")) == 1
    assert (site.command("runs", "upload").status, len(bucket.names("manifest.json"))) == (0, 2)


@pytest.mark.parametrize(("ending", "status"), [("true", 0), ("kill -INT {harness}; sleep 60", 130)])
def test_tries_are_uploaded_without_a_secret_that_only_the_last_one_found(site, bucket, tmp_path, ending, status):
    (tmp_path / "made").write_text("made-42-up\n")
    site.step(
        f"echo $(cat {tmp_path}/made)\ntest -e {tmp_path}/again || {{ touch {tmp_path}/again; false; }}\n"
        f"DB_PASSWORD=made-$((6 * 7))-up\necho $DB_PASSWORD\n{ending.format(harness=os.getpid())}"
    )
    outcome = site.run("page.md", "--archive", URL, "--retries", "1")
    assert (outcome.status, len(bucket.names("manifest.json"))) == (status, 2)
    assert b"***\n" in map(bucket.read, bucket.names(".log"))  # the first try's
    bundles = [zipfile.ZipFile(io.BytesIO(bucket.read(name))) for name in bucket.names(".zip")]
    stored = [*map(bucket.read, bucket.names()), *(one.read(name) for one in bundles for name in one.namelist())]
    assert not [data for data in stored if b"made-42-up" in data]


def test_a_refusal_that_did_not_arrive_is_reported_and_sent_later(site, bucket):
    site.write(STEP.replace("hello", "<NAME>"), "docs/a.md")
    bucket.fault = lambda *_: 403
    assert run_for_ci(site, "--archive", URL, "--yes") == (2, 1)
    bucket.fault = lambda *_: None
    assert site.command("runs", "upload").status == 0
    assert site.command("runs", "list", "--archive", URL).said.split()[1] == "refused"


def test_a_run_on_disk_is_shown_while_the_profile_s_bucket_cannot_be_read(site, bucket):
    site.write(f"clusters: {{emulated: {{archive: '{URL}'}}}}", "doctorial.yaml")
    site.step("echo kept")
    bucket.fault = lambda *_: 403
    assert site.run(cluster="emulated").status == 3
    shown = site.command("runs", "show", "--log", "step")
    assert (shown.status, shown.said.split("\n")[0], "Only the runs on this" in shown.said) == (0, "kept", True)


def test_a_run_waits_for_a_folder_that_cannot_be_written(site):
    site.write(STEP, "docs/a.md")
    in_the_way = site.write("", "../mounted")
    assert run_for_ci(site, "--archive", in_the_way / "runs") == (3, 1)
    assert site.command("runs", "upload").status == 1
    assert "No run waits" in site.command("runs", "upload", "--archive", "another").said
    in_the_way.unlink()
    assert site.command("runs", "upload").status == 0
    assert site.command("runs", "show", "--archive", in_the_way / "runs", "--log", "report.html").status == 0
    assert len(list((in_the_way / "runs").iterdir())) == 1
    assert "No run waits" in site.command("runs", "upload").said


@pytest.fixture
def emulated_by_name(site, tmp_path):
    """The released runs, where 0.1.0 put them when an emulated run named a bucket, and nowhere else."""
    for run in sorted(shutil.copytree(RELEASED, tmp_path / "released").iterdir()):
        upload(run, BucketAddress(URL, site.root / ".doctorial" / "buckets"))
    return sorted(run.name for run in RELEASED.iterdir())


@pytest.mark.parametrize("words", [(), ("--archive", URL)])
@pytest.mark.parametrize("fault", [None, 403, 404])
def test_runs_in_an_emulated_bucket_of_any_name_stay_readable(site, bucket, emulated_by_name, words, fault):
    passed, failed, _ = emulated_by_name
    bucket.fault = lambda *_: fault
    listed = site.command("runs", "list", *words)
    assert [line.split()[0] for line in listed.said.splitlines() if line[0].isdigit()] == emulated_by_name
    assert ("Only the runs on this machine" in listed.said) == bool(words and fault)
    for action in (("show", failed), ("report", failed), ("diff", passed, failed)):
        assert site.command("runs", *action, *words).status == 0


def test_they_do_not_stand_in_for_a_bucket_that_is_down(site, bucket, emulated_by_name):
    bucket.fault = lambda *_: 503
    assert site.command("status", "--archive", URL).status == 2


@pytest.mark.parametrize("words", [("--archive", URL), ("--cluster", "ci")])
def test_they_can_be_uploaded_to_the_bucket_that_was_named(site, bucket, emulated_by_name, words):
    site.write(f"clusters: {{ci: {{kind: emulated, archive: '{URL}'}}}}", "doctorial.yaml")
    assert site.command("runs", "upload", emulated_by_name[0], "--archive", "gs://logs/other").status == 0
    assert site.command("runs", "upload", *words).status == 0
    for path in filter(lambda path: path.is_file() and path.name != "upload.json", RELEASED.rglob("*")):
        assert bucket.read(f"ci/{path.relative_to(RELEASED)}") == path.read_bytes()
    assert bucket.names("manifest.json")[-1] == f"other/{emulated_by_name[0]}/manifest.json"
    assert "No run waits" in site.command("runs", "upload", *words).said


def test_a_run_that_waited_for_an_emulated_bucket_goes_to_the_one_that_was_named(site, bucket):
    killed = max(RELEASED.iterdir())
    folder = shutil.copytree(killed, site.root / ".doctorial" / "runs" / killed.name)
    (folder / "upload.json").write_text(json.dumps({"version": 1, "url": URL, "emulated": True}))
    assert site.command("runs", "upload").status == 0
    assert bucket.names("report.html") == [f"ci/{killed.name}/report.html"]
