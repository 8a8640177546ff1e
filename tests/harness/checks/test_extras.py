import pytest

from doctorial.checks import named_paths
from doctorial.checks.reading.projects import Project
from doctorial.checks.reading.repository import Repository

PROJECT = '[project]\nname = "acme"\n'
DYNAMIC = f'{PROJECT}dynamic = ["optional-dependencies"]\n'
TREE = {
    "pyproject.toml": f"{PROJECT}[project.optional-dependencies]\ngpu_kernels = []\n[dependency-groups]\nlint = []",
    "plugins/viewer/pyproject.toml": '[tool.poetry]\nname = "viewer"\n[tool.poetry.extras]\nweb = []\n'
    "[tool.poetry.group.docs]",
    "src/acme/__init__.py": "",
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": PROJECT}, []),
        ({"pyproject.toml": "[tool.ruff]"}, None),
        ({"pyproject.toml": "[project"}, None),
        ({"pyproject.toml": "project = 3"}, None),
        ({"pyproject.toml": DYNAMIC}, None),
        ({"pyproject.toml": f"{DYNAMIC}[tool.setuptools.dynamic.optional-dependencies]\na = {{}}"}, ["a"]),
        (
            {"pyproject.toml": f"{DYNAMIC}[tool.hatch.metadata.hooks.requirements_txt.optional-dependencies]\na=[]"},
            ["a"],
        ),
        ({"pyproject.toml": f"{DYNAMIC}[tool.hatch.metadata.hooks.custom]"}, None),
        ({"pyproject.toml": DYNAMIC, "setup.py": "setup(extras_require=dict(a=[]))"}, ["a"]),
        ({"setup.cfg": "[options.extras_require]\na =\n  jax", "setup.py": "setup()"}, ["a"]),
        ({"setup.cfg": "no section", "setup.py": "setup()"}, None),
        ({"setup.py": "setuptools.setup(extras_require={'a:os_name==\"nt\"': [], 'b': B})"}, ["a", "b"]),
        ({"setup.py": "e = {}\ne['a'] = []\ne['b'] = sum(e.values(), e['a'])\nsetup(extras_require=e)"}, ["a", "b"]),
        ({"setup.py": "e = {}\nfor n in N:\n  e[n] = []\nsetup(extras_require=e)"}, None),
        ({"setup.py": "e = {'a': []}\ne.update(more)\nsetup(extras_require=e)"}, None),
        ({"setup.py": "e = {'a': []}\nfill(e)\nsetup(extras_require=e)"}, None),
        ({"setup.py": "from other import e\ne['a'] = []\nsetup(extras_require=e)"}, None),
        ({"setup.py": "setup(extras_require={'a': [], **more})"}, None),
        ({"setup.py": "setup(**settings)"}, None),
        ({"setup.py": "print 'old'"}, None),
    ],
)
def test_extras_are_read_only_where_they_are_written_out(repo, files, expected):
    repo.write(files)
    assert Project(Repository(repo.root), "").extras == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("pip install -e '.[GPU-kernels]' 'acme[gpu.kernels]' 'jax[tpu]' './plugins/viewer[web]'", ""),
        ("pip install -e '.[gpu-kernels,all]'", "unknown-extra:1"),
        ("EXTRAS=all\nuv pip install --editable=.[$EXTRAS]", "unknown-extra:1"),
        ("uv add 'Acme[all]>=1'", "unknown-extra:1?"),
        ("pip install -U 'acme[all]'", "unknown-extra:1?"),
        ("pip install 'acme[all] @ git+https://github.com/o/acme.git'", "unknown-extra:1"),
        ("pip install 'acme[all]==0.1' 'acme[all]<2' 'acme[all] @ git+https://github.com/o/acme@v1'", ""),
        ("pip install '.[<extra>]' '.[EXTRA]' '.[extra1,extra2]' '.[your-extra]' '.[...]'", ""),
        ("pip install 'plugins/viewer[lint]'", "unknown-extra:1"),
        ("cd plugins/viewer\npip install '.[web]'\npoetry install -E web --with docs,main", ""),
        ("cd plugins/viewer\npip install '.[gpu-kernels]'", "unknown-extra:2"),
        ("cd plugins/viewer\npoetry install --with docs,test", "unknown-extra:2"),
        ("git clone https://github.com/o/other\ncd other\npip install '.[all]'", ""),
        ("git clone https://github.com/o/other\npip install '.[all]'", "unknown-extra:2?"),
        ("uv sync --extra gpu-kernels --group lint\npip install --group lint", ""),
        ("cd src\nuv sync --extra lint", "unknown-extra:2"),
        ("uv run --group gpu-kernels pytest", "unknown-extra:1"),
        ("uv run pytest --group slow", ""),
        ("uv sync --package viewer --extra web\nuv sync --project elsewhere --extra all", ""),
        ("cp other.toml pyproject.toml\npip install '.[all]'", ""),
        ("uv add --group plots matplotlib\nuv sync --group plots", ""),
    ],
)
def test_names_are_judged_by_the_project_that_is_meant(repo, commands, expected):
    repo.write(TREE)
    assert repo.found(commands) == expected


def test_the_fix_names_what_the_project_has(repo):
    repo.write(TREE)
    near, far = repo.check("pip install '.[gpu-kernel]'\nuv sync --group docs")
    assert (near.message, near.fix) == ("acme has no extra named gpu-kernel", "Did you mean gpu_kernels?")
    assert (far.message, far.fix) == ("acme has no group named docs", "It has: lint.")


def test_prose_may_place_the_reader_or_define_the_extra(repo):
    repo.write(TREE)
    install = "```bash\npip install '.[web]'\n```\n"
    assert repo.found_on_page(f"In the viewer's folder:\n\n{install}") == "unknown-extra:4?"
    assert repo.found_on_page(f"Clone [it](https://github.com/o/other).\n\n{install}") == "unknown-extra:4?"
    assert repo.found_on_page(f"Clone [it](https://github.com/o/acme).\n\n{install}") == "unknown-extra:4"
    assert repo.found_on_page(f'```toml\nweb = ["flask"]\n```\n\n{install}') == ""
    repo.page = repo.root / "plugins/viewer/README.md"
    repo.page.write_text(install)
    assert repo.found_on_page("") == ""


def test_a_change_to_an_inner_manifest_selects_the_page(repo):
    repo.write(TREE)
    repo.check("pip install 'viewer[web]'")
    assert "plugins/viewer/pyproject.toml" in named_paths([repo.page], repo.root)[repo.page]
