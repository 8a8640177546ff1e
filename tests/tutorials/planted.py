import pytest


def cases(names, planted):
    """Parameters for these names, one of which `nox -s planted` runs."""
    assert planted in names
    return [pytest.param(name, marks=[pytest.mark.planted] if name == planted else []) for name in names]
