import pytest

from doctorial.machine import why_not_contained
from tests.harness.emulator.reader import Reader


@pytest.fixture(params=["always", "never"])
def builder(request, tmp_path):
    """A reader whose builds are contained, and one whose builds are not."""
    if request.param == "always" and (reason := why_not_contained()):
        pytest.skip(reason)
    reader = Reader(tmp_path / "project", tmp_path / "my scratch", contain=request.param)
    yield reader
    reader.session.close()
