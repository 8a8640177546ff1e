"""What happens before a real run: the check, the preview, the question, the secrets and `doctor`."""

import os
import subprocess
import sys

import pexpect
import pytest

pytestmark = pytest.mark.real_path
TOOLS = ("gcloud", "kubectl", "xpk")


def record_calls(cloud):
    for tool in TOOLS:
        cloud.hook(tool, f"touch {cloud.fault('called')}")
    return (cloud.faults / "called").exists


def test_without_a_terminal_or_yes_the_preview_is_shown_and_no_tool_is_called(real, site, cloud):
    was_called = record_calls(cloud)
    site.step(real.submit("true"))
    outcome = site.run(cluster="tpu")
    assert (outcome.status, was_called()) == (2, False)
    assert 'page.md:2: xpk submits "job": 8 chips' in outcome.said
    assert "at most 20 chip-hours" in outcome.said


@pytest.mark.parametrize(("answer", "status"), [("", 2), ("y", 0)])
def test_a_terminal_is_asked_and_the_default_is_no(real, site, answer, status):
    real.profile(in_place=True)
    site.step("touch ran")
    run = pexpect.spawn(sys.executable, ["-m", "doctorial", "run", "--cluster", "tpu", "page.md"], timeout=60)
    run.expect_exact("Run it? [y/N]")
    run.sendline(answer)
    run.expect(pexpect.EOF)
    assert (run.wait(), (site.root / "ran").exists()) == (status, not status)


def test_a_certain_error_in_the_last_block_refuses_the_run_unasked(real, site, cloud):
    was_called = record_calls(cloud)
    site.step(real.submit("true"), then="```bash {.test}\nxpk workload list --clustr x\n```")
    outcome = real.run()
    assert (outcome.status, was_called()) == (2, False)
    assert "page.md:6" in outcome.said


def test_a_page_with_such_an_error_is_left_out_and_the_others_run(real, site):
    site.step("touch ran")
    site.write("```bash {.test}\ntouch spent\nxpk workload list --clustr x\n```", "z.md")
    outcome = real.run("page.md", "z.md")
    assert (outcome.status, [page["status"] for page in outcome.report["pages"]]) == (2, ["passed", "refused"])
    assert ("Left out" in outcome.said, (site.root / "spent").exists()) == (True, False)


def test_pytest_checks_every_page_first_and_needs_consent_too(real, site):
    def run(*flags):
        command = [sys.executable, "-m", "pytest", "--tutorials", "--tutorials-cluster", "tpu", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return done.returncode, (site.root / "ran").exists(), done.stdout + done.stderr

    real.profile(in_place=True)
    site.step("touch ran")
    assert run()[:2] == (2, False)
    typo = site.write("```bash {.test}\nxpk workload list --clustr x\n```", "z.md")
    status, has_run, said = run("--tutorials-yes")
    assert (status, has_run, "z.md:2" in said) == (1, True, True)
    (site.root / "ran").unlink()
    typo.unlink()
    status, has_run, said = run("--tutorials-yes")
    assert (status, has_run, "at most 20 chip-hours" in said) == (0, True, True)


def test_secrets_reach_the_workload_and_no_file_or_output(real, site, cloud, monkeypatch, tmp_path):
    cloud.admin("printf from-the-manager | gcloud secrets create hub --data-file=- --project demo-project")
    monkeypatch.setenv("ELSEWHERE", "from-the-environment")
    unused = {"secret_manager": "missing"}
    real.profile(secrets={"HUB": {"secret_manager": "hub"}, "BOARD": {"env": "ELSEWHERE"}, "UNUSED": unused})
    submit = real.submit("COMMAND").replace("COMMAND", '"echo $HUB $BOARD"')
    site.step(f"export HUB=<HUB> BOARD=<BOARD>\ntest ${{#HUB}}-${{#BOARD}} = 16-20\n{submit}")
    outcome = real.run("--keep", "-v", "page.md")
    assert outcome.status == 0, outcome.said
    assert "*** ***" in real.host_log(outcome)
    assert "from-the-" not in outcome.said
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert real.journals()[0] in files
    assert [path for path in files if b"from-the-" in path.read_bytes()] == []


def test_doctor_passes_a_sound_cluster_and_leaves_nothing_in_its_bucket(real, site, cloud):
    outcome = site.command("doctor", "--cluster", "tpu")
    assert outcome.status == 0, outcome.said
    for subject in ("gcloud", "kubectl", "xpk: 1.16.0", "gcluster", "credentials", "cluster", "slice", "registry"):
        assert f"ok    {subject}" in outcome.said
    assert "ok    Orbax's client: tensorstore can write to gs://demo-bucket" in outcome.said
    assert "probe" not in cloud.admin("gcloud storage ls gs://demo-bucket || true")


def test_doctor_tells_what_orbax_s_client_makes_of_workload_identity(real, site, cloud, monkeypatch):
    monkeypatch.delenv("GOOGLE_AUTH_TOKEN_FOR_TESTING")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(site.write('{"type": "external_account"}', "creds.json")))
    outcome = site.command("doctor", "--cluster", "tpu")
    assert (outcome.status, "warn  Orbax's client: tensorstore cannot read" in outcome.said) == (0, True), outcome.said
    assert "export GOOGLE_AUTH_TOKEN_FOR_TESTING=$(gcloud auth application-default print-access-token)" in outcome.said
    monkeypatch.setenv("TENSORSTORE_GCS_HTTP_URL", os.environ["STORAGE_EMULATOR_HOST"] + "/elsewhere")
    said = site.command("doctor", "--cluster", "tpu").said
    assert "ok    bucket" in said and "warn  Orbax's client: tensorstore cannot write to gs://demo-bucket" in said


def test_doctor_says_how_to_mend_each_fault(real, site, cloud):
    registry = "us-east5-docker.pkg.dev/demo-project/none"
    real.profile(cluster="other", bucket="no-such", registry=registry, secrets={"HUB": {"secret_manager": "none"}})
    cloud.hook("xpk", "echo xpk_version: v0.8.0; exit")
    outcome = site.command("doctor", "--cluster", "tpu")
    assert outcome.status == 1
    for mend in (
        "pipx upgrade xpk",
        "gcloud container clusters list",
        "gcloud artifacts repositories create none",
        "gcloud auth configure-docker us-east5-docker.pkg.dev",
        "gcloud storage buckets create gs://no-such",
        "secretAccessor",
    ):
        assert mend in outcome.said
    (cloud.faults / "expired").touch()
    assert "gcloud auth login" in site.command("doctor", "--cluster", "tpu").said


def test_no_command_touches_a_real_cluster_that_it_was_not_given(real, site, cloud):
    was_called = record_calls(cloud)
    site.step("gcloud version")
    statuses = [site.command(*words).status for words in (["doctor"], ["run", "page.md"], ["clean"])]
    assert (statuses, was_called()) == ([0, 0, 2], False)
