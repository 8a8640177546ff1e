"""`installed`, `start` and `folder`: how they are read, add up and are refused."""

import pytest

from doctorial.pages.requirements import parse_requirement
from doctorial.runner.options import Options, resolve, select_plans

STEP = "```bash {.test}\ntrue\n```\n"


def page(site, keys, name="page.md"):
    site.write(f"---\ntutorial:\n  {keys}\n---\n{STEP}", name)


def plan():
    return select_plans(resolve(Options(["page.md"], "local")))[0]


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("jax[tpu]", ("name", "jax", ("tpu",))),
        ("ruamel.yaml >= 0.1, < 1 ; python_version > '3'", ("name", "ruamel.yaml", ())),
        ("kit @ git+https://example.com/kit@v1", ("name", "kit", ())),
        ("git+https://example.com/kit", ("url", "git+https://example.com/kit", ())),
        (".[a, b]", ("path", ".", ("a", "b"))),
        ("-e libs/my kit[a]", ("path", "libs/my kit", ("a",))),
        ("kit-1-py3-none-any.whl", ("path", "kit-1-py3-none-any.whl", ())),
        ("--requirement='my needs.txt'", ("file", "my needs.txt", ())),
    ],
)
def test_requirements_are_read_as_pip_does(text, parsed):
    assert parse_requirement(text) == parsed


def test_a_page_has_what_its_prerequisites_declare(site):
    page(site, "{installed: [jax, optax], start: empty}", "first.md")
    page(site, "{requires: first.md, installed: [flax, jax]}")
    places = [(line.text, line.place) for line in plan().installed]
    assert places == [("jax", "first.md:3"), ("optax", "first.md:3"), ("flax", "page.md:3")]
    assert (plan().start, plan().folder) == ("empty", "")
    site.write("pages: {page.md: {folder: ./a/b/, installed: rich}}", "doctorial.yaml")
    assert (plan().start, plan().folder, len(plan().installed)) == ("clone", "a/b", 3)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("installed: jax optax", "an item of its own"),
        ("installed: jax, optax", "an item of its own"),
        ("installed: pip install jax", "Leave out the command"),
        ("installed: [jax>=0.4,<1]", "holds a comma in quotes"),
        ("installed: [jax=0.4]", "Write jax==0.4."),
        ("installed: [.[train]]", "quotes"),
        ("installed: [requirements.txt]", '"-r requirements.txt"'),
        ("installed: [--pre]", "only -r, -c and -e"),
        ("installed: [-r needs.txt]", "from the project's root: docs/needs.txt"),
        ("installed: ['.']", "no folder with a pyproject.toml"),
        ("install: [jax]", "Did you mean installed?"),
        ("start: docs", "folder: PATH"),
        ("{start: empty, folder: docs}", "Write start: clone"),
        ("folder: ../up", "inside the project"),
        ("folder: doc", "Did you mean docs?"),
        ("folder: link", "leads out of the project"),
    ],
)
def test_a_wrong_one_is_refused_at_its_line(site, keys, words):
    site.write("", "docs/needs.txt")
    (site.root / "link").symlink_to(site.root.parent)
    page(site, keys, "docs/page.md")
    outcome = site.command("run", "docs/page.md")
    assert (outcome.status, "docs/page.md:3: " in outcome.said) == (2, True)
    assert words in " ".join(outcome.said.split())


def test_another_tools_start_or_folder_is_not_judged(site):
    site.write(f"---\nfolder: a: b\nstart: [\n---\n{STEP}")
    assert plan().folder == ""
