from tests.harness.emulator.conftest import reader

__all__ = ["reader"]
