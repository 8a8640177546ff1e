"""What `init` does to the files."""

import codecs
import json
import os
import subprocess
import sys
from importlib import metadata

import pytest
import yaml

from doctorial.adopt.workflow import installed_source

PAGE = "# Café  \n\n```bash\necho <WORD>\n```\n\n- a\f\n  ```bash\n  ls\n  ```"
TAGGED = "# Café  \n\n```bash {.test}\necho <WORD>\n```\n\n- a\f\n  ```bash {.test}\n  ls\n  ```"
WORKFLOW = ".github/workflows/doctorial.yml"
SAVED = {
    "plain": lambda text: text.encode(),
    "CRLF with a BOM": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
}


def files(site):
    paths = (path for path in site.root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(site.root)): path.read_bytes() for path in paths}


def git(*words, **options):
    subprocess.run(["git", *words], check=True, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}, **options)


def diff(*words):
    return subprocess.run([sys.executable, "-m", "doctorial", "init", *words], check=True, capture_output=True).stdout


def test_the_diff_applies_to_what_write_gives_and_keeps_every_other_byte(site):
    git("init", "-q")
    (site.root / "docs").mkdir()
    names = {f'docs/{kind} é"\t.md': save for kind, save in SAVED.items()}
    for name, save in names.items():
        (site.root / name).write_bytes(save(PAGE))
    before, proposed = files(site), diff()
    assert files(site) == before
    git("apply", input=proposed)
    applied = files(site)
    assert {name: applied[name] for name in names} == {name: save(TAGGED) for name, save in names.items()}

    for name in applied.keys() - before.keys():
        (site.root / name).unlink()
    for name, data in before.items():
        (site.root / name).write_bytes(data)
    site.command("init", "--write", "--no-baseline")
    assert files(site) == applied and applied.keys() - before.keys() == {"doctorial.yaml", WORKFLOW}


def test_a_second_time_proposes_nothing_even_after_a_tag_was_removed(site):
    page = site.write(PAGE, "docs/a.md")
    site.command("init", "--write", "--no-baseline")
    page.write_text(page.read_text().replace(" {.test}", "", 1))
    before = files(site)
    assert site.command("init", "--write", "--no-baseline").said == "Nothing to propose.\n"
    assert files(site) == before


@pytest.mark.parametrize("config", ["doctorial.yaml", "docs/doctorial.yaml"])
@pytest.mark.parametrize(("workflow", "text"), [(WORKFLOW, "mine"), (".github/workflows/x.yaml", "doctorial run")])
def test_a_config_is_only_added_to_and_a_workflow_is_kept(site, config, workflow, text):
    site.write(PAGE, "docs/a.md")
    site.write("version: 1\n", config)
    site.write(text, workflow)
    before = files(site)
    site.command("init", "--write", "--no-baseline")
    added = b"pages:\n  docs/a.md:\n    clusters: [emulated]\n    values:\n      WORD: demo-word  # a guess\n"
    assert files(site) == before | {"docs/a.md": TAGGED.encode(), config: before[config] + added}


def test_a_project_in_a_subfolder_gets_its_workflow_at_the_top(site):
    git("init", "-q")
    site.write("", "inner/mkdocs.yml")
    site.write("", "inner/docs/index.md")
    site.write(PAGE, "inner/it's here/a.md")
    git("apply", input=diff("inner/it's here", "--source", "./vendor/doctorial"))
    workflow = yaml.safe_load((site.root / WORKFLOW).read_text())
    assert workflow["defaults"]["run"]["working-directory"] == "inner"
    assert workflow["env"]["DOCTORIAL_SOURCE"] == "./vendor/doctorial"
    assert """doctorial check './it'"'"'s here' """ in workflow["jobs"]["check"]["steps"][3]["run"]
    assert (site.root / "inner/doctorial.yaml").exists()


def test_an_included_page_keeps_its_line_numbers_and_one_shown_as_source_is_left(site):
    site.write('--8<-- "docs/part.md:1:3"\n\n````markdown\n--8<-- "docs/sample.md"\n````\n', "docs/a.md")
    part, sample = (site.write("```bash\nls\n```\n", f"docs/{name}.md") for name in ("part", "sample"))
    site.command("init", "--write", "--no-baseline")
    assert (part.read_text(), sample.read_text()) == ("```bash {.test}\nls\n```\n", "```bash\nls\n```\n")


def test_pages_that_cannot_be_read_or_lie_outside_are_named_and_left(site):
    good = site.write(PAGE, "docs/good.md")
    (site.root / "docs/bad.md").write_bytes(b"\xff\n```bash\nls\n```\n")
    (site.root / "docs/link.md").symlink_to(outside := site.write(PAGE, "../outside.md"))
    said = site.command("init", "--write", "--no-baseline").said
    assert "docs/bad.md:1: page left alone" in said and "lies outside the project" in said
    assert (good.read_text(), outside.read_text()) == (TAGGED, PAGE)


def test_nothing_is_changed_when_one_file_cannot_be_written(site):
    site.write(PAGE, "docs/a.md")
    site.write("a file where a folder is needed", ".github")
    before = files(site)
    assert site.command("init", "--write", "--no-baseline").status == 2
    assert files(site) == before


@pytest.mark.parametrize("words", [["nowhere"], ["empty"], ["--source", "${{ secrets.X }}"]])
def test_bad_arguments_are_refused(site, words):
    site.write(PAGE, "docs/a.md")
    (site.root / "empty").mkdir()
    assert site.command("init", *words).status == 2


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (
            {"url": "https://me:pw@example.com/d.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.com/d.git@abc",
        ),
        ({"url": "file:///home/me/doctorial", "dir_info": {"editable": True}}, ""),
        ({"url": "file:///home/me/doctorial", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, ""),
    ],
)
def test_the_source_is_the_installed_git_url_without_its_password(site, monkeypatch, record, source):
    folder = site.write(json.dumps(record), "info/direct_url.json").parent
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(folder))
    assert installed_source() == source
