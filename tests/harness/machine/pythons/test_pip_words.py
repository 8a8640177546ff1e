"""Which index uv is told of."""

import os

import pytest

from doctorial.machine.pythons.pip_words import index_of_options, read_pip


@pytest.fixture(autouse=True)
def no_pip_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


def default_index(*flags):
    options, _ = read_pip(["install", *flags, "base"])
    return index_of_options(options).get("UV_DEFAULT_INDEX")


def test_pips_default_index_is_left_to_uv():
    """Only then may uv look elsewhere for a CPU build of PyTorch."""
    assert default_index() is None


def test_any_other_index_is_passed_on():
    assert default_index("--index-url", "http://127.0.0.1:1/simple") == "http://127.0.0.1:1/simple"
