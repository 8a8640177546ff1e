"""What a page is told when it lacks a package, or cannot reach an index."""

import socket
import sys

import pytest

from doctorial.config import Profile
from doctorial.runner.missing_packages import PackageAdvice

PROJECT = '[project]\nname = "kit"\nscripts = {kit-fit = "trainer.fit:main"}\n'


@pytest.mark.parametrize(
    ("command", "output", "words"),
    [
        ("python3 a.py", "ModuleNotFoundError: No module named 'yaml'", "installed: [pyyaml]"),
        ("python3 a.py", "No module named 'google.cloud.storage'", "installed: [google-cloud-storage]"),
        ("python3 -m doctorial", "python3: No module named doctorial", "installed: [doctorial]"),
        ("python3 a.py", "No module named 'nobody_has_this'", 'installed: ["PACKAGE"]'),
        ("python3 -m trainer.fit", "(ModuleNotFoundError: No module named 'trainer')", 'installed: ["."]'),
        ("kit-fit", "bash: kit-fit: command not found", 'installed: ["."]'),
        ("sh a.sh", "a.sh: 3: pytest: not found", "installed: [pytest]"),
        ("docker run a", "No module named 'yaml'", "The image lacks yaml"),
        ("gcloud compute tpus tpu-vm ssh a", "No module named 'yaml'", "on the machine that runs this"),
        ("nobody-has-this", "bash: nobody-has-this: command not found", ""),
        ("python3 a.py", "No module named 'a.b'; 'a' is not a package", ""),
    ],
)
def test_the_fix_names_what_to_declare(site, command, output, words):
    site.write(PROJECT, "pyproject.toml"), site.write("", "src/trainer/fit.py")
    fix = PackageAdvice(site.root, Profile("emulated", "emulated")).fix(command, output, in_workload=False)
    assert words in fix and bool(fix) == bool(words)


def test_it_points_to_the_python_that_the_command_had(site):
    def fix(in_workload=False, **keys):
        advice = PackageAdvice(site.root, Profile("mine", **keys))
        return advice.fix("python3 a.py", "No module named 'yaml'", in_workload=in_workload)

    assert "Dockerfile" in fix(kind="real", in_workload=True)
    assert "Install pyyaml in env, the profile's python" in fix(kind="real", python=site.root / "env")
    assert not fix(kind="local")


@pytest.fixture
def dead_index(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/simple"
        for name, text in {"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url, "UV_HTTP_RETRIES": "0"}.items():
            monkeypatch.setenv(name, text)
        yield url


def test_pip_without_its_index_is_a_gap_and_without_the_package_is_the_pages_fault(site, dead_index):
    pytest.importorskip("pip")
    for flags, cause in (("--retries 1", "gap"), ("--no-index", "page")):
        site.step(f"'{sys.executable}' -m pip download --disable-pip-version-check {flags} nobody-has-this")
        assert [failure["cause"] for failure in site.run().failures] == [cause]


def test_a_network_failure_that_was_handled_does_not_excuse_the_next_command(site, dead_index):
    site.step("pip install nobody-has-this || true\ngrep -q word /dev/null  # here")
    outcome = site.run(cluster="emulated")
    assert site.blames(outcome) and outcome.failures[0]["cause"] == "page"


def test_a_declared_package_that_needs_an_index_out_of_reach_is_a_gap_at_its_line(site, dead_index):
    site.write(
        "pages:\n  page.md:\n    installed:\n      - pyyaml\n      - nobody-has-this  # here\n", "doctorial.yaml"
    )
    site.step("true")
    outcome = site.run(cluster="emulated")
    assert site.blames(outcome, "doctorial.yaml") and outcome.failures[0]["cause"] == "gap"


def test_a_workload_lacks_what_only_the_page_has(site):
    at = "--project demo-project --zone us-east5-a --cluster demo-cluster --tpu-type v5p-16"
    site.write("pages: {page.md: {installed: [pyyaml]}}", "doctorial.yaml")
    command = "python3 -c 'import yaml'"
    site.step(
        f'{command}\nxpk workload create --workload w {at} --docker-image python:3.11 --command "{command}"  # here'
    )
    outcome = site.run(cluster="emulated")
    assert site.blames(outcome) and "The image lacks yaml" in outcome.failures[0]["fix"], outcome.said
