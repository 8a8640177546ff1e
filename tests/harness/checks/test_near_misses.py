"""Faults beside the correct pages that look like them."""

import pytest

from doctorial.checks import check_pages
from doctorial.checks.fixes import fix_all

TRAINER = {
    "acme/__init__.py": "",
    "acme/train.py": "load('base.yml', from_cli())\n",
    "acme/base.yml": "steps: 1\nseed: 0\n",
}


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("python -m acme.train steps=1\\\nseed=2", "dangling-backslash:1"),
        ("tool --labels=a=1,\\\nb=2", ""),
        ("python -m acme.train steps=1 \\\npython -m acme.train steps=2", "dangling-backslash:1"),
        ("gcloud storage cp a gs://b \\\ngcloud storage ls", "dangling-backslash:1"),
        ("python -m launcher nodes=2 \\\npython -m acme.train", ""),
        ("SEED=1 \\\npython -m acme.train steps=2", ""),
        ("model.layers=2 \\\nmodel.width=8 \\", ""),
        ("model.offload=${offload}\nlimit=1", ""),
        ("tool \\\n  steps=1\n  ...", ""),
        ("ls -l\ntotal 4\n-rw-r--r-- 1 me 4 a.txt", ""),
        ("IMAGE=<the image from step 1>\nls $IMAGE", ""),
        ("export MY-NAME=1", "syntax-error:1"),
        ("export BUCKET=a\nexport OUT=gs://BUCKET/runs\nls $OUT $BUCKET", "missing-dollar:2"),
        ("DEBUG=1\ntool $DEBUG --log-level DEBUG", "missing-dollar:2?"),
        ("ZONE=a\ntool $ZONE --zone ZONE", "missing-dollar:2"),
        ('NAME=a\necho "{NAME} becomes $NAME"', ""),
        ("tool \\\n  --first 1 \\\n  ...\n  --last 2", ""),
        ("export NODE_RANK=0\ntool $RANK", ""),
        ("export DATA=a\ntool $YOUR_DATA", ""),
        ("OUT_DIR=a\ntool $out_dir", "variable-misspelt:2"),
        ("python -m acme.train --steps=1", "key-as-flag:1?"),
    ],
)
def test_only_what_must_fail_is_an_error(repo, commands, expected):
    repo.write(TRAINER)
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("tool --a 1\\\n--b 2", "tool --a 1 \\\n--b 2"),
        ("SEED=1 \\ \nls", "SEED=1 \\\nls"),
        ("ls one \\ \nls two", None),
        ('DAY = "$(date)" today\nls $DAY', None),
    ],
)
def test_a_fix_never_joins_two_commands_or_makes_a_new_one(repo, before, after):
    assert repo.check(before)
    fix_all(lambda: check_pages([repo.page], repo.root))
    assert repo.page.read_text() == f"```bash\n{after or before}\n```\n"


@pytest.mark.parametrize(
    ("lead", "command", "severity"),
    [
        ("`old.py` was removed. The run was:", "python tools/old.py", "warning"),
        ("`other.py` was removed. Run:", "python tools/old.py", "error"),
        ("| Run | Commit |\n| - | - |\n| a | 1f |", "git checkout ${COMMIT?}", "warning"),
        ("In the top folder, run:", "python prepare.py", "error"),
        ("Clone [it](https://github.com/them/other), and run:", "python tools/convert.py", "warning"),
        ("Clone [it](https://github.com/us/acme), and run:", "python tools/convert.py", "error"),
        ("```dockerfile\nENV BUCKET=a\n```", "ls ${BUCKET?}", "warning"),
        ("```dockerfile\nENV OTHER=a\n```", "ls ${BUCKET?}", "error"),
    ],
)
def test_what_the_page_may_have_arranged_above_a_block_is_a_warning(repo, lead, command, severity):
    repo.write({"tools/prepare.py": ""})
    assert [one.severity for one in repo.check_page(f"{lead}\n\n```bash\n{command}\n```\n")] == [severity]


def test_a_script_in_the_folder_that_the_prose_names_is_left_alone(repo):
    repo.write({"tools/prepare.py": ""})
    assert not repo.check_page("In the `tools` folder, run:\n\n```bash\npython prepare.py\n```\n")


def test_a_package_with_the_name_of_the_clone_is_told_apart_from_it(repo):
    repo.write({"acme/__init__.py": "", "tools/go.sh": "", "src/acme/tools/inner.sh": ""})
    assert repo.found_on_page("```bash\ncd acme\nbash tools/go.sh\n```\n" * 2) == ""
    assert repo.found("cd src/acme\nbash tools/inner.sh") == ""


@pytest.mark.parametrize("comment", ["<!--\n{}\n-->", "% {}", "1. <!-- {} -->"])
def test_any_kind_of_comment_silences_the_next_block_alone(repo, comment):
    above = comment.format("doctorial: ignore variable-never-set")
    findings = repo.check_page(f"{above}\n\n```bash\nls ${{FIRST?}}\n```\n\n```bash\nls ${{SECOND?}}\n```\n")
    assert [finding.source for finding in findings] == ["ls ${SECOND?}"]
