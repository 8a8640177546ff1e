"""The variables that a command gives to one of the project's shell scripts."""

import pytest

SCRIPT = "#!/bin/bash\nOUT=runs\nPRESET=${PRESET:-tiny}\nsource tools/common.sh\npython -m acme $PRESET $OUT\n"
PROJECT = {
    "start.sh": SCRIPT,
    "tools/common.sh": "echo $HOSTS\n",
    "tools/other.sh": "echo $STEPS\n",
    "acme/__main__.py": "STEPS = os.environ['SEED']\nlimit = os.getenv(f'ACME_{key}')\n",
    "acme/base.yaml": "data: ${oc.env:DATA}\n",
}


@pytest.mark.parametrize(
    "command", ["PRESENT=a bash start.sh", "HOSTS=2 PRESENT=a ./start.sh", "env PRESENT=a sh start.sh"]
)
def test_a_name_that_nothing_reads_is_a_warning_with_the_nearest_one(repo, command):
    repo.write(PROJECT)
    (finding,) = repo.check(command)
    assert (finding.rule, finding.severity, finding.fix) == ("script-setting-unread", "warning", "Did you mean PRESET?")


@pytest.mark.parametrize(("name", "words"), [("STEPS", "never reads STEPS"), ("OUT", "sets OUT itself")])
def test_another_scripts_variable_and_one_that_is_overwritten_are_not_read(repo, name, words):
    repo.write(PROJECT)
    (finding,) = repo.check(f"{name}=1 ./start.sh")
    assert words in finding.message


@pytest.mark.parametrize("name", ["PRESET", "HOSTS", "SEED", "ACME_LIMIT", "DATA", "NCCL_DEBUG", "HF_TOKEN"])
def test_what_a_script_the_code_or_a_library_reads_is_left_alone(repo, name):
    repo.write(PROJECT)
    assert repo.found(f"{name}=1 ./start.sh") == ""


@pytest.mark.parametrize("script", ['source "$CHOSEN"\n', 'exec "$@"\n', "echo ${!name}\n"])
def test_a_script_that_cannot_be_followed_may_read_more(repo, script):
    repo.write(PROJECT | {"start.sh": script})
    assert repo.found("STEPS=1 ./start.sh") == ""
