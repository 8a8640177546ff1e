"""A site, and `status`, whose runs lie in a bucket."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mkdocs.exceptions import Abort

from doctorial.archive import bucket as bucket_module
from doctorial.archive import cache, uploading
from doctorial.archive.bucket import BucketAddress
from doctorial.archive.destinations import upload
from doctorial.archive.stored import FolderStore
from doctorial.archive.summary import summary_of
from doctorial.config import find_project
from doctorial.site.build import Build
from tests.harness.archive.bucket_server import URL, bucket, once_each

__all__ = ["bucket"]
pytestmark = pytest.mark.usefixtures("quick_theme")
CURVE = "for i in 1 2 3; do echo step: $i, loss: 0.$i; done"


@pytest.fixture(autouse=True)
def configured(docs, quick_theme):
    docs.configure(f"archive: '{URL}'")


def as_a_fresh_job(docs, bucket):
    shutil.rmtree(docs.site.root / ".doctorial", ignore_errors=True)
    bucket.requests.clear()


def folder_of(outcome):
    return Path(outcome.report["pages"][0]["archive"])


def put_earlier_copies(bucket, folder, count, *, with_summary=True, **fields):
    """Only their manifests, which is all that is read of a run that no mark cites."""
    for number in range(count):
        copy = folder.with_name(f"20200101-{number:06}{folder.name[15:]}")
        manifest = json.loads((folder / "manifest.json").read_text()) | {"started": f"2020-01-01T{number:06}"} | fields
        copy.mkdir()
        (copy / "manifest.json").write_text(text := json.dumps(manifest))
        metadata = summary_of(FolderStore(copy.parent), copy.name) if with_summary else {}
        bucket.disk.write("logs", f"ci/{copy.name}/manifest.json", [text.encode()], {"metadata": metadata})


def status_of(docs):
    path = docs.site.root.parent / "status.json"
    assert docs.site.command("status", "--archive", URL, "--json", path).status == 0
    return json.loads(path.read_text())["pages"][-1]


def test_200_runs_of_a_page_with_ten_steps_take_three_requests_and_then_two(docs, bucket):
    docs.write("# Title\n\n" + "".join(f"```bash {{.test}}\necho out-$((100 + {n}))\n```\n\n" for n in range(10)))
    upload(folder := folder_of(docs.run()), BucketAddress(URL))
    put_earlier_copies(bucket, folder, 199)
    as_a_fresh_job(docs, bucket)
    assert (docs.mark()[0], len(bucket.requests)) == ("passed", 3)
    assert all(f"out-{100 + number}" in docs.html() for number in range(10))
    cold = docs.html()
    bucket.requests.clear()
    assert (docs.build(), len(bucket.requests)) == (cold, 2)


def test_status_and_the_mark_weigh_the_whole_history_from_two_requests(docs, bucket):
    docs.step(f"test -e {docs.out.parent}/mended")
    put_earlier_copies(bucket, folder_of(docs.run()), 1, kind="real", chip_hours=1, started="2019")
    (docs.out.parent / "mended").touch()
    put_earlier_copies(bucket, folder_of(docs.run()), 250, chip_hours=0.5)
    as_a_fresh_job(docs, bucket)
    page = status_of(docs)
    assert (page["runs"], page["chip_hours"], page["mark"], len(bucket.requests)) == (251, 126, "failed", 2)


def test_summaries_give_what_the_manifests_give(docs, bucket):
    again = docs.out.parent / "again"
    docs.step(f"test -e {again} || ! touch {again}", "base.md")
    docs.step(f"export N=1; {CURVE}", front="requires: [base.md]")
    for words in (["--retries", "1"], ["--set", "N=2"], ["--update"]):
        assert docs.run("--archive", URL, *words).status == 0
    from_disk = docs.build(), docs.html("base"), status_of(docs)
    as_a_fresh_job(docs, bucket)
    assert (docs.build(), docs.html("base"), status_of(docs)) == from_disk
    assert from_disk[2]["flaky_runs"] == 1


def test_runs_with_no_summary_are_fetched_once_and_upload_gives_them_one(docs, bucket):
    docs.step(CURVE)
    docs.site.write(f"clusters: {{emulated: {{archive: '{URL}'}}}}", "doctorial.yaml")
    bucket.put(folder := folder_of(docs.run()))
    put_earlier_copies(bucket, folder, 20, with_summary=False)
    as_a_fresh_job(docs, bucket)
    cold = docs.build()
    assert "loss goes from 0.1" in cold
    assert len(bucket.requests) == 2 + 21 + 3  # the listings; the manifests; one run's listing, page and log
    bucket.requests.clear()
    assert (docs.build(), len(bucket.requests)) == (cold, 2)
    assert "21 earlier runs" in docs.site.command("runs", "upload", "--cluster", "emulated").said
    as_a_fresh_job(docs, bucket)
    assert (docs.build(), len(bucket.requests)) == (cold, 2 + 1 + 3)


def test_the_runs_of_several_pages_are_fetched_at_once(docs, bucket, monkeypatch):
    for name in "abc":
        docs.step("true", f"{name}.md")
    docs.run("--archive", URL, page="")
    as_a_fresh_job(docs, bucket)
    together, answer = threading.Barrier(3, timeout=60), bucket._api.answer

    def when_all_have_asked(request):
        if request.path.endswith("files.zip"):
            together.wait()
        return answer(request)

    monkeypatch.setattr(bucket._api, "answer", when_all_have_asked)
    assert (docs.mark("c")[0], len(bucket.requests)) == ("passed", 2 + 3)


@pytest.mark.parametrize("fault", [429, 503, "reset", "cut"])
def test_every_kind_of_read_is_tried_again(docs, bucket, monkeypatch, fault):
    for module in (bucket_module, uploading):
        monkeypatch.setattr(module, "WHOLE_BYTES", 100_000)  # so that the log is read in blocks
    monkeypatch.setattr(bucket_module, "BLOCK_BYTES", 70_000)
    docs.step(f"seq 50000; {CURVE}")
    docs.run("--archive", URL)
    from_disk = docs.build()
    as_a_fresh_job(docs, bucket)
    bucket.fault = once_each(fault)
    assert (docs.build(), docs.warnings) == (from_disk, [])
    assert "bytes are left out" in from_disk and "loss goes from 0.1 at step 1 to 0.3 at step 3" in from_disk


@pytest.mark.parametrize("ending", ["", "files.zip"])
def test_an_archive_that_cannot_be_read_stops_a_build_but_not_a_preview(docs, bucket, monkeypatch, ending):
    docs.step("true")
    docs.run("--archive", URL)
    as_a_fresh_job(docs, bucket)
    bucket.fault = lambda _, name: 503 if name.endswith(ending) else None
    with pytest.raises(Abort):
        docs.build()
    assert "the archive cannot be read" in docs.warnings[0]
    assert not (docs.out / "page").exists()
    build = Build(find_project(), [page := docs.site.root / "docs" / "page.md"], (warnings := []).append)
    build.read_archive([URL], "emulated", is_preview=True)
    assert (build.pages[page].evidence.state, len(warnings)) == ("unknown", 1)
    monkeypatch.setenv("DOCTORIAL_EVIDENCE", "")
    assert docs.mark()[0] == "never"


def test_a_later_run_that_arrived_in_part_may_have_failed(docs, bucket):
    docs.step("true")
    docs.run("--archive", URL)
    bucket.fault = lambda _, name: 503 if name.endswith("manifest.json") else None
    assert docs.run("--archive", URL).status == 3
    assert docs.mark()[0] == "passed"  # here, where the run is on disk
    bucket.fault = lambda *_: None
    as_a_fresh_job(docs, bucket)
    assert docs.mark()[0] == "unknown"


def test_runs_in_an_emulated_bucket_of_that_name_count_too(docs, bucket):
    docs.step("true")
    upload(folder := folder_of(docs.run()), BucketAddress(URL, docs.site.root / ".doctorial" / "buckets"))
    shutil.rmtree(folder)
    assert (docs.mark()[0], docs.warnings, status_of(docs)["mark"]) == ("passed", [], "passed")
    bucket.fault = lambda *_: 403
    assert (docs.mark()[0], len(docs.warnings), status_of(docs)["mark"]) == ("passed", 1, "passed")


def test_damage_to_the_cache_a_summary_or_a_bundle_costs_only_requests(docs, bucket):
    docs.step(CURVE)
    docs.run("--archive", URL)
    as_a_fresh_job(docs, bucket)
    whole = docs.build()
    (entry,) = (docs.site.root / ".doctorial" / "fetched").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    bucket.requests.clear()
    assert (docs.build(), len(bucket.requests)) == (whole, 3)

    (manifest,), (bundle,) = bucket.names("manifest.json"), bucket.names("files.zip")
    bucket.disk.patch("logs", manifest, {"metadata": {"doctorial-summary-1": "AAAA"}}, {})
    bucket.disk.write("logs", bundle, [b"no zip"], {})
    as_a_fresh_job(docs, bucket)
    docs.site.write("not a folder", ".doctorial/fetched")
    assert docs.build() == whole


def test_a_run_that_was_deleted_or_uploaded_anew_is_not_taken_from_the_cache(docs, bucket):
    docs.step("echo $((6 * 7))-first")
    upload(folder := folder_of(docs.run("--archive", "../out")), BucketAddress(URL))
    assert "42-first" in docs.build()
    for name in bucket.names():
        bucket.disk.delete("logs", name)
    assert docs.mark()[0] == "never"
    next(folder.glob("steps/*")).write_text("42-second\n")
    upload(folder, BucketAddress(URL))
    assert "42-second" in docs.build()


def test_the_cache_keeps_what_was_used_last_and_builds_may_share_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)

    def build(_):
        own = cache.Cache(tmp_path / "cache")
        for number in range(60):
            data = bytes([number % 6]) * 1000
            assert own.get(str(number % 6), lambda data=data: data) == data
            own.prune()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(build, range(4)))
    for entry in (tmp_path / "cache").iterdir():
        os.utime(entry, (0, 0))
    last = cache.Cache(tmp_path / "cache")
    last.get("new", lambda: bytes(2000))
    last.prune()
    assert sum(entry.stat().st_size for entry in last.folder.iterdir()) <= 3500
    assert last.get("new", lambda: None) == bytes(2000)
