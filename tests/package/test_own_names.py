"""A project may have a `trainer` or a `harness` of its own, whether Doctorial is an editable install or a wheel."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SAY = "print('our own')\n"
# The project's files, and the module to run. The bundled trainer has a `data` and a `metrics` too.
TRAINERS = {
    "package": ({"trainer/__init__.py": "", "trainer/task.py": SAY}, "trainer.task"),
    "module": ({"trainer.py": SAY}, "trainer"),
    "folder": ({"trainer/task.py": SAY}, "trainer.task"),
    "folder with a module named as ours": ({"trainer/metrics.py": SAY}, "trainer.metrics"),
    "folder with a subfolder named as ours": ({"trainer/data/load.py": SAY}, "trainer.data.load"),
}


@pytest.fixture(params=["editable", pytest.param("wheel", marks=pytest.mark.package)])
def doctorial(request):
    folder = request.getfixturevalue("from_wheel").bin if request.param == "wheel" else Path(sys.executable).parent
    return folder / "doctorial"


def passes(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", TRAINERS)
def test_a_page_runs_the_projects_own_trainer(site, doctorial, kind):
    files, module = TRAINERS[kind]
    for name, text in files.items():
        site.write(text, name)
    site.step(f"python3 -m {module}", then="```text {.expect}\nour own\n```\n")
    passes(doctorial, "run", "page.md")


@pytest.fixture
def own_harness(site):
    site.write("NAME = 'our own'", "harness/__init__.py")
    site.write("```bash {.test}\npython3 -c 'import harness; harness.NAME'\n```", "docs/index.md")


def test_the_pytest_plugin_works_beside_the_projects_own_harness(site, own_harness):
    site.write("import harness\n\ndef test_name():\n    assert harness.NAME == 'our own'\n", "test_name.py")
    assert "2 passed" in passes(sys.executable, "-m", "pytest", "-q", "--tutorials", "docs", "test_name.py")


def test_the_mkdocs_plugin_works_beside_the_projects_own_harness(site, own_harness):
    site.write(
        "import harness\n\ndef on_page_markdown(text, **_):\n    return text + '\\n\\n' + harness.NAME", "hook.py"
    )
    settings = "plugins: [doctorial]\nhooks: [hook.py]\nmarkdown_extensions: [attr_list, pymdownx.superfences]"
    site.write(f"site_name: Docs\n{settings}", "mkdocs.yml")
    passes(sys.executable, "-m", "mkdocs", "build", "--strict")
    page = (site.root / "site/index.html").read_text()
    assert "our own" in page and "doctorial" in page


@pytest.mark.package
def test_the_bundled_copy_leaves_out_what_others_installed_in_trainer(site, from_wheel):
    (trainer,) = from_wheel.bin.parent.glob("lib/*/site-packages/trainer")
    (trainer / "theirs").mkdir()
    try:
        (trainer / "theirs/task.py").write_text(SAY)
        passes(from_wheel.bin / "doctorial", "plan", "sft")
    finally:
        shutil.rmtree(trainer / "theirs")
    (copy,) = site.root.glob(".doctorial/bundled-*/trainer")
    assert (copy / "sft.py").exists() and not (copy / "theirs").exists()
