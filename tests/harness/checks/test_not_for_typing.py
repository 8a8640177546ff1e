"""Blanks, usage lines, output and records are no findings, and the faults that look like them still are."""

import pytest

PROJECT = {"acme/__init__.py": "", "tools/go.py": ""}
SLIP = "```bash\nserve \\ \n  --a\n```\n"


@pytest.mark.parametrize(
    "commands",
    [
        "serve <2nd zone> <> < model name > --a <a|b> <model's name (optional)> <args...>",
        "serve ${YOUR TOKEN HERE} ${/path/to/x} ${the model} ckpt/${trainer.name}/1 $(your command)",
        "serve [your bucket] {path to model} (your key) --hosts {NUM_HOSTS} gs://[BUCKET]/a",
        "python -m acme.{task}\npython tools/[SCRIPT].py\npython tools/{your script}.py",
        "serve $YOUR_NAME $MY_BUCKET $HF_TOKEN ${OUT:?set it to a folder}",
        "serve --data $DATA_DIR --model ${MODEL_PATH} --gpus $NUM_GPUS",
        "export ZONE=$ZONE # us-east5-a\nserve $ZONE",
        "OUT=#<your bucket> e.g. gs://a\nls $OUT",
        """curl -d '{"model": MODEL_NAME, "n": <n>}' localhost""",
    ],
)
def test_a_blank_is_no_finding(repo, commands):
    repo.write(PROJECT)
    assert repo.found(commands) == ""


@pytest.mark.parametrize(
    "commands",
    [
        "serve [--fast] [--steps N]\n  --out DIR",
        "serve run (start|stop) [options]",
        "serve\nEpoch 1: it's at 0.3 (fine)\nsaving the model's state (1/2)",
        "serve\n\nOutput:\n| run it\n| acc = 94%",
        "serve\n| GPU | Name |",
        "serve\nStarted, visit https://a.test/logs;query=a&b=1",
        "python\n>>> import acme\nmodel = load('a')\nprint(model)",
        "torch>=2.0\nnumpy<2",
        "serve ^\n  --a 1 ^\n  --b 2",
        "serve \\\n  --a 1 \\\n  ... \\",
        "A=1 B=$A serve",
        """kubectl get pods -o jsonpath='{"a"}{.b}'""",
    ],
)
def test_other_text_in_a_shell_block_is_no_finding(repo, commands):
    assert repo.found(commands) == ""


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("serve [--fast] \\ \n  --out DIR", "space-after-backslash:1"),
        ("serve \\\n  --a b\n  --fast --out c", "missing-backslash:2"),
        ("serve \\\n  --shape (1,2)", "syntax-error:2"),
        ("serve --a (optional)", "syntax-error:1?"),
        ("serve \\\n  # ... other flags\n  --a", "comment-swallows-backslash:2?"),
        ('serve --text "one \\ \ntwo"', "space-after-backslash:1?"),
        ("STEPS = 32", "spaces-in-assignment:1?"),
        ("serve $DATA_DIR", "variable-never-set:1?"),
        ("OUT=a\nserve $OUT $DATA_DIR $MODEL", "variable-never-set:2? variable-never-set:2?"),
        ("TRAIN_A=a\nserve $TRAIN_B", "variable-misspelt:2?"),
        ("a=1 b=1 c=1 d=1 e=1\nserve $a $b $c $d $e $f", "variable-never-set:2"),
    ],
)
def test_only_what_is_sure_is_an_error(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize("commands", ["serve $DATA_DIR $HF_TOKEN", "serve run (start|stop)", "serve {ZONE}", "It's up"])
def test_a_tagged_block_is_typed_as_it_stands(repo, commands):
    assert {finding.severity for finding in repo.check(commands, " {.test}")} == {"error"}


def test_a_variable_of_a_script_is_not_the_readers(repo):
    repo.write({"go.sh": "export JOB=a\n"})
    (finding,) = repo.check("bash go.sh\nkubectl get jobset $JOB")
    assert (finding.severity, finding.message) == ("error", "JOB is never set outside go.sh, so it is empty")


@pytest.mark.parametrize(
    ("path", "severities"),
    [
        ("CHANGELOG.md", []),
        ("docs/release-notes/v1.md", []),
        ("docs/design/cache.md", ["warning"]),
        ("src/card_template.md", ["warning"]),
        ("docs/history_of_runs.md", ["error"]),
        ("docs/chat_template.md", ["error"]),
    ],
)
def test_a_record_or_a_plan_has_no_errors_unless_it_is_tagged(repo, path, severities):
    repo.page = repo.root / path
    repo.write({path: SLIP})
    assert [finding.severity for finding in repo.check_page("")] == severities
    repo.write({path: SLIP.replace("bash", "bash {.test}")})
    assert [finding.severity for finding in repo.check_page("")] == ["error"]


@pytest.mark.parametrize(
    ("lead", "mark"), [("Wrong:", "?"), ("**Before**", "?"), ("The job runs the following:", "?"), ("Before that:", "")]
)
def test_a_command_that_is_only_shown_is_a_warning(repo, lead, mark):
    assert repo.found_on_page(f"{lead}\n\n{SLIP}") == f"space-after-backslash:4{mark}"
