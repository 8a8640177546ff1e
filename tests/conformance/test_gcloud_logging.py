"""The real `gcloud logging read` on our server, and our stand-in beside it. Skipped where gcloud is not installed."""

import time

import pytest

from doctorial.emulator.logging.entries import container_source, format_time, from_line
from tests.conformance.test_gcloud_storage import REAL, use_real_gcloud
from tests.harness.emulator.reader import Reader

pytestmark = [pytest.mark.conformance, pytest.mark.skipif(not REAL, reason="gcloud is not installed")]
LINES = ["old", "plain: text", '{"step": 2.0, "loss": 0.5, "values": [1, 2.5], "ok": true, "in": {"b": 1, "a": "x"}}']
ARGUMENTS = [
    "--format json",
    "plain",
    "--freshness 1h --format 'value(textPayload,severity,resource.labels.pod_name)'",
    "--freshness 1h --order asc --limit 2 --format 'value(textPayload)'",
    "--format 'value(jsonPayload.step,jsonPayload.values,jsonPayload.values[1],jsonPayload.ok,jsonPayload.in)'",
    "absent --format json",
    "--limit 0",
    "severity=LOUD",
]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logging")
    reader = Reader(folder / "project", folder / "scratch")
    for age, line in zip((7200, 2, 1), LINES, strict=True):
        when = {"timestamp": format_time(time.time() - age)}
        reader.session._cloud.logs.write(container_source("pod", "main", "node") | from_line(line, "stdout") | when)
    use_real_gcloud(reader)
    url = reader.session._cloud.apis.url
    reader.environment["CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING"] = f"{url}/reader/laptop/logging.googleapis.com/"
    yield reader
    reader.session.close()


@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_both_give_the_same_status_and_output(reader, arguments):
    ours, real = (reader.run(f"{tool} logging read --project $PROJECT_ID {arguments}") for tool in ("gcloud", REAL))
    assert (ours.returncode, ours.stdout) == (real.returncode, real.stdout), real.stderr
