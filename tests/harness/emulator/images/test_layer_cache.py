import contextlib
import errno
import json
import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest

from doctorial.emulator.images.image import SYSTEM_PATH
from doctorial.files import remove_tree
from doctorial.machine import cache
from tests.harness.emulator.images.test_docker import ON_IMAGE, PYTHON, publish, wheel
from tests.harness.emulator.images.test_run import WHEEL, build
from tests.harness.emulator.reader import until

PAGE = "# Page\n\n```bash {.test}\ndocker build -t app .\n```\n"


@pytest.fixture
def text():
    """Makes an instruction that no other test has had cached."""
    return str(uuid.uuid4().int)[:12]


def layers_holding(text):
    notes = (cache.cache_root() / cache.ENTRIES).glob("layer-*/files/made")
    return [note.parents[1] for note in notes if note.parents[1].suffix != ".draft" and text in note.read_text()]


def test_a_layer_is_used_again_until_what_it_depends_on_changes(builder, text):
    dockerfile = f"{PYTHON}ARG A\nCOPY note /\nRUN apt-get install frob && echo {text}\nCOPY later /\n"
    builder.write({"note": "one", "later": "one"})

    def has_run(flags=""):
        return f"\n{text}\n" in build(builder, dockerfile, flags)

    assert has_run()
    builder.session.close()
    remove_tree(builder.scratch)
    builder.open()
    builder.write({"note": "one", "later": "two"})
    assert not has_run()
    assert "the system packages frob" in builder.ledger("not checked")
    assert has_run("--no-cache")
    assert has_run("--build-arg A=1")
    builder.write({"note": "two"})
    assert has_run()
    builder.ok("chmod +x note")
    assert has_run()


def test_the_cache_does_not_hold_the_copied_context(builder, text):
    builder.write({"big": "x" * 1000})
    build(builder, f"{PYTHON}COPY big /app/\nRUN echo {text} > /made")
    (layer,) = layers_holding(text)
    assert [path.name for path in (layer / "files").rglob("*") if path.is_file()] == ["made"]


@pytest.mark.parametrize(
    "step",
    [
        "ARG WORD\nRUN true",
        "COPY settings /\nRUN true",
        "RUN --mount=type=secret,id=settings true",
        f"RUN --mount=type=secret,id=settings cksum /run/secrets/settings > /key\n{PYTHON}COPY --from=0 /key /",
        "RUN echo curl: Could not resolve host: example.invalid",
    ],
)
def test_nothing_is_cached_after_a_secret_or_a_missed_download(reader, text, step):
    reader.secrets.add(["open sesame"])
    reader.write({"settings": "word: open sesame\n"})
    flags = "--build-arg WORD='open sesame' --secret id=settings"
    build(reader, f"{PYTHON}{step}\nRUN echo {text} > /made\nRUN grep {text} /made", flags)
    assert not layers_holding(text)


def test_a_wheel_that_is_built_from_a_secret_stays_out_of_the_downloads(reader, text):
    """The requirement is only in an index, so that uv has its cache."""
    project = "[project]\nname = 'kit'\nversion = '1'\ndependencies = ['greet']\n"
    project += "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
    reader.secrets.add([f"open {text}"])
    reader.write({"pyproject.toml": project, "kit.py": f"# open {text}", f"index/greet/{WHEEL}": wheel()})
    reader.write({"index/greet/index.html": f'<a href="{WHEEL}">{WHEEL}</a>'})
    steps = "COPY . /app\nENV PIP_INDEX_URL=file:///app/index\nRUN pip install /app && greet"
    assert "from the wheel" in build(reader, PYTHON + steps)
    assert not [path for path in cache.cache_root().glob("downloads*/**/kit.py") if text in path.read_text()]


def test_a_full_cache_is_a_gap_that_says_what_to_do(reader, text, monkeypatch):
    def full(folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    build(reader, f"{PYTHON}RUN true")
    monkeypatch.setattr(cache, "_own_bytes", full)
    assert "name another in DOCTORIAL_CACHE" in build(reader, f"{PYTHON}RUN echo {text} > /made", status=1)
    assert "Dockerfile:2: the cache" in reader.session.unmodelled()[0]
    assert not layers_holding(text)


def test_a_run_that_passes_on_a_full_disk_is_a_gap_and_is_not_cached(reader, text):
    build(reader, f"{PYTHON}RUN echo {text} > /made; echo 'cp: No space left on device'", status=1)
    assert reader.session.unmodelled() == ["Dockerfile:2: the disk filled up during RUN"]
    assert not layers_holding(text)


def test_a_kept_run_says_when_its_layers_are_gone(reader, text):
    publish(reader, f"{PYTHON}RUN echo {text} > /made")
    reader.session.close()
    reader.open()
    assert reader.outputs("cat /made", ON_IMAGE)[0] == [text]
    reader.session.close()
    remove_tree(*layers_holding(text))
    reader.open()
    reader.submit("true", ON_IMAGE, "late")
    assert reader.ended().state == "failed"
    assert "layers of an image that this kept run built are gone" in reader.session.unmodelled()[0]


def test_a_run_that_the_first_release_kept_has_its_images_unless_they_installed_packages(reader):
    reader.session.close()
    state = json.loads((file := reader.scratch / "cloud" / "state.json").read_text())
    state["images"] = {"images": [], "pushed": {}}
    for name, packages in (("a", "all"), ("b", "third-party")):
        image = {"packages": packages, "id": name * 64, "workdir": "/app", "variables": {"PATH": SYSTEM_PATH}}
        state["images"]["images"].append(image | {"platform": "linux/amd64", "skipped": [], "has_entrypoint": False})
        state["images"]["pushed"][f"gcr.io/demo-project/{name}:latest"] = name * 64
        (folder := reader.scratch / "cloud" / "images" / (name * 12) / "app").mkdir(parents=True)
        (folder / "note").write_text("kept\n")
    file.write_text(json.dumps(state))
    reader.open()
    assert reader.outputs("cat note", "$SLICE --docker-image gcr.io/demo-project/a")[0] == ["kept"]
    reader.submit("true", "$SLICE --docker-image gcr.io/demo-project/b", "late")
    assert reader.ended().state == "failed"
    assert "another release built them" in reader.session.refusals()[0][1]


def start_run(folder, dockerfile):
    (folder / "docs").mkdir(parents=True, exist_ok=True)
    (folder / "docs" / "page.md").write_text(PAGE)
    (folder / "Dockerfile").write_text(dockerfile)
    command = [sys.executable, "-m", "doctorial", "run", "-v"]
    environment = os.environ | {"DOCTORIAL_HOME": f"{folder}-state", "TMPDIR": str(folder.parent)}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **streams)


def sleeper_of(run):
    """The `sleep` of its RUN, once that has started."""
    found = []

    def look():
        assert run.poll() is None, run.communicate()[0]
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(run.pid).children(recursive=True)
            found.extend(child for child in children if child.cmdline() == ["sleep", "300"])
        return found

    until(look)
    return found[0]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_in_mid_layer_leaves_no_half_of_it(tmp_path, text, number):
    dockerfile = f"{PYTHON}RUN echo {text} > /made; sleep 300; echo whole >> /made\nRUN grep whole /made"
    sleeper = sleeper_of(first := start_run(tmp_path / "project", dockerfile))
    first.send_signal(number)
    first.communicate(timeout=120)
    until(lambda: not sleeper.is_running())
    assert not layers_holding(text)
    sleeper_of(second := start_run(tmp_path / "project", dockerfile)).terminate()
    said = second.communicate(timeout=120)[0]
    assert second.returncode == 0, said


def test_two_runs_that_build_one_image_run_it_once(tmp_path, text):
    dockerfile = f"{PYTHON}RUN sleep 300; echo {text} > /made\nRUN grep {text} /made"
    sleeper = sleeper_of(first := start_run(tmp_path / "one", dockerfile))
    second = start_run(tmp_path / "two", dockerfile)
    next(line for line in second.stdout if "#2 RUN sleep" in line)
    sleeper.terminate()
    said = [run.communicate(timeout=120)[0] for run in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), said
    assert len(layers_holding(text)) == 1
