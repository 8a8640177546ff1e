import pytest

XPK = "xpk workload create --cluster c --zone z --project p --tpu-type v5p-8 --command true"
PATHWAYS = XPK.replace("create", "create-pathways")
GCLUSTER = "gcluster job submit -c c -l z -p p --compute-type v5p-8 --command true"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("xpk workload craete", "unknown-subcommand:1"),
        ("gcluster job sumbit", "unknown-subcommand:1"),
        ("ray jobs list", "unknown-subcommand:1"),
        (f"{XPK} --workload a \\\n  --slices=$HOME", "unknown-flag:2"),
        (f"{GCLUSTER} --name a --image i --workload a", "unknown-flag:1"),
        ("kubectl logs pod --folow", "unknown-flag:1"),
        ("ray start --haed", "unknown-flag:1"),
        (XPK, "missing-flag:1"),
        (f"{GCLUSTER} --name a", "missing-flag:1"),
        (f"{GCLUSTER} --name a --image i --pathways", "missing-flag:1"),
        ("python3 xpk/xpk.py cluster create --cluster c --zone z --project p --tpu-type v5p-8", "missing-flag:1"),
        ("xpk workload list --cluster c --project p", "missing-flag:1?"),
        ("export ZONE=z\necho $ZONE\nxpk workload list --cluster c --project p", "missing-flag:3"),
        ("gcluster job list", "missing-flag:1?"),
        (f"{XPK} --workload first_run", "invalid-value:1"),
        (f"{XPK} --workload my_run", "invalid-value:1?"),
        ("pip install 'ray[default]==2.9.0'\nray start --some-older-flag", "unknown-flag:2?"),
        ("pip install 'ray[default]==2.9.0'\nray start --haed", "unknown-flag:2"),
        ("xpk cluster create --cluster c --tpu-type v5p-8 --spot --sub-slicing", "unknown-flag:1"),
        (f"RUN=run-$(date +%H:%M)\n{XPK} --workload=$RUN", "invalid-value:1"),
        (f"{GCLUSTER} --image i --name {'a' * 29}", "invalid-value:1"),
        ("docker build -t Trainer .", "invalid-value:1"),
        ("ray status cluster.yaml", "wrong-arguments:1"),
        ("ray up --yes", "wrong-arguments:1"),
        ("ray up", "wrong-arguments:1?"),
        (f"{XPK} --workload a --command “ls -l”", "curly-quotes:1"),
        ("gcloud config set project", "wrong-arguments:1"),
        (f"{XPK} --workload a --device-type v5p-8", "wrong-arguments:1"),
        (f"{PATHWAYS} --workload {'a' * 23}", "name-too-long:1"),
        (f"RUN=long-name-$(date +%Y%m%d-%H%M%S)\n{PATHWAYS} --workload $RUN", "name-too-long:1"),
    ],
)
def test_a_fault_is_found_once_at_its_line(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    "commands",
    [
        f"{PATHWAYS} --workload {'a' * 22}\n{XPK} --workload {'a' * 40}\n{GCLUSTER} --image i --name {'a' * 28}",
        f"{XPK} --workload <NAME>\n{XPK} --workload WORKLOAD_NAME\n{XPK} --workload $USER-run",
        'FLAGS="--cluster c --zone z"\nxpk workload list $FLAGS --project p',
        "FLAGS=$(cat flags)\nxpk workload create $FLAGS",
        "xpk workload create ...\nxpk workload create --help\nray up [OPTIONS] FILE",
        "gcloud config set project p\ngcloud config set compute/zone z\nxpk workload list --cluster c",
        "gcloud alpha compute tpus versions list --zone z\nkubectl some-plugin --x\ndocker compose up --x",
        "ray job submit --address a -- python -m tool --its-own\nray status --address a\nray serve run x",
        "SUB_SLICING_ENABLED=true xpk cluster create --cluster c --tpu-type v5p-8 --spot --sub-slicing",
        "gcluster deploy blueprint.yaml --vars a=b",
    ],
)
def test_sound_commands_and_those_beyond_the_grammar_give_no_finding(repo, commands):
    assert repo.found(commands) == ""


def test_a_broken_line_is_not_also_a_missing_flag(repo):
    assert repo.found(f"{XPK} \\ \n  --workload a") == "space-after-backslash:1"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [("xpk workload list --cluster c --project p", "missing-flag:1"), (f"{XPK} --workload my_run", "invalid-value:1")],
)
def test_a_run_has_no_defaults_or_names_of_its_own(repo, commands, expected):
    assert repo.found(commands, " {.test}") == expected


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ("transformers==4.44.0", ""),
        ("transformers>=4.44", "retired-command:1?"),
        ("transformers<5\nhuggingface-hub>=1.1", "retired-command:1"),
    ],
)
def test_an_older_transformers_keeps_the_hubs_older_command(repo, requirements, expected):
    repo.write({"requirements.txt": requirements})
    assert repo.found("huggingface-cli login") == expected
