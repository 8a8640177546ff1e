"""A rehearsal reads the commands that it leaves out by the rules of `check`."""

import pytest

PROGRAM = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--steps")
parser.add_argument("--mode", choices=["fast", "slow"])
parser.parse_args()
raise SystemExit("never run")
"""


@pytest.fixture
def rehearse(site):
    skips = "[python3, curl, pip install]"
    site.write(f"clusters: {{rehearsal: {{kind: emulated, rehearse: {{skip: {skips}}}}}}}", "doctorial.yaml")
    site.write(PROGRAM, "tools/fit.py")

    def run(commands, options=""):
        site.step(commands, options)
        return site.run(cluster="rehearsal")

    return run


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        ("cd tools\nflag=$(echo stpes)\npython3 fit.py --$flag 3", "has no flag --stpes"),
        ("for mode in fast quick; do python3 tools/fit.py --mode $mode; done", "does not accept 'quick'"),
        ("python3 tools/gone.py", "tools/gone.py is not in the repository"),
    ],
)
def test_an_error_in_a_skipped_command_is_the_pages_fault(rehearse, commands, said):
    result = rehearse(commands)
    assert [failure["cause"] for failure in result.failures] == ["page"]
    assert said in result.said


def test_what_the_page_changes_fetches_or_silences_is_no_error(rehearse):
    commands = """python3 tools/fit.py --steps 3
python3 tools/fit.py --mode "$(curl https://example.invalid/mode)"
curl -o tools/fetched.py https://example.invalid/fetched.py
python3 tools/fetched.py
python3 tools/fit.py --plugin-flag # doctorial: ignore unknown-flag
sed -i.old s/steps/epochs/ tools/fit.py
python3 tools/fit.py --epochs 3
cd "$(mktemp -d)" && touch fit.py
python3 fit.py --other"""
    assert rehearse(commands).failures == []


def test_a_step_that_is_meant_to_fail_is_not_read(rehearse):
    assert rehearse("python3 tools/fit.py --wrong", "exit=2").failures == []


@pytest.mark.parametrize(("module", "causes"), [("lab.fit", []), ("lab.fitt", ["page"])])
def test_a_command_that_is_admitted_for_all_workers_is_read_too(site, module, causes):
    site.write("clusters: {rehearsal: {kind: emulated, rehearse: {workloads: true}}}", "doctorial.yaml")
    site.write("", "lab/__init__.py")
    site.write("", "lab/fit.py")
    vm = "gcloud compute tpus tpu-vm {} large --zone us-east5-a --project demo-project"
    create = f"{vm.format('create')} --accelerator-type v6e-256 --version v2-alpha-tpuv6e"
    site.step(f"{create}\n{vm.format('ssh')} --worker=all --command 'python3 -m {module} && bash there.sh'")
    outcome = site.run(cluster="rehearsal")
    assert [failure["cause"] for failure in outcome.failures] == causes, outcome.said
    assert ("no module lab.fitt" in outcome.said) == bool(causes)


def test_a_script_beside_the_page_is_not_found_from_the_root(site, rehearse):
    site.write("", "guide/prepare_data.py")
    site.write("```bash {.test}\npython3 prepare_data.py\n```\n", "guide/page.md")
    outcome = site.run("guide/page.md", cluster="rehearsal")
    assert "prepare_data.py is not in the top folder" in outcome.said
    assert outcome.status == 1


def test_a_flag_that_a_pinned_release_may_have_is_listed_as_not_checked(site, rehearse):
    site.write('[project]\nname = "lab"\n', "pyproject.toml")
    outcome = rehearse("pip install lab==0.1\npython3 tools/fit.py --epochs 3")
    assert outcome.failures == []
    assert "a likely fault (tools/fit.py has no flag --epochs)" in outcome.said
