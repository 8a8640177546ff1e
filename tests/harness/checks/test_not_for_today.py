"""What no reader meets as a fault: old code, sketches, output and a site's own links."""

import json

import pytest

from doctorial.checks import check_pages

GONE = "from acme import Gone"
RUN_GONE = "python scripts/gone.py"


def python(code, lead="", info="python"):
    return f"{lead}\n\n```{info}\n{code}\n```\n"


def shell(commands, lead=""):
    return python(commands, lead, "bash")


@pytest.fixture
def severities(repo):
    empty = dict.fromkeys(["acme/__init__.py", "scripts/go.py", "configs/a.yaml"], "")
    repo.write({"pyproject.toml": '[project]\nname = "acme"\n', ".git/HEAD": "ref: refs/heads/dev\n", **empty})

    def check(text, name="docs/a.md", files=None):
        repo.write({**(files or {}), name: text})
        return " ".join(finding.severity for finding in check_pages([repo.root / name], repo.root))

    return check


@pytest.mark.parametrize(
    "text",
    [
        python(GONE, "**Before:**"),
        python(GONE, "<details><summary>Old API (v1)</summary>"),
        python(GONE, "Previously, you wrote:"),
        python(GONE, info='python title="Before"'),
        python(f"# 旧版本\n{GONE}"),
        python(f"{GONE}\nImportError: cannot import name"),
        python("from acme import ExampleNet, MODEL_NAME"),
        python("from acme.oak import Oak", "Create `acme/oak/__init__.py`."),
        python("x = arange(3)\n[0 1 2]"),
        python("x = (batch size, length)"),
        python("import os\nload(path=[your model], steps=1)"),
        python("import os\nload(path=/data/oak)"),
        python("import os\nload(path=<模型路径>)"),
        python("net = Net(\n    width=1,\n    # and so on"),
        python('def load(path) -> int\n    """Loads."""'),
        python('prompt = """Write:\n```\ncode'),
        shell("python scripts/go.py configs/CONFIG.yaml\nbash scripts/MODEL/run.sh"),
        shell("python scripts/go.py configs/custom_config.yaml"),
        shell("python scripts/go.py configs/oak.yaml", "在 `configs` 目录下创建 `oak.yaml`。"),
        shell("accelerate launch train.py"),
        shell("python scripts/go.py ... \\\n  --steps 1 \\"),
        shell("NPROC=2 \\\nCUDA_VISIBLE_DEVICES=0 \\"),
    ],
)
def test_old_code_blanks_and_excerpts_are_no_finding(severities, text):
    assert severities(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        python(f"# Before\n{GONE}\n# After\nfrom acme import Lost"),
        python(GONE, "Before training, import it:"),
        python(f"# Don't forget this\n{GONE}"),
        python("import os\nnet = Net(width=1 depth=2)"),
        python('import os\nnames = ["a" 1]'),
        python("import os\nnet = Net(\n    width=1,\nnet.fit()"),
        shell(f"git checkout dev\n{RUN_GONE}"),
        shell(f"git checkout -b mine\n{RUN_GONE}"),
        shell(RUN_GONE, "In the Acme repository, on the `main` branch, run:"),
        shell(RUN_GONE, "It is as fast as https://github.com/o/oak.\n\nRun:"),
        shell("A=1 python scripts/go.py \\"),
    ],
)
def test_what_only_looks_like_those_is_an_error(severities, text):
    assert severities(text) == "error"


@pytest.mark.parametrize(
    "text",
    [
        shell(f"git checkout paper\n{RUN_GONE}"),
        shell(RUN_GONE, "On this page we work on the `paper` branch:"),
        shell(RUN_GONE, "In the Oak repository, run:"),
        shell(RUN_GONE, "Clone https://github.com/o/oak and enter it.\n\nOne.\n\nTwo.\n\nRun:"),
        shell(RUN_GONE, "The results are as follows:"),
        shell(RUN_GONE, "To reproduce this, use https://github.com/o/acme/commit/1a2b3c4d."),
        python(GONE, "This is a first draft of the API."),
    ],
)
def test_another_version_or_project_gives_a_warning(severities, text):
    assert severities(text) == "warning"


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("site/versioned_docs/version-1/a.md", {}, ""),
        ("third_party/oak/README.md", {}, ""),
        ("docs/adding_a_model.md", {}, ""),
        ("lab/README.md", {"lab/acme/__init__.py": "Gone = 1\n"}, ""),
        ("lab/README.md", {"lab/requirements.txt": "acme==0.1\n"}, "warning"),
        ("lab/README.md", {"lab/requirements.txt": "jax==0.1\n"}, "error"),
        ("docs/migration.md", {}, "warning"),
        ("docs/jep/12-nets.md", {}, "warning"),
        ("docs/nets_plan_v2.md", {}, "warning"),
        ("docs/steps/a.md", {}, "error"),
        ("docs/a.md", {"acme/__init__.py": "if LAZY:\n    def __getattr__(name): ...\n"}, "warning"),
        ("docs/a.md", {"acme/__init__.py": "class A:\n    def __getattr__(self, name): ...\n"}, "error"),
    ],
)
def test_an_import_is_weighed_by_where_its_page_lies(severities, name, files, expected):
    assert severities(python(GONE), name, files) == expected


@pytest.mark.parametrize(
    ("code", "expected"), [("key = # here", ""), ("key = [API KEY]", ""), ("path = /a/b", ""), ("key = 1)", "error")]
)
def test_a_blank_in_a_notebook_is_no_syntax_error(severities, code, expected):
    cell = {"cell_type": "code", "metadata": {}, "source": code, "outputs": []}
    assert severities(json.dumps({"nbformat": 4, "metadata": {}, "cells": [cell]}), "docs/a.ipynb") == expected


@pytest.mark.parametrize(
    ("name", "target", "config", "file"),
    [
        ("docs/a.zh.md", "b.md", {"mkdocs.yml": ""}, "docs/b.zh.md"),
        ("docs/a.md", "b.md", {"mkdocs.yml": "plugins: [autolinks]"}, "docs/deep/b.md"),
        ("docs/a.md", "b.html", {"mkdocs.yml": "plugins: [mkdocs-jupyter]"}, "docs/b.py"),
        ("docs/a.md", "img/b.png", {"mkdocs.yml": "theme:\n  custom_dir: look"}, "look/img/b.png"),
        ("docs/a.md", "b.png", {"docs/conf.py": "html_extra_path = ['extra']"}, "docs/extra/b.png"),
        ("docs/source/a.md", "/b.md", {"docs/conf.py": ""}, "docs/source/b.md"),
        ("i18n/zh/docusaurus-plugin-content-docs/current/a.md", "b.md", {"docusaurus.config.js": ""}, "docs/b.md"),
    ],
)
def test_a_link_passes_only_if_the_site_finds_its_file(severities, name, target, config, file):
    assert severities(f"[b]({target})", name, config) == "error"
    assert severities(f"[b]({target})", name, {file: ""}) == ""


def test_a_link_to_a_python_object_is_left_to_the_site(severities):
    assert severities("[Net](acme.Net)", files={"mkdocs.yml": ""}) == ""
