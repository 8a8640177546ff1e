"""On generated projects, the gate selects a page for just those files whose breaking turns a full run red.

A page starts a chain of files, each of which reaches the next in a way drawn at random.
"""

import random
from posixpath import dirname, relpath

import pytest

BROKEN = "(( broken\n"
FOLDERS = ("tools", "tools/more", "src/kit", "examples/small")
# How a file of one kind reaches one of another. `near` is the path from the first one's folder.
WAYS = {
    ("sh", "sh"): ["bash {path}", "source ./{path}", 'NEXT={path}\nbash "$NEXT"', "bash -c 'bash {path}'"],
    ("sh", "py"): [
        "python3 {path} --steps 1",
        "python3 -m {module}",
        "python3 -c 'import {module}'",
        'DIR={folder}\ntimeout 60 python3 -u "$DIR/{stem}.py" | cat',
        "PYTHONPATH={folder} python3 -m {stem}",
        "for rate in 1 2; do python3 {path} --rate $rate; done",
    ],
    ("sh", "json"): ["python3 read.py {path}", "export CONFIG={path}\npython3 read.py $CONFIG"],
    ("py", "py"): [
        "import {module}",
        "def late():\n    from {package} import {stem}\nlate()",
        "import importlib\nimportlib.import_module('.{stem}', '{package}')",
        "sys.path.append('{folder}')\nimport {stem}",
        "import subprocess\nsubprocess.run([sys.executable, '-m', '{module}'], check=True)",
    ],
    ("py", "sh"): ["import subprocess\nsubprocess.check_call('bash {path}', shell=True)"],
    ("py", "json"): [
        "from read import follow\nfollow('{path}')",
        "from read import follow\nfollow(os.path.join(os.path.dirname(__file__), '{near}'))",
    ],
    ("json", "json"): ['{{"base": "{path}"}}'],
    ("json", "py"): ['{{"_target_": "{module}"}}'],
}
STARTS = {"sh": "set -eo pipefail\n", "py": "import os, sys\nsys.path.append('.')\n", "json": ""}
READ = """import json, pkgutil, sys
def follow(path):
    config = json.load(open(path))
    if "base" in config:
        follow(config["base"])
    if "_target_" in config:
        pkgutil.resolve_name(config["_target_"])
if __name__ == "__main__":
    follow(sys.argv[1])
"""


def chain(draw, name, length):
    """The commands of a page, and the text of each file that they reach."""
    texts, kind, last = {}, "sh", "page"
    for index in range(length):
        following = draw.choice([end for start, end in WAYS if start == kind])
        folder, stem = draw.choice(FOLDERS), f"{name}{index}"
        path, package = f"{folder}/{stem}.{following}", folder.replace("/", ".")
        names = {"path": path, "folder": folder, "stem": stem, "package": package, "module": f"{package}.{stem}"}
        way = draw.choice(WAYS[kind, following])
        texts[last] = STARTS[kind] + way.format(**names, near=relpath(path, dirname(last) or ".")) + "\n"
        kind, last = following, path
    texts[last] = STARTS[kind] or "{}"
    return texts.pop("page"), texts


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 20))])
def test_a_page_is_selected_for_the_files_that_can_break_it(repository, monkeypatch, seed):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    draw, files = random.Random(seed), {}
    for name in ("one", "two"):
        commands, texts = chain(draw, name, 5)
        repository.page(f"docs/{name}.md", commands)
        files |= texts
    repository.write(READ, "read.py")

    def write(*broken):
        for path, text in files.items():
            repository.write(BROKEN if path in broken else text, path)

    def red_pages(*broken):
        write(*broken)
        return [page["path"] for page in repository.site.run("docs").report["pages"] if page["status"] != "passed"]

    assert red_pages() == []
    repository.branch()
    selected = {}
    for path in files:
        write(path)
        selected[path] = repository.selected()
    for page in ("docs/one.md", "docs/two.md"):
        used = [path for path in files if page in selected[path]]
        assert page not in red_pages(*(files.keys() - used))
        # Each file on the way is needed to reach the last, so that one tells whether all were.
        assert len(used) == 5 and red_pages(used[-1]) == [page]
