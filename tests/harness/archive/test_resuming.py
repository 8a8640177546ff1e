"""A broken upload is finished with only the permissions to create and read."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest

from doctorial.archive import gcs
from doctorial.archive.bucket import BucketAddress
from doctorial.archive.destinations import NotArchived, upload
from tests.harness.archive.bucket_server import URL, once_each


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_arrived(bucket, address, folder):
    prefix, expected = address.removeprefix("gs://logs/"), files(folder)
    assert {name: bucket.read(prefix + name) for name in expected} == expected
    bundle = zipfile.ZipFile(io.BytesIO(bucket.read(f"{prefix}files.zip")))
    assert {name: bundle.read(name) for name in bundle.namelist()} == expected


def break_at(bucket, number):
    bucket.requests.clear()
    bucket.fault = lambda *_: 503 if sum(method == "POST" for method, _ in bucket.requests) > number else None


@pytest.fixture
def folder(site):
    site.step("echo one", then="```bash {.test}\necho two\n```")
    return Path(site.run().report["pages"][0]["archive"])


@pytest.mark.parametrize("overwrite_status", [403, 412])
def test_an_upload_that_breaks_at_any_file_resumes(bucket, folder, overwrite_status):
    bucket.overwrite_status = overwrite_status
    for number in range(len(files(folder)) + 1):
        place = BucketAddress(f"gs://logs/at-{number}")
        break_at(bucket, number)
        with pytest.raises(NotArchived, match="503"):
            upload(folder, place)
        assert f"at-{number}/{folder.name}/manifest.json" not in bucket.names()
        bucket.fault = lambda *_: None
        address = upload(folder, place)
        assert address == f"{place.url}/{folder.name}/"
        assert_arrived(bucket, address, folder)


@pytest.mark.parametrize("fault", [429, 503, "reset", "lost", "cut"])
def test_each_file_is_tried_again(bucket, folder, fault):
    bucket.fault = once_each(fault)
    assert_arrived(bucket, upload(folder, BucketAddress(URL)), folder)


def test_a_refusal_is_not_tried_again_and_a_bucket_that_is_down_only_so_often(bucket, folder):
    for fault, tries in ((403, 1), (503, gcs.TRIES)):
        bucket.requests, bucket.fault = [], lambda *_, fault=fault: fault
        with pytest.raises(NotArchived):
            upload(folder, BucketAddress(URL))
        assert [method for method, _ in bucket.requests].count("POST") == tries


def test_a_report_that_differs_from_the_one_that_arrived_is_not_taken_for_it(site, bucket, folder):
    bucket.fault = lambda _, name: 503 if name.endswith("manifest.json") else None
    with pytest.raises(NotArchived):
        upload(folder, BucketAddress(URL))
    bucket.fault = lambda *_: None
    (folder / "report.html").write_text("written again")
    assert_arrived(bucket, address := upload(folder, BucketAddress(URL)), folder)
    assert site.command("runs", "show", address, "--archive", URL, "--log", "report.html").said == "written again"
    shutil.rmtree(folder)
    assert "only in part" not in site.command("status", "--archive", URL).said


@pytest.fixture
def early_and_whole(site, tmp_path):
    """A copy of a run that was taken while it ran, which reads as killed, and the run once it has ended."""
    site.step(f"echo before; until test -e {tmp_path}/go; do sleep 0.05; done; echo after", "#wait")
    process, runs = site.start("run", "--cluster", "local", "page.md"), site.root / ".doctorial" / "runs"
    site.wait_for(lambda: any("before" in log.read_text() for log in runs.glob("*/steps/*.log")))
    (whole,) = runs.iterdir()
    early = shutil.copytree(whole, tmp_path / "early" / whole.name)
    refused = site.command("runs", "upload", whole.name, "--archive", URL)
    (tmp_path / "go").touch()
    assert (process.wait(), refused.status, "is still running" in refused.said) == (0, 2, True)
    return early, whole


def test_a_run_that_arrived_as_killed_in_part_or_whole_is_read_as_it_ended(site, bucket, early_and_whole):
    early, whole = early_and_whole
    for number in range(len(files(early)) + 2):
        place = BucketAddress(f"gs://logs/at-{number}")
        break_at(bucket, number)
        try:
            upload(early, place)
            assert site.command("runs", "list", "--archive", place.url).said.split()[1] == "killed"
        except NotArchived:
            assert number <= len(files(early))
        bucket.fault = lambda *_: None
        assert_arrived(bucket, upload(whole, place), whole)
        upload(early, place)  # a late copy must not take its place
        (line,) = site.command("runs", "list", "--archive", place.url).said.splitlines()
        assert line.split()[:2] == [whole.name, "passed"]
        assert site.command("runs", "show", "--archive", place.url, "--log", "wait").said == "before\nafter\n"
