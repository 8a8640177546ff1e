"""The references are imported by fixtures, so that other runs can collect these tests without them."""

import importlib

import pytest


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture
def transformers():
    return importlib.import_module("transformers")


@pytest.fixture
def peft():
    return importlib.import_module("peft")
