import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RUNS_IN_A_POD = ROOT / "harness" / "emulator" / "pod"


@pytest.mark.parametrize(("package", "forbidden"), [("harness", {"trainer", "jax"}), ("trainer", {"harness"})])
def test_the_two_packages_know_nothing_of_each_other(package, forbidden):
    for path in (path for path in (ROOT / package).rglob("*.py") if not path.is_relative_to(RUNS_IN_A_POD)):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        assert not forbidden & {name.partition(".")[0] for name in names}, path
