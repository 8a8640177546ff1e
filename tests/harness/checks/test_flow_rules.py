import pytest

from doctorial.checks import check_pages

SUBMIT = "xpk workload create --workload a --cluster c --tpu-type v5p-8 --zone z --project p"
USE = "```bash\nserve ${DATA?}\n```\n"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("serve ${DATA?}\nserve $DATA", "variable-never-set:1"),
        ("serve $DATA\nDATA=a", "variable-never-set:1"),
        ("DATA=a serve $DATA", "variable-never-set:1"),
        ("DATA=a\nunset DATA\nserve $DATA", "variable-never-set:3"),
        ("DATA=a\nbash -c 'serve $DATA'", "variable-never-set:2"),
        ("cat <<END\n$DATA\nEND", "variable-never-set:2?"),
        (f'{SUBMIT} --command "A=1; \\\n  echo $A"', "variable-never-set:2"),
        ("serve ${HF_TOKEN?} ${YOUR_NAME?}", "variable-never-set:1? variable-never-set:1?"),
        ("source ~/settings\nserve ${DATA?}", "variable-never-set:2?"),
        ("# change this to your own\nserve ${DATA?}", "variable-never-set:2?"),
        ("export OUTPUT_DIRECTORY=a\nserve $OUTPUT_DIR", "variable-misspelt:2"),
        ("export PROJECT_ID=a\nserve $PROJECT", "variable-misspelt:2"),
        ("export RUN_NAME=a\nserve $RUN_NAME\nserve ${RUN_NMAE}", "variable-misspelt:3"),
        ("export RUN_NAME=a\nserve $RUN_NAME\nserve $run_name", "variable-misspelt:3"),
        ("RUN=a\nserve $RUN_stage2", "variable-swallows-suffix:2"),
        ("MODEL=a\nserve $MODEL $MODEL_PATH", "variable-never-set:2?"),
        (f"export STEPS=1\n{SUBMIT} --command 'train $STEPS'", "variable-not-passed:2"),
        ("STEPS=1\nserve", "variable-unused:1?"),
        ("export STEPS=<STEPS>\nserve", "variable-unused:1?"),
        ("xpk version\nxpk --help\npip install 'xpk==1.0'", "tool-before-install:2?"),
        ("uv venv\npython3 -m pip install uv", "tool-before-install:1?"),
    ],
)
def test_a_fault_is_found_once_at_its_line(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    "commands",
    [
        "serve $HOME $SLURM_JOB_ID ${DATA:-a} ${OUT:=b} $OUT $1 $?",
        'export XLA_FLAGS="$XLA_FLAGS --more"',
        "for step in 1 2; do read -r name; echo $step $name; done",
        "go() { serve $DATA; }\nDATA=a\ngo",
        'if [ -z "$DATA" ]; then exit; fi\nserve $DATA',
        "cat <<'END'\n$DATA\nEND\nawk '{print $NF}'",
        "export DATA=a\nbash -c 'serve $DATA'\nOUT=b bash -c 'serve $OUT'",
        f"export STEPS=1\n{SUBMIT} --env STEPS=$STEPS --command 'train $STEPS $IN_THE_IMAGE'",
        "export JAX_PLATFORMS=cpu\nexport SOME_SWITCH=1\nserve",
        "echo 'export DATA=a' > settings\nsource settings\nserve $DATA",
        "uv venv\npip install --upgrade uv",
        "which xpk || pip install xpk",
    ],
)
def test_sound_commands_give_no_finding(repo, commands):
    assert repo.found(commands) == ""


def test_a_page_is_one_shell(repo):
    assert repo.found_on_page(f"```bash\nDATA=a\n```\n\nThen:\n\n{USE}") == ""


@pytest.mark.parametrize(
    "prose", ["Set `DATA` to the folder.", "We assume that $DATA holds it.", "Inputs:\n\n- `DATA`: the folder"]
)
def test_prose_that_says_what_to_set_is_respected(repo, prose):
    assert repo.found_on_page(f"{prose}\n\n{USE}") == ""


def test_prose_does_not_set_a_variable_for_a_run(repo):
    assert repo.found_on_page("Set `DATA`.\n\n```bash {.test}\nserve $DATA\n```\n") == "variable-never-set:4?"


@pytest.mark.parametrize(
    "page", ["{}\nFor other data, set `DATA`.\n", "`DATA` is the folder. Start your server:\n\n{}"]
)
def test_only_a_sentence_above_a_step_can_ask_for_its_variable(repo, page):
    (finding,) = repo.check_page(page.format("```bash {.test}\nserve $DATA\n```\n"))
    assert (finding.rule, finding.severity) == ("variable-never-set", "error")


@pytest.mark.parametrize(
    ("call", "mark"), [("go", ""), ("true", "?"), ("go || true", "?"), ("DATA=a go", "?"), ("source ~/.env; go", "?")]
)
def test_a_function_that_a_step_calls_needs_its_variables(repo, call, mark):
    assert repo.found(f"go() {{ serve $DATA; }}\n{call}", " {.test}") == f"variable-never-set:1{mark}"


def test_a_step_that_is_meant_to_fail_must_still_be_submitted_with_its_variables_set(repo):
    submit = "gcluster job submit --project p --cluster c --location l --name a --compute-type v5p-8 --image a"
    assert repo.found("serve $DATA", " {.test exit=1}") == "variable-never-set:1"
    assert repo.found(f"{submit} --command true --wiat", " {.test workload=fails}") == "unknown-flag:1"
    assert repo.found(f"{submit} --command 'xpk workload craete'", " {.test workload=fails}") == ""


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ("First do [this](start.md#top).", ""),
        ("First do {doc}`start`.", ""),
        ("First do [this](the-start).", ""),
        ("First do [this](https://acme.test/en/latest/start.html).", ""),
        ("First do [this](middle.md).", ""),
        ("See also [this](start.md).", "variable-never-set:4?"),
        ("First do [this](gone.md).", "dead-link:1 variable-never-set:4"),
    ],
)
def test_linked_prerequisites_set_variables(repo, prose, expected):
    repo.write({"docs/start.md": "(the-start)=\n```bash\nexport DATA=a\n```\n"})
    repo.write({"docs/middle.md": "## Prerequisites\n\n- [Start](start.md)\n"})
    assert repo.found_on_page(f"{prose}\n\n{USE}") == expected


def test_required_pages_and_declared_variables_count_and_keep_their_own_faults(repo):
    repo.write({"docs/start.md": "```bash {.test}\nexport DATA=a\nserve \\\n```\n"})
    front = "---\ntutorial:\n  requires: [start.md]\n  vars: {STEPS: {default: 1}}\n---\n"
    assert repo.found_on_page(f"{front}```bash {{.test}}\nserve $DATA $STEPS\n```\n") == ""


def test_variables_given_to_a_run_count_as_set(repo):
    assert repo.check_page(USE)
    assert check_pages([repo.page], repo.root, given=["DATA"]) == []


def test_tabs_are_alternatives(repo):
    tab = '=== "{}"\n\n    ```bash\n    {}\n    ```\n\n'
    (finding,) = repo.check_page(tab.format("A", "DATA=a") + tab.format("B", "ls") + USE)
    assert "only in another tab" in finding.message
    assert repo.check_page(tab.format("A", "DATA=a") + tab.format("B", "DATA=b") + USE) == []


def test_a_sourced_file_of_the_repository_sets_only_what_it_holds(repo):
    repo.write({"env.sh": "export DATA=a\n"})
    assert repo.found("source env.sh\nserve $DATA\nserve ${OTHER?}") == "variable-never-set:3"


@pytest.mark.parametrize("user", [{"run.py": "os.environ['STEPS']"}, {"docs/next.md": "After page.md: $STEPS"}])
def test_a_variable_that_code_or_a_later_page_reads_is_used(repo, user):
    repo.write(user)
    assert repo.found("export STEPS=<STEPS>\nserve") == ""
