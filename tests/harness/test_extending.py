"""The examples in docs/architecture.md, applied to a copy of the package: each is one file and one line."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r'Add `("[\w-]+")` to `(\w+)` in `(.+?)`.*?```python title="(.+?)"\n(.*?)```', re.DOTALL)
SUBMIT = "hop submit --name job --image gcr.io/demo-project/base --chips 8 --run"
REAL = "{kind: real, project: p, location: us-east5-a, cluster: c, tpu_type: v5p-16, bucket: oak, max_chip_hours: 9}"


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    package = shutil.copytree(ROOT / "harness/doctorial", tmp_path_factory.mktemp("extended") / "doctorial")
    for entry, table, holder, name, code in EXAMPLE.findall((ROOT / "docs/architecture.md").read_text()):
        (package / name).write_text(code)
        (package / holder).write_text((package / holder).read_text().replace(f"{table} = (", f"{table} = ({entry},"))
    return package.parent


@pytest.fixture
def doctorial(site, extended, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(extended))

    def run(*words):
        process = site.start(*words)
        return process.communicate(timeout=120)[0], process.returncode

    return run


def test_a_new_launcher_is_checked_previewed_and_run(site, doctorial):
    site.write(f"clusters: {{tpu: {REAL}}}", "doctorial.yaml")
    site.step(f"stdbuf -oL {SUBMIT} 'kubectl get pods --selecter x' --chps 8")
    said, _ = doctorial("check")
    assert "hop submit: unrecognized arguments: --chps" in said and "--selecter" in said

    site.step("true")
    assert re.search(r"no submission by .*\bhop\b", doctorial("plan", "--cluster", "tpu", "page.md")[0])

    site.step(f"true\n{SUBMIT} 'echo from the pod; exit 3'")
    assert 'page.md:3: hop submits "job": 8 chips' in doctorial("plan", "--cluster", "tpu", "page.md")[0]
    said, status = doctorial("run", "page.md")
    assert (status, 'page.md:3: workload "job" failed' in said, "from the pod" in said) == (1, True, True), said

    site.step(f"{SUBMIT} true")
    said, status = doctorial("run", "page.md")
    assert (status, "hop submit --chips" in said) == (0, True), said
    site.step(f"{SUBMIT} true".replace("--chips 8", "--chips 64"))
    assert "of 8 chips" in doctorial("run", "page.md")[0]


def test_a_new_rule_reports(site, doctorial):
    site.step("sudo chmod 777 /data")
    assert "page.md:2: error: mode 777 lets every user write to it [world-writable]" in doctorial("check")[0]


def test_a_new_format_is_found_checked_and_run(site, doctorial):
    site.write("$ echo one\none\n$ echo $TWO\ntwo\n", "docs/first.session")
    assert "docs/first.session:3" in doctorial("check")[0]
    said, status = doctorial("run", "--cluster", "local", "first")
    assert (status, "docs/first.session:3: TWO is read but was never set" in said) == (1, True), said
