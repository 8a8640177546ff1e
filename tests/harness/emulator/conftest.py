import pytest

from tests.harness.emulator.reader import Reader


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path / "project", tmp_path / "scratch")
    yield reader
    reader.session.close()
