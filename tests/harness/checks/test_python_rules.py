import pytest

from doctorial.checks import named_paths

PACKAGE = {
    "pyproject.toml": '[project]\nname = "acme"\ndependencies = ["datasets>=4"]\n',
    "src/acme/__init__.py": "from .layers import *\nfrom . import io as files\n",
    "src/acme/layers.py": "try:\n    from fast import Dense\nexcept ImportError:\n    Dense = None\nA, B = 1, 2\n",
    "src/acme/io.py": "def load(): ...\n",
    "src/acme/nets/vision.py": "class ResNet: ...\n",
    "src/acme/kernels.pyx": "",
    "src/acme/outside.py": "from numpy import *\n",
    "src/acme/dynamic.py": "def __getattr__(name): ...\n",
    "src/acme/newer.py": "type Shape = tuple[int, ...]\n",
    "datasets/__init__.py": "",
    ".gitignore": "src/acme/stamp.py\n",
}


@pytest.fixture
def python(repo):
    repo.write(PACKAGE)
    return lambda code, info="python": repo.brief(repo.check_page(f"```{info}\n{code}\n```\n"), 1)


@pytest.mark.parametrize(
    "code",
    [
        "from acme import Dense, A, layers, io, files",
        "from acme.nets.vision import ResNet",
        "import acme.nets.vision as vision\nvision.ResNet.anything",
        "import acme\nacme.files.load()",
        "from acme import kernels, stamp, _C",
        "from acme.outside import ones",
        "from acme.newer import Shape",
        "from datasets import load_dataset",
        "from numpy import gone",
        "from . import gone",
        "from acme.my_model import MyModel",
        "class Tiny: ...\nfrom acme.nets.tiny import Tiny",
        "try:\n    from acme import gone\nexcept ImportError:\n    pass",
        "from acme import io\nio = open('a')\nio.read()",
        "from acme import io\nimport io\nio.StringIO()",
        "import acme\nacme.mode = 1\nprint(acme.mode)",
        'text = """\nfrom acme import gone\n"""',
    ],
)
def test_a_name_that_is_or_may_be_there_is_no_finding(python, code):
    assert python(code) == ""


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("from acme import ResNet", "missing-import:1"),
        ("from acme.io import (\n    load,\n    save,\n)", "missing-import:3"),
        ("import acme.vision", "missing-import:1"),
        ("from acme.nets.text import Bert", "missing-import:1"),
        ("import acme\n\nacme.files.save()", "missing-import:3"),
        ("from acme import io\nio.save()\nio.save()", "missing-import:2"),
        ("f(a=1, ...)\nfrom acme import gone", "missing-import:2"),
        (">>> 1\n1\n>>> from acme import gone", "missing-import:3"),
        ("from acme.dynamic import gone", "missing-import:1?"),
    ],
)
def test_a_name_that_is_gone_is_found_at_its_line(python, code, found):
    assert python(code) == found


def test_the_fix_says_where_a_name_went(repo):
    repo.write(PACKAGE)
    moved, misspelt = repo.check_page("```py\nfrom acme import ResNet\nfrom acme.io import loads\n```\n")
    assert (moved.message, moved.fix) == ("acme has no name ResNet", "ResNet is in acme.nets.vision.")
    assert misspelt.fix == "Did you mean load?"


def test_a_package_under_a_shared_namespace_is_judged_and_its_neighbours_are_not(repo):
    repo.write({"pyproject.toml": '[project]\nname = "big-acme"\n', "big/acme/__init__.py": ""})
    page = "```python\nfrom big.other import a\nfrom big.acme import b\n```\n"
    assert repo.found_on_page(page) == "missing-import:3"


def test_the_project_is_never_imported(repo):
    repo.write({"acme/__init__.py": "open('ran', 'w')\n"})
    assert repo.found_on_page("```python\nfrom acme import gone\n```\n") == "missing-import:2"
    assert not (repo.root / "ran").exists()


def test_a_comment_silences_a_python_rule(python):
    assert python("from acme import gone  # doctorial: ignore missing-import") == ""


def test_a_change_to_an_imported_module_selects_the_page(repo):
    repo.write({**PACKAGE, "docs/page.md": "```python\nfrom acme.io import load\n```\n"})
    assert "src/acme/io.py" in named_paths([repo.page], repo.root)[repo.page]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("import os\nprint(os.getcwd()\n", "python-syntax:2"),
        ("config = dict(\n    a=1\n    b=2,\n)", "python-syntax:2?"),
        ("name = “acme”", "python-syntax:1?"),
        ("for row in rows\n    print(row)", "python-syntax:1?"),
        ("def double(x)\n    return 2 * x", "python-syntax:1?"),
        ("train(\n    steps=1,\n    steps=2,\n)", "python-syntax:3?"),
        ('import os\nprint(f"in {os.getcwd()}"', "python-syntax:2"),
        ("print 'hello'", "python-syntax:1?"),
        (">>> rows = [1, 2\n>>> rows", "python-syntax:1?"),
        ("import os\nos.getcwd.()", "python-syntax:2?"),
    ],
)
def test_a_slip_in_python_is_found(python, code, found):
    assert python(code) == found


@pytest.mark.parametrize(
    "code",
    [
        "import os\ntrain(steps=1, ...)",
        "def train(steps: int) -> None",
        "def train(\n    steps: int,\n)",
        "import os\nmodel = load(<your model>)",
        "import os\nfor step in steps:\n    # train here",
        "import os\npip install acme",
        "    steps=1,\n)",
        "config = dict(\n    steps=1,",
        "tokens → logits",
        "import os\ntype Shape = tuple[int]",
        'import os\nprint(f"{row["name"]}")',
        "result = await train()",
        "f(a=1)\nf(a=2, **b, **c)",
        "import os\nprint(f'{a} {row['name']}')",
        'import os\nprint(f"{\n    a}")',
        "import os\nprint(f'{\"\\n\".join(a)}')",
        'import os\nprint(t"{a}")',
        ">>> print('(')\n(",
    ],
)
def test_an_excerpt_or_newer_python_is_no_finding(python, code):
    assert python(code) == ""


@pytest.mark.parametrize("info", ["", "ipython3", "{code-cell} ipython3", "{code-cell}"])
def test_imports_are_read_in_cells_and_unmarked_blocks_but_once_for_a_notebooks_twin(repo, python, info):
    assert python("from acme import gone\n!ls", info) == "missing-import:1"
    assert python("import os\ntry:\n    from acme import gone\nexcept ImportError:\n    !ls", info) == ""
    repo.page.with_suffix(".ipynb").write_text("{}")
    assert python("from acme import gone", info) == ""


@pytest.mark.parametrize("line", ["! echo it's", "names = !ls", "%time f(1)", "os.getcwd?", "await f()"])
@pytest.mark.parametrize("info", ["{code-cell} python", "{code-cell} ipython3", "{code-cell}"])
def test_what_ipython_takes_is_no_finding_in_a_cell_of_myst(python, info, line):
    assert python(f":tags: [hide-input]\n\nimport os\n{line}", info) == ""
