"""When a file or module that a command names counts as missing."""

import pytest

from doctorial.checks import check_pages

CLONE = "git clone https://github.com/acme-org/acme"
SUBMIT = "xpk workload create --workload a --cluster c --tpu-type v5p-8 --zone z --project p --command"


@pytest.fixture(autouse=True)
def files(repo):
    empty = "src/acme/__init__.py src/acme/look.py src/acme/pics/oak.jpg tools/plot.py tools/fit/train.py"
    empty += " tests/samples/queue.yaml configs/small.yml lab/fit_oak.py lab/oaklib/go.py"
    repo.write({"pyproject.toml": '[project]\nname = "acme"\n', **dict.fromkeys(empty.split(), "")})


def page(prose, commands, tag=""):
    return f"{prose}\n\n```bash{tag}\n{commands}\n```\n"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("python -m acme.look picture=acme/pics/oak.jpg", "missing-path:1"),
        ("python -m acme.look assets/pics/oak.jpg", "missing-path:1?"),
        ("python -m acme.look some-org/oak.jpg", ""),
        (f"{CLONE}\npython acme/tools/plot.py", ""),
        (f"{CLONE}\ncd acme/tools/gone", "missing-path:2"),
        (f"{CLONE}\nmkdir acme/tools/new1\ncd acme/tools/new1", ""),
        ("python work/acme/tools/plot.py", ""),
        ("pytest tests/test_specific_feature.py", ""),
        ("python theirs/train.py", "missing-path:1?"),
        ("python old/fit/train.py", "missing-path:1"),
        ("make\n./tools/bench", ""),
        ("git clone https://github.com/b/oak\npython tools/convert/cast.py", "missing-path:2?"),
        (f'git clone https://github.com/b/oak\ncd oak\n{SUBMIT} "python tools/go.py"', ""),
        (f'{SUBMIT} "python plot.py"', "missing-path:1?"),
        (f'{SUBMIT} "python plot.py configs/small.yml"', "missing-path:1"),
        ("python -m tools.gone", "missing-module:1"),
        ("git clone https://github.com/b/oak\ncd oak\npython -m tools.gone", ""),
        ("python -m lab.exporters.onnx", ""),
        ("PYTHONPATH=tools python -m fit.train", ""),
    ],
)
def test_a_missing_file_is_an_error_only_where_it_is_surely_the_repositorys(repo, commands, expected):
    assert repo.found(commands) == expected


def test_a_file_that_moved_into_src_is_a_warning_if_the_package_may_look_there(repo):
    repo.write({"src/acme/places.py": "HOME = Path(__file__).parent"})
    (finding,) = repo.check("python -m acme.look picture=acme/pics/oak.jpg")
    assert (finding.severity, finding.fix) == ("warning", "Did you mean src/acme/pics/oak.jpg?")


@pytest.mark.parametrize(
    ("script", "expected"), [("echo > configs/b.yml", ""), ("# > configs/b.yml", "missing-path:2")]
)
def test_an_earlier_script_may_write_the_file(repo, script, expected):
    repo.write({"tools/prepare.sh": script})
    assert repo.found("bash tools/prepare.sh\npython tools/plot.py configs/b.yml") == expected


def test_a_tagged_path_from_beside_the_clone_is_a_warning(repo):
    assert repo.found("python acme/tools/plot.py", " {.test}") == "missing-path:1?"


@pytest.mark.parametrize(
    ("prose", "name", "expected"),
    [
        ("Write those lines into a file called `queue.yaml`:", "queue.yaml", ""),
        ("Save it as `queue.yaml`.", "queue.yaml", ""),
        ("Create `configs/queue.yaml`.", "configs/queue.yaml", ""),
        ("To create a queue, use the file `queue.yaml`.", "queue.yaml", "missing-path:4"),
        ("We provide `big.yaml`, which creates a queue.", "big.yaml", "missing-path:4"),
        ("The project ships `configs/big.yaml`:\n```yaml\na: 1\n```", "configs/big.yaml", "missing-path:7"),
        ("Here is `configs/big.yaml`:\n```yaml\na: 1\n```", "configs/big.yaml", ""),
        ("We provide a sample. Save it as `big.yaml`.", "big.yaml", ""),
        ("Take https://github.com/b/oak/blob/main/configs/big.yaml.", "configs/big.yaml", "missing-path:4?"),
        ("It is in `tests/samples`.", "queue.yaml", "missing-path:4?"),
        ("```python\nsave(settings, 'configs/big.yaml')\n```", "configs/big.yaml", ""),
        ("```python\nimport os\nopen('configs/big.yaml')\n```", "configs/big.yaml", "missing-path:7"),
        ("The layout has since changed.", "configs/big.yaml", "missing-path:4?"),
    ],
)
def test_the_prose_says_whose_file_it_is(repo, prose, name, expected):
    assert repo.found_on_page(page(prose, f"kubectl apply -f {name}")) == expected


@pytest.mark.parametrize(
    ("prose", "install", "tag", "expected"),
    [
        ("Install it.", "pip install 'acme>=1'", " {.test}", "missing-path:5"),
        ("You do not need to clone it.", "pip install acme", "", "missing-path:5?"),
        ("Clone it first.", "pip install acme", "", ""),
        ("Download `small.yml` and save it as `configs/small.yml`.", "pip install acme", "", ""),
        ("Install it.", "pip install -e .", "", ""),
        ("Install it.", "pip install numpy", "", ""),
        ("Install it.", f"pip install acme && {CLONE} && cd acme", "", ""),
    ],
)
def test_a_release_does_not_bring_the_repositorys_files(repo, prose, install, tag, expected):
    commands = f"{install}\npython -m acme.look configs/small.yml\npython -m acme.look configs/small.yml"
    assert repo.found_on_page(page(prose, commands, tag)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (page("# Fit", "python fit_oak.py\npython -m oaklib.go"), ""),
        (page("# Install", f"{CLONE}\ncd acme") + page("# Fit", "python fit_oak.py"), ""),
        (page("# Fit", f"{CLONE}\ncd acme\npython fit_oak.py"), "missing-path:6"),
    ],
)
def test_a_readme_may_be_run_from_its_own_folder(repo, text, expected):
    repo.write({"lab/README.md": text})
    assert repo.brief(check_pages([repo.root / "lab/README.md"], repo.root), 0) == expected
