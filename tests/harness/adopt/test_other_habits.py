"""Pages that start beside the clone, write blanks like variables, or leave their tools to the project's install."""

import subprocess

import pytest
import yaml

HEAVY = '[project]\nname = "kit"\ndependencies = ["jax", "ray"]\n'
CLONE = "<!-- test\ngit clone https://example.com/acme/kit.git kit\n-->\n"


@pytest.fixture
def adopt(site):
    def adopt(commands, prose=""):
        site.write(HEAVY, "pyproject.toml")
        site.write("import jax\n", "tools/fit.py")
        site.write(f"# Title\n\n{prose}\n\n```bash\n{commands}\n```\n", "docs/page.md")
        subprocess.run(["git", "init", "-q"], cwd=site.root, check=True)
        origin = "https://me:hidden@example.com/acme/kit.git"
        subprocess.run(["git", "config", "remote.origin.url", origin], cwd=site.root, check=True)
        outcome = site.command("init", "--write", "--no-baseline")
        assert outcome.status == 0, outcome.said
        return yaml.load((site.root / "doctorial.yaml").read_text(), yaml.BaseLoader)

    return adopt


def test_a_page_that_starts_beside_the_clone_is_rehearsed_there(site, adopt):
    adopt("python kit/tools/fit.py\ncd kit\ncat tools/fit.py")
    page = site.root / "docs/page.md"
    assert CLONE in page.read_text()
    outcome = site.run("page", cluster="rehearsal")
    assert outcome.status == 0, outcome.said
    page.write_text(page.read_text().replace("cat tools/", "cat kit/tools/"))
    assert site.run("page", cluster="rehearsal").failures[0]["cause"] == "page"


@pytest.mark.parametrize(
    ("commands", "is_beside"),
    [
        ("cd kit\ncat tools/fit.py", True),
        ("cd kit\ncat model.py", False),
        ("cat kit/model.py", False),
        ("cat kit/tools/gone.py", False),
        ("cat tools/fit.py kit/tools/fit.py", False),
        ("git clone https://example.com/acme/kit\ncd kit\ncat kit/tools/fit.py", False),
    ],
)
def test_the_projects_package_is_not_taken_for_its_clone(site, adopt, commands, is_beside):
    site.write("", "kit/model.py")
    adopt(commands)
    assert (CLONE in (site.root / "docs/page.md").read_text()) == is_beside


def test_the_projects_name_as_an_argument_is_no_sign_of_a_clone(site, adopt):
    adopt("python -m json.tool kit")
    assert CLONE not in (site.root / "docs/page.md").read_text()


def test_words_in_a_variables_braces_are_a_blank(site, adopt):
    adopt('test -n ${YOUR RUN NAME}\ntest "a=${your run name here}" != a=')
    outcome = site.run("page", cluster="emulated")
    assert outcome.status == 0, outcome.said


@pytest.mark.parametrize(
    ("commands", "declared"),
    [
        ("fit --config-path $CONFIG_PATH", ["CONFIG_PATH"]),
        ("fit --config-path $SETTINGS", []),
        ("API_KEY=$API_KEY \\\nfit", ["API_KEY"]),
        ("API_KEY=$OTHER fit", []),
        ("STEPS=2\nfit --steps $STEPS --config-path $CONFIG_PATH", []),
    ],
)
def test_a_variable_that_is_named_like_its_flag_is_the_readers(adopt, commands, declared):
    assert list(adopt(commands)["pages"].get("docs/page.md", {}).get("vars", {})) == declared


@pytest.mark.parametrize(
    ("commands", "rehearse"),
    [
        ("python3 tools/*.py", {"skip": ["python3 'tools/*.py'"]}),
        ("uv run --extra gpu ruff check", {"skip": ["uv run --extra gpu ruff"]}),
        ("uv run python tools/gone.py", None),
        ("ray start --head", {"skip": ["ray start"]}),
        ("nohup prometheus --config.file a.yml > log 2>&1 &", {"skip": ["prometheus"]}),
        ("ray strat --head", None),
        ("docker pull acme/kit:1", {"workloads": "true"}),
        ("docker pull python:3.11", None),
    ],
)
def test_what_needs_an_install_or_an_outside_image_is_left_to_a_rehearsal(adopt, commands, rehearse):
    assert adopt(commands, "Install the project.")["clusters"].get("rehearsal", {}).get("rehearse") == rehearse


@pytest.mark.parametrize(("name", "status"), [("env", 0), ("other", 1)])
def test_a_skipped_virtualenv_can_be_entered(site, adopt, name, status):
    adopt(f"virtualenv -p python3.8 env\nsource {name}/bin/activate")
    assert site.run("page", cluster="rehearsal").status == status
