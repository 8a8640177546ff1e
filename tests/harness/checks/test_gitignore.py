"""`check` reads .gitignore without starting git, so these hold it to git's own answers."""

import os
import subprocess

import pytest

from doctorial.checks.reading.repository import Repository

FOLDERS = ("", "a/", "a/a/", "a/b/", "data/", "data/raw/", "a/data/", "build/", "a/b/build/")
NAMES = ("keep.sh", "x.sh", "x.log", "n1.txt", "#n", "!n", "a b", " lead", "é.txt", "[id].py", "Keep.sh")
PATHS = [folder + name for folder in FOLDERS for name in NAMES]


@pytest.mark.parametrize(
    "files",
    [
        {"": "*.sh\n!keep.sh\n"},
        {"": "!keep.sh\n*.sh\n"},
        {"": "data/\n!data/keep.sh\n"},
        {"": "data/*\n!data/keep.sh\n"},
        {"": "data/**\n!data/keep.sh\n!data/raw/keep.sh\n"},
        {"": "data/**\n!data/**/\n!keep.sh\n"},
        {"": "*\n!*/\n!*.sh\n"},
        {"": "/*\n!/a\n/a/*\n!/a/b\n"},
        {"": "*.log\n!a\nbuild\n!build\n"},
        {"": "/build/\n/x.sh\na/*.log\n"},
        {"": "**/b/build\na/**/x.sh\n**/raw/**\n"},
        {"": "n[0-9].txt\n?.log\n[!k]eep.sh\n"},
        {"": "#n\n\\!n\n lead\nx.log  \na\\ b\n\\[id].py\né.*\n"},
        {"": "\\#n\n[\n[z-a]\nx.sh\\\n/\n!\n***** x *****\n"},
        {"": "\ufeff*.sh\r\n!keep.sh\r\nbuild/ \r\n"},
        {"": "*.sh\n*.log\n", "a/": "!keep.sh\n!b\n/n1.txt\n", "a/b/": "keep.sh\n!x.log\n"},
        {"": "data\n", "data/": "!keep.sh\n"},
        {"data/": "*\n!keep.sh\n"},
    ],
    ids=repr,
)
def test_what_is_ignored_is_what_git_ignores(tmp_path, files):
    for path in PATHS:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    for folder, text in files.items():
        (tmp_path / folder / ".gitignore").write_bytes(text.encode())
    options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}, "capture_output": True, "encoding": "utf-8"}
    subprocess.run(["git", "init"], check=True, **options)
    ask = ["git", "-c", "core.ignorecase=false", "check-ignore", "-z", "--stdin"]
    by_git = subprocess.run(ask, input="\0".join(PATHS), **options).stdout.split("\0")[:-1]
    assert by_git
    assert list(filter(Repository(tmp_path).is_ignored, PATHS)) == by_git


def test_a_missing_file_that_is_excepted_from_a_rule_is_reported(repo):
    repo.write({".gitignore": "*.sh\n!keep.sh\nout/\n", "scripts/README.md": ""})
    assert repo.found("bash scripts/made.sh\nbash scripts/keep.sh\ncd scripts/out") == "missing-path:2"
