import os
import sys
from base64 import b64encode
from types import SimpleNamespace

import pytest

from doctorial.emulator.pod._compile_cache import FileCache, install
from tests.harness.emulator.reader import Reader

# Prints its result, and how many programs XLA compiled.
PROGRAM = """
import sys, jax, numpy

called = []
sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
jax.distributed.initialize()
everywhere = jax.NamedSharding(jax.make_mesh((8,), ("x",), (jax.sharding.AxisType.Auto,)), jax.P("x"))
numbers = jax.make_array_from_callback((8,), everywhere, lambda part: numpy.arange(8)[part])
result = int(jax.jit(lambda x: (x * int(sys.argv[1])).sum())(numbers))
print("result", result, called.count("backend_compile_and_load"))
"""


def run(reader, factor, before=""):
    """The hosts' results, and the programs that they compiled between them."""
    logs = reader.outputs(
        f"echo {b64encode(PROGRAM.encode()).decode()} | base64 -d >p.py; {before} python3 p.py {factor}"
    )
    said = [line.split() for log in logs for line in log if line.startswith("result")]
    return [int(words[1]) for words in said], sum(int(words[2]) for words in said)


@pytest.fixture(autouse=True)
def default_cache(monkeypatch):
    for name in ("DOCTORIAL_CACHE", "DOCTORIAL_HOME"):
        monkeypatch.delenv(name, raising=False)


def test_a_program_is_compiled_once_for_all_hosts_and_runs_until_it_changes_or_its_entry_is_damaged(reader, tmp_path):
    assert run(reader, 2) == ([56, 56], 1)
    reader.session.close()
    assert (reader.project / ".doctorial/.gitignore").read_text() == "*\n"
    later = Reader(reader.project, tmp_path / "later")
    try:
        assert run(later, 2) == ([56, 56], 0)
        (entry,) = filter(os.path.isfile, (reader.project / ".doctorial/cache/xla-1").iterdir())
        assert run(later, 3) == ([84, 84], 1)
        entry.write_bytes(entry.read_bytes()[:-40] + bytes(range(40)))
        assert run(later, 2) == ([56, 56], 1)
    finally:
        later.session.close()


@pytest.mark.slow
def test_other_compiler_settings_miss_and_a_dump_is_always_written(reader):
    assert run(reader, 2)[1] == 1
    assert run(reader, 2, "XLA_FLAGS=--xla_cpu_enable_fast_math=true")[1] == 1
    assert [run(reader, 2, "XLA_FLAGS=--xla_dump_to=dumps")[1] for _ in range(2)] == [2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("is_off", [True, False])
def test_without_a_usable_cache_every_host_compiles(tmp_path, monkeypatch, is_off):
    monkeypatch.setenv("DOCTORIAL_CACHE", "off" if is_off else str(tmp_path))
    (tmp_path / "xla-1").touch()
    reader = Reader(tmp_path / "project", tmp_path / "scratch")
    try:
        assert run(reader, 2) == ([56, 56], 2)
    finally:
        reader.session.close()
    assert not (reader.project / ".doctorial").exists()


def test_an_entry_under_another_name_is_not_trusted(tmp_path):
    cache = FileCache(tmp_path)
    cache.write("first", b"program")
    assert cache.read("first") == b"program"
    (tmp_path / "first").rename(tmp_path / "second")
    with pytest.raises(ValueError, match="damaged"):
        cache.read("second")


def test_a_full_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = FileCache(tmp_path, most_bytes=300)
    for age, name in enumerate(["old but used", "unused"]):
        cache.write(name, bytes(100))
        os.utime(tmp_path / name, (age, age))
    cache.read("old but used")
    cache.write("new", bytes(100))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "old but used"]


@pytest.mark.parametrize(
    ("version", "is_known"), [("0.9.2", False), ("0.11.0", True), ("0.12.2", True), ("0.13.0", False)]
)
def test_only_a_jax_whose_private_functions_are_known_is_patched(monkeypatch, tmp_path, version, is_known):
    monkeypatch.setitem(sys.modules, "jax.version", SimpleNamespace(__version__=version))
    compiler = SimpleNamespace(backend_compile_and_load=print)
    install(compiler, str(tmp_path))
    assert (compiler.backend_compile_and_load is not print) == is_known
