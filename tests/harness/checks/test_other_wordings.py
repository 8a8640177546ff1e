"""Files and `;`, in the many ways that pages put them."""

import pytest

LISTING = "\n\n```yaml\na: 1\n```\n\n"
USE = "\n\n```bash\nhelm upgrade a b/c -f presets/big.yaml\n```\n"


@pytest.fixture(autouse=True)
def project(repo):
    repo.write({"pyproject.toml": '[project]\nname = "acme"\n', "presets/tiny.yaml": "a: 1\n", "tools/go.py": ""})


@pytest.mark.parametrize(
    "prose",
    [
        "To create the service, use the bundled `presets/big.yaml`.",
        f"Here is `presets/big.yaml` from this repo:{LISTING}",
        f"The file `presets/big.yaml` already contains:{LISTING}",
    ],
)
def test_a_file_that_the_prose_says_is_there_must_be(repo, prose):
    assert [(one.rule, one.severity) for one in repo.check_page(prose + USE)] == [("missing-path", "error")]


@pytest.mark.parametrize(
    "prose",
    [
        f"{LISTING}Store it under `presets/big.yaml`.",
        f"{LISTING}Name the file `big.yaml`.",
        f"Define the run in `presets/big.yaml`:{LISTING}",
        f"With the provided editor, make `presets/big.yaml`:{LISTING}",
    ],
)
def test_a_file_that_the_reader_writes_is_not_missing(repo, prose):
    assert repo.found_on_page(prose + USE) == ""


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("sbatch tools/gone.slurm", "missing-path:1"),
        ("kubectl apply -k presets/gone", "missing-path:1"),
        ("pip install git+https://example.com/o/acme.git@main\npython tools/go.py", "missing-path:2?"),
        ("pip install git+https://example.com/o/other.git\npython tools/go.py", ""),
        ("pool add --limits=cpu:4;gpu:8", "unquoted-operator:1"),
        ("ARCH=8.0;9.0 pip install .", "unquoted-operator:1"),
        ("pip install jax; sys_platform=='linux'", "unquoted-operator:1"),
        ("pip install \"jax; sys_platform=='linux'\"", ""),
    ],
)
def test_commands(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ('python3 -c "from acme import Decoder"', "missing-import:1"),
        ("python -c '\nimport acme\nprint(acme.Decoder)'", "missing-import:3"),
        ("python - <<'EOF'\nimport os\n\nfrom acme import Decoder\nEOF", "missing-import:4"),
        ('python3 -c "import acme; print(acme.Encoder, acme.__file__)"', ""),
        ('python3 -c "from acme import Decoder" || echo old', ""),
        ('python3 -c ""\npython3 -c "import $(cat name)"', ""),
    ],
)
def test_imports_in_a_command(repo, commands, expected):
    repo.write({"acme/__init__.py": "class Encoder: pass\n"})
    assert repo.found(commands) == expected


def test_silencing_one_import_leaves_the_next(repo):
    repo.write({"acme/__init__.py": "class Encoder: pass\n"})
    block = "```python\nfrom acme import Decoder\n```\n"
    assert repo.found_on_page(f"<!-- doctorial: ignore missing-import -->\n{block}\n{block}") == "missing-import:7"


@pytest.mark.parametrize(
    ("prose", "files", "expected"),
    [
        ("`presets/big.yaml` creates two replicas:", {}, ["warning"]),
        ("`presets/big.yaml` creates two replicas:", {"presets/big2.yaml": ""}, ["error"]),
        ("`presets/big.yaml`:", {}, []),
        ("## Add a preset\n\n`presets/big.yaml` holds two replicas:", {}, []),
    ],
)
def test_a_file_that_the_prose_only_describes(repo, prose, files, expected):
    repo.write(files)
    assert [one.severity for one in repo.check_page(prose + LISTING + USE)] == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("trainer.fit(\n    steps=1\n    rate=2,\n)", "python-syntax:3?"),
        ("if steps = 1:\n    pass", "python-syntax:2?"),
        ("import os\nprint(os.getcwd()))", "python-syntax:3"),
        ("trainer.fit(steps: int, rate=2)", ""),
        ("steps = 1,\nrate=2)", ""),
    ],
)
def test_slips_in_python(repo, code, expected):
    assert repo.found_on_page(f"```python\n{code}\n```\n") == expected
