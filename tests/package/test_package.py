import json
import re
import zipfile

import pytest

from tests.package.conftest import ROOT

pytestmark = pytest.mark.package
PAGE = """```bash {.test}
echo "hello <NAME>"
```

```text {.expect}
hello reader
```
"""


@pytest.fixture(params=["from_wheel", "from_git"])
def base(request):
    return request.getfixturevalue(request.param)


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def install_command(install, page, folder):
    refused = install.shell(f"doctorial run {page}", folder)
    assert refused.returncode == 2, refused.stdout
    assert not (folder / ".doctorial" / "runs").exists()
    return re.search(r"Install it with: (.*)", refused.stdout)[1]


def test_the_wheel_adds_only_its_two_packages(wheel):
    assert {name.partition("/")[0] for name in contents(wheel) if ".dist-info/" not in name} == {"doctorial", "trainer"}


def test_the_wheel_holds_every_file_of_the_harness(wheel):
    harness = ROOT / "harness"
    files = {path for path in (harness / "doctorial").rglob("*") if path.is_file() and path.suffix != ".pyc"}
    names = {path.relative_to(harness).as_posix() for path in files}
    assert "doctorial/tools/catalogs/gcloud.zip" in names
    assert names <= contents(wheel).keys()


def test_the_sdist_builds_the_same_wheel(wheel, sources, wheel_of):
    assert contents(wheel_of(sources)) == contents(wheel)


def test_the_bundled_project_builds_the_wheel_that_it_came_in(wheel, from_wheel, wheel_of, tmp_path):
    planned = from_wheel.shell("doctorial plan rl_multihost", tmp_path)
    assert planned.returncode == 0, planned.stdout
    (project,) = (tmp_path / ".doctorial").glob("bundled-*")
    assert contents(wheel_of(project)) == contents(wheel)


def test_the_base_install_has_nothing_heavy(base, tmp_path):
    listed = base.shell(f"{base.bin}/python -m pip list --format json 2>/dev/null", tmp_path)
    names = {package["name"].lower() for package in json.loads(listed.stdout)}
    assert "doctorial" in names
    assert not names & {"jax", "jaxlib", "numpy", "ray", "mkdocs", "pytest"}


def test_the_base_install_checks_a_page(base, tmp_path):
    (tmp_path / "page.md").write_text("```bash\nls \\ \n  -l\n```\n")
    checked = base.shell("doctorial check", tmp_path)
    assert checked.returncode == 1
    assert re.search(r"page.md:2: error: .*\[space-after-backslash\]", checked.stdout)


@pytest.mark.parametrize(("name", "status"), [("reader", 0), ("nobody", 1)])
def test_the_base_install_runs_a_local_page(base, tmp_path, name, status):
    (tmp_path / "page.md").write_text(PAGE)
    done = base.shell(f"doctorial run page --cluster local --set NAME={name}", tmp_path)
    assert done.returncode == status, done.stdout


def test_the_base_install_runs_a_bundled_tutorial_that_needs_no_trainer(base, tmp_path):
    done = base.shell("doctorial run launchers --variant xpk && doctorial runs report --output run.html", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "xpk workload create" in (tmp_path / "run.html").read_text()


def test_the_bundled_tutorials_name_no_file_that_the_wheel_lacks_and_can_be_mutated(from_wheel, tmp_path):
    mutated = from_wheel.shell("doctorial mutate launchers --variant xpk --budget 2", tmp_path)
    assert mutated.returncode == 0 and "caught by" in mutated.stdout, mutated.stdout
    checked = from_wheel.shell("doctorial check .doctorial/bundled-*/docs", tmp_path)
    # The wheel holds the tutorials without the manual that they link to.
    findings = [line for line in checked.stdout.splitlines() if re.search(r": (error|warning): ", line)]
    assert all(re.search(r" leads to docs/\w+\.md, .*\[dead-link\]$", line) for line in findings), checked.stdout
    assert re.search(r" and 0 warnings in \d+ pages", checked.stdout), checked.stdout


def test_every_command_loads_in_the_base_install(base, tmp_path):
    done = base.shell("doctorial --version && doctorial schema && doctorial completion bash", tmp_path)
    assert done.returncode == 0, done.stdout


def test_after_a_git_url_the_missing_extra_is_taken_from_the_same_commit(from_git, sources, tmp_path):
    command = install_command(from_git, "rl_multihost", tmp_path)
    commit = from_git.shell("git rev-parse HEAD", sources).stdout.strip()
    assert command.endswith(f" 'doctorial[trainer] @ git+file://localhost{sources}@{commit}'")
    tried = from_git.shell(f"{command} --dry-run", tmp_path)
    assert re.search(r"Would install .*\bjax-", tried.stdout), tried.stdout


def test_with_the_command_that_it_prints_the_wheel_runs_the_main_tutorial(to_extend, tmp_path):
    installed = to_extend.shell(install_command(to_extend, "rl_multihost", tmp_path), tmp_path)
    assert installed.returncode == 0, installed.stdout

    # .ci/run leaves this launch tab to this test, and runs the Pathways one from the checkout.
    main_job = 'doctorial run rl_multihost --variant "Release package" --variant "A process per host"'
    done = to_extend.shell(
        f"{main_job} --json run.json && doctorial run build_image --variant 'Local sources'", tmp_path
    )
    assert done.returncode == 0, done.stdout
    (page,) = json.loads((tmp_path / "run.json").read_text())["pages"]
    assert {step["status"] for step in page["steps"]} == {"passed"}
    assert {"evaluate-grpo", "evaluate-gspo"} <= {step["id"] for step in page["steps"]}
    assert sorted(path.name for path in tmp_path.iterdir()) == [".doctorial", "run.json"]
    assert "[ray]" in to_extend.shell("doctorial run ray_cluster", tmp_path).stdout
