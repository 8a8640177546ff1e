"""A file that a build, the reader or another folder may supply is no error, unless a step needs it."""

import pytest

INCLUDE = "```{include} /api/table.md\n```\n"
STEP = "\n```bash {.test}\necho hello\n```\n"


@pytest.mark.parametrize(
    ("files", "page", "expected"),
    [
        ({}, INCLUDE, "invalid-page:1"),
        ({"docs/api/table.md": "Text\n"}, INCLUDE + STEP, ""),
        ({"docs/.gitignore": "api/*\n"}, INCLUDE, ""),
        ({"docs/.gitignore": "api/*\n"}, INCLUDE + STEP, "invalid-page:1"),
        ({"docs/conf.py": "import subprocess\n"}, INCLUDE, "invalid-page:1?"),
        ({}, '--8<-- "https://example.com/a.md"\n', "invalid-page:1?"),
        ({}, '--8<-- "https://example.com/a.md"\n' + STEP, "invalid-page:1"),
    ],
)
def test_includes(repo, files, page, expected):
    repo.write({"docs/conf.py": "", **files})
    assert repo.found_on_page(page) == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("serve --config configs/chat.yaml", "missing-path:1?"),
        ("serve --config configs/small.yaml", "missing-path:1"),
        ("serve --config configs/vision/chat.yaml", "missing-path:1"),
        ("python tools/pack_shards.py", "missing-path:1?"),
        ("cd configs\npython tools/pack_shards.py", "missing-path:2"),
        ("python old/pack_shards.py", "missing-path:1"),
    ],
)
def test_paths(repo, commands, expected):
    repo.write(dict.fromkeys(["configs/vision/small.yaml", "kit/tools/pack_shards.py"], ""))
    assert repo.found(commands) == expected
    assert repo.found(commands, " {.test}") == expected.rstrip("?")


@pytest.mark.parametrize(
    ("prose", "path", "is_found"),
    [
        ("See https://github.com/other/Bridge.", "Bridge/tools/go.py", False),
        ("See https://github.com/other/Bridge.", "tools/go.py", True),
        ("Run this.", "Bridge/tools/go.py", True),
    ],
)
def test_a_file_of_a_linked_project_is_left_alone(repo, prose, path, is_found):
    repo.write({"tools/a.py": ""})
    assert bool(repo.found_on_page(f"{prose}\n\n```bash\npython {path}\n```\n")) == is_found


@pytest.mark.parametrize(("module", "expected"), [("oak_book.train", ""), ("acme.train", "unknown-extra:4")])
def test_extras_may_be_those_of_the_linked_project_that_is_run(repo, module, expected):
    repo.write({"pyproject.toml": '[project]\nname = "acme"\n', "acme/__init__.py": "", "acme/train.py": ""})
    page = f"See https://github.com/other/oak-book.\n\n```bash\nuv run --extra plots python -m {module}\n```\n"
    assert repo.found_on_page(page) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("trial.folder=a", ""),
        ("run.folder=a", "unknown-config-key:1"),
        ("run.plugin=oak run.depth=2", ""),
        ("run.depth=2", "unknown-config-key:1?"),
    ],
)
def test_keys_that_the_source_places_or_picks_out(repo, keys, expected):
    source = """
        import sys
        class Settings:
            trial: dict = None
        plugins = [one for one in sys.argv if one.startswith("run.plugin=")]
    """
    repo.write({"fit.py": source, "base.yaml": "run:\n  steps: 1\n  seed: 1\n", "trial.yaml": "folder: out\n"})
    assert repo.found(f"python fit.py run.steps=2 run.seed=2 {keys}") == expected
