import errno
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from doctorial.machine import cache, pythons
from doctorial.machine.cache import CacheError, cached


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCTORIAL_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache" / cache.ENTRIES


def writing(text):
    return lambda folder: (folder / "file").write_text(text)


def in_another_run(key, build):
    program = f"import os; from doctorial.machine.cache import cached; cached('layer', {key!r}, lambda f: {build})"
    return subprocess.run([sys.executable, "-c", program], check=False).returncode


def test_an_entry_is_built_once_and_shared_between_runs():
    assert in_another_run("a", "(f / 'file').write_text('first')") == 0
    assert (cached("layer", "a", writing("second")) / "file").read_text() == "first"


def test_a_run_waits_for_another_that_builds_the_same_entry():
    building, waiting = Event(), Event()

    def slowly(folder):
        building.set()
        assert waiting.wait(60)
        writing("first")(folder)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(cached, "layer", "a", slowly)
        assert building.wait(60)
        second = cached("layer", "a", writing("second"), pause=waiting.set)
    assert second == first.result()
    assert (second / "file").read_text() == "first"


def test_what_a_killed_run_built_is_not_used_and_is_removed(entries):
    assert in_another_run("a", "((f / 'half').touch(), os.kill(os.getpid(), 9))") == -signal.SIGKILL
    assert [path.name for path in cached("layer", "a", writing("whole")).iterdir()] == ["file"]
    assert not list(entries.rglob("half"))


def test_a_failed_build_leaves_nothing(entries):
    with pytest.raises(ZeroDivisionError):
        cached("layer", "a", lambda folder: writing("half")(folder) / 0)
    assert not list(entries.iterdir())


@pytest.mark.parametrize("is_tree", [False, True])
def test_a_full_disk_names_the_cache_and_the_way_out(tmp_path, is_tree):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(folder):
        (tmp_path / "source").mkdir()
        writing("")(tmp_path / "source")
        shutil.copytree(tmp_path / "source", folder / "copy", copy_function=fail) if is_tree else fail()

    with pytest.raises(CacheError, match=r"a cache cannot be written: No space left.*DOCTORIAL_CACHE"):
        cached("layer", "a", fill)


def test_a_file_in_the_place_of_the_cache_is_named(entries):
    entries.parent.touch()
    with pytest.raises(CacheError, match="a cache cannot be written"):
        cached("layer", "a", writing(""))


def test_the_oldest_entries_that_no_run_holds_are_evicted(entries, monkeypatch):
    cached("layer", "held", writing("x" * 10))
    for key in ("old", "new"):
        assert in_another_run(key, "(f / 'file').write_text('x' * 10)") == 0
    monkeypatch.setattr(cache, "MOST_BYTES", 30)
    cached("layer", "last", writing("x" * 10))
    assert {path.name for path in entries.iterdir() if path.is_dir()} == {"layer-held", "layer-new", "layer-last"}


def test_what_a_killed_run_built_is_removed_though_nobody_builds_it_again(entries):
    assert in_another_run("a", "((f / 'half').touch(), os.kill(os.getpid(), 9))") == -signal.SIGKILL
    cached("layer", "b", writing("other"))
    assert not list(entries.glob("layer-a*"))


def test_a_passing_folder_goes_with_a_killed_run():
    program = "import os; from doctorial.machine.cache import passing_folder as f; print(f('a'), flush=True)"
    done = subprocess.run([sys.executable, "-c", f"{program}; os.kill(os.getpid(), 9)"], capture_output=True, text=True)
    folder, deadline = Path(done.stdout.strip()), time.monotonic() + 60
    assert folder.is_absolute()
    while folder.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_an_environment_has_one_key_whichever_name_started_its_python(monkeypatch):
    def fingerprint(program):
        monkeypatch.setattr(sys, "executable", program)
        return pythons.fingerprint()

    assert fingerprint("/a/bin/python") == fingerprint("/a/bin/python3.12") != fingerprint("/b/bin/python")
