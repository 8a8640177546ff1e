"""What a page is told when it lacks a package, or cannot reach an index."""

import socket
import sys

import pytest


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
