"""A skipped installer may bring any program, but not a slip for a known one."""

import pytest


@pytest.mark.parametrize(("program", "causes"), [("xkp", ["page"]), ("kubcetl", ["page"]), ("hopper", [])])
def test_a_slip_fails_after_a_skipped_installer(site, program, causes):
    site.write("clusters: {rehearsal: {kind: emulated, rehearse: {skip: [curl]}}}", "doctorial.yaml")
    site.step(f"curl https://example.invalid/install.sh | sh\n{program} version")
    assert [failure["cause"] for failure in site.run(cluster="rehearsal").failures] == causes


DRY = (
    "clusters: {rehearsal: {kind: emulated, values: {PROJECT: acme-ml, ZONE: us-east5-b, CLUSTER: big, IMAGE: runner},"
)
DRY += " rehearse: {workloads: true, skip: [python3, git clone, wget]}}}"
SUBMIT = "xpk workload create --project acme-ml --zone us-east5-b --cluster big --workload job --tpu-type v6e-8"
SUBMIT += " --docker-image gcr.io/acme-ml/runner --command"


@pytest.fixture
def rehearse(site):
    site.write(DRY, "doctorial.yaml")
    site.write("import argparse\np = argparse.ArgumentParser()\np.add_argument('--steps')\np.parse_args()", "train.py")

    def run(command):
        site.step(command)
        return site.run("page.md", cluster="rehearsal")

    return run


@pytest.mark.parametrize("command", ["python3 train.py --epochs 1", f"{SUBMIT} 'python3 old/train.py'"])
def test_a_script_or_flag_that_is_gone_fails_the_page(rehearse, command):
    assert [failure["cause"] for failure in rehearse(command).failures] == ["page"]


def test_a_file_that_only_the_image_could_hold_is_in_the_ledger(rehearse):
    outcome = rehearse(f"python3 train.py --steps 1\n{SUBMIT} 'python3 theirs.py'")
    assert outcome.report["status"] == "rehearsed"
    assert any("theirs.py is not in" in entry["subject"] for entry in outcome.report["pages"][0]["ledger"])


def test_a_skipped_script_may_come_from_an_earlier_skipped_command(rehearse):
    commands = "git clone file:///absent/other.git\npython3 other/train.py\n"
    commands += "wget https://example.invalid/convert.py\npython3 convert.py"
    assert rehearse(commands).report["status"] == "rehearsed"
