"""A secret that becomes known late is masked at once in all that the run has written."""

import base64
import errno
import json
import os
from dataclasses import replace

import pytest

from doctorial.archive import recorder as recording
from doctorial.archive import remasking
from doctorial.archive.reader import read_run
from doctorial.archive.stored import FolderStore
from doctorial.results import events
from doctorial.results.records import Failure, PageResult, StepResult
from doctorial.runner.options import Options, resolve, select_plans
from doctorial.runner.recording import start_record

SECRET = "zq8-Wärter-4711-xk"
STEP = StepResult("one", "page.md", 1, "not-run", log="steps/001-one.log", number=1)
FAILED = replace(STEP, status="failed", failure=Failure("page.md", 2, f"saw {SECRET}", output=(SECRET,)))


@pytest.fixture
def recorder(site):
    site.step(f"echo {SECRET} <NOTE>")
    context = resolve(Options(["page.md"], "local", [f"NOTE=a {SECRET} b"]))
    [plan] = select_plans(context)
    recorder = start_record(context, plan, context.secrets_for([plan]))
    recorder(events.StepStarted(STEP))
    yield recorder
    recorder.close_logs()


def say(recorder, text):
    recorder(events.Output(STEP.log, text))


def log(recorder):
    return (recorder.folder / STEP.log).read_text()


def holders(recorder):
    files = (path for path in recorder.folder.rglob("*") if path.is_file())
    return {path.name for path in files if b"4711-xk" in path.read_bytes()}


def test_every_file_is_masked_at_once_without_growing_and_can_still_be_read(recorder):
    say(recorder, f"é {SECRET} ü\n")
    recorder(events.StepFinished(FAILED))
    assert holders(recorder) == {"001-one.log", "1-page.md", "manifest.json", "steps.jsonl"}
    before = {path: path.stat() for path in recorder.folder.rglob("*")}
    recorder.secrets.add([SECRET])
    assert not holders(recorder)
    for path in recorder.folder.rglob("*"):
        assert (path.stat().st_ino, path.stat().st_size <= before[path].st_size) == (before[path].st_ino, True)
    run = read_run(FolderStore(recorder.folder.parent), recorder.folder.name)
    assert (run.result.status, run.values["NOTE"], run.result.failures[0].message) == ("running", "a *** b", "saw ***")
    recorder.close_logs()
    assert log(recorder) == "é *** ü\n"


@pytest.mark.parametrize("cut", range(len(SECRET) + 1))
def test_output_that_was_on_its_way_or_half_written_is_masked(recorder, cut):
    say(recorder, f"a {SECRET[:cut]}")
    recorder.secrets.add([SECRET])
    say(recorder, f"{SECRET[cut:]} b ****\n")
    assert not holders(recorder)
    recorder.close_logs()
    assert log(recorder) == "a *** b ****\n"


def test_wherever_a_big_log_is_cut_it_ends_as_if_the_secrets_had_been_known_all_along(recorder, monkeypatch):
    monkeypatch.setattr(remasking, "CHUNK_BYTES", 101)
    monkeypatch.setattr(remasking, "RECENT_BYTES", 300)
    forms = [SECRET, base64.b64encode(SECRET.encode()).decode(), "pin", "spin", "pint"]
    text = "".join(f"{'é' * (number % 7)} {forms[number % 5]}\n" for number in range(2000))
    say(recorder, text)
    recorder.secrets.add([SECRET, "pin"])
    assert not holders(recorder)
    recorder.close_logs()
    assert log(recorder) == recorder.secrets.mask(text)


def test_many_secrets_do_not_each_have_a_big_log_read_whole(recorder, monkeypatch):
    monkeypatch.setattr(remasking, "RECENT_BYTES", 1000)
    monkeypatch.setattr(remasking, "REST", 1e9)
    read, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *arguments: read.append(data := pread(*arguments)) or data)
    say(recorder, f"{SECRET}\n" + "step: 1, loss: 0.5\n" * 20_000)
    for number in range(30):
        say(recorder, f"token-{number}-of-many\n")
        recorder.secrets.add([f"token-{number}-of-many"])
        assert "of-many" not in log(recorder)
    recorder.secrets.add([SECRET])
    recorder.close_logs()
    assert not holders(recorder)
    assert sum(map(len, read)) < 3 * len(log(recorder))


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_with_no_room_for_a_copy_the_stars_stay(recorder, monkeypatch):
    say(recorder, f"a {SECRET}\n")
    monkeypatch.setattr(remasking, "_shorten", no_room)
    recorder.secrets.add([SECRET])
    recorder.close_logs()
    assert log(recorder) == f"a {'*' * len(SECRET.encode())}\n"


def test_a_file_that_cannot_be_overwritten_is_emptied_and_the_run_says_so(recorder, monkeypatch):
    say(recorder, f"a {SECRET}\n")
    monkeypatch.setattr(os, "pwrite", no_room)
    recorder.secrets.add([SECRET])
    assert not holders(recorder)
    assert "No space left" in recorder.trouble


def test_a_journal_that_could_not_give_way_to_the_manifest_is_masked_too(recorder, monkeypatch):
    recorder(events.StepFinished(FAILED))
    with monkeypatch.context() as full:
        full.setattr(recording.Recorder, "_replace", no_room)
        recorder.finish(PageResult("page.md", None, "failed", (FAILED,)))
    recorder.secrets.add([SECRET])
    assert not holders(recorder)


def test_a_run_that_has_ended_is_masked_with_its_report(recorder):
    say(recorder, f"a {SECRET}\n")
    recorder.finish(PageResult("page.md", None, "failed", (FAILED,)))
    assert "report.html" in holders(recorder)
    recorder.secrets.add([SECRET])
    assert not holders(recorder)
    assert "saw ***" in (recorder.folder / "report.html").read_text()
    assert json.loads((recorder.folder / "manifest.json").read_text())["status"] == "failed"


def test_what_a_later_try_finds_is_masked_in_the_earlier_one(site):
    tried = site.root.parent / "tried"
    site.step(f"echo made$((6 * 7))up\ntest -e {tried} || {{ touch {tried}; false; }}\nDB_PASSWORD=made$((6 * 7))up")
    outcome = site.run("page.md", "--retries", "1")
    assert outcome.report["status"] == "flaky"
    logs = site.root.glob(".doctorial/runs/*/steps/*.log")
    assert [path.read_text() for path in logs] == ["***\n"] * 2
    assert not [path for path in site.root.rglob("*") if path.is_file() and b"made42up" in path.read_bytes()]


def test_a_value_that_the_page_declares_no_secret_stays_when_its_log_is_masked_again(site):
    front = "---\ntutorial:\n  vars:\n    DEMO_TOKEN: {secret: false, default: aB3x9Qk2Lm7Zp}\n---\n"
    steps = ("echo DEMO_TOKEN=$DEMO_TOKEN made$((6 * 7))up", "DB_PASSWORD=made$((6 * 7))up")
    site.write(front + "".join(f"```bash {{.test}}\n{step}\n```\n\n" for step in steps))
    assert site.run().log() == "DEMO_TOKEN=aB3x9Qk2Lm7Zp ***\n"
