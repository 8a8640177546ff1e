"""What only looks like a fault is a warning or no finding, and its faulty twin is still an error."""

import json

import pytest

from doctorial.checks import check_pages

SETTINGS = "A=1\nB=2\nC=3\nD=4\nE=5\nserve $A $B $C $D $E"
SLIP = "```bash\nserve \\ \n  --a\n```\n"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (f"{SETTINGS} --resume=$RESUME", "variable-never-set:6?"),
        (f"{SETTINGS} --resume=runs/$RESUME", "variable-never-set:6"),
        ("serve\nLINK  = Self\nBUS = Path over one switch", ""),
        ("LINK  = Self\nserve $LINK", "spaces-in-assignment:1"),
        ("config = Config(n=3)", ""),
        ("serve\n# Output:\nGPU0 shape=(1,2) --a", ""),
        ("serve\n# Output\npython -m serve shape=(1,2)", "syntax-error:3"),
        ("(env) root@box:~/src# serve\nserve --shape=(1,2)", ""),
        ("root@box:~# serve --shape=(1,2)", "syntax-error:1"),
        ("for part in a b; do echo $part; done\nconvert $CONFIG $SAVE_DIR", ""),
        ("ZONE=a\nconvert $ZONE $SAVE_DIR", "variable-never-set:2?"),
    ],
)
def test_commands(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    ("lead", "expected"),
    [
        ("### It stops with the following error:", ""),
        ("### 报错如下", ""),
        ("If you see the following error, run:", "space-after-backslash:4"),
        ("Run this to fix the error:", "space-after-backslash:4"),
    ],
)
def test_a_block_introduced_as_an_error_is_a_record(repo, lead, expected):
    assert repo.found_on_page(f"{lead}\n\n{SLIP}") == expected


def test_spaces_around_an_address_are_not_part_of_it(repo):
    repo.write({".git/config": "url = https://github.com/o/acme.git\n", "a.png": ""})
    image = '<img src="https://raw.githubusercontent.com/o/acme/main/{} ">\n'
    assert repo.found_on_page(image.format("a.png") + image.format("b.png")) == "dead-link:2"


@pytest.mark.parametrize(
    ("marked", "source", "expected"),
    [
        ("shellscript", "git clone https://a.test/b\ncd b", []),
        ("shellscript", 'echo "open', ["unbalanced-quotes"]),
        ("shellscript", '!echo "open', ["unbalanced-quotes"]),
        ("sql", "SELECT a FROM b", []),
        ("python", "x = = 1", ["python-syntax"]),
    ],
)
def test_a_cell_may_be_marked_as_another_language(repo, marked, source, expected):
    cell = {"cell_type": "code", "source": source, "metadata": {"vscode": {"languageId": marked}}}
    repo.write({"a.ipynb": json.dumps({"cells": [cell]})})
    assert [one.rule for one in check_pages([repo.root / "a.ipynb"], repo.root)] == expected
