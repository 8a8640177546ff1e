import json
import shlex

import pytest

from doctorial.clusters.emulated import EmulatedCluster
from doctorial.emulator.logging import store
from doctorial.emulator.logging.entries import container_source
from doctorial.errors import Refusal
from doctorial.machine.setup import Setup
from doctorial.results.ledger import Ledger
from doctorial.secrets import Secrets

READ = "gcloud logging read --project $PROJECT_ID"


def read(reader, text, flags=""):
    return json.loads(reader.ok(f"{READ} {shlex.quote(text)} --format json {flags}"))


def test_each_hosts_lines_become_entries_with_labels_and_their_streams_severity(reader):
    reader.outputs("echo fine $TPU_WORKER_ID; echo broken $TPU_WORKER_ID >&2")
    errors = read(reader, "severity>=ERROR")
    assert sorted(entry["textPayload"] for entry in errors) == ["broken 0", "broken 1"]
    (entry,) = read(reader, 'textPayload="fine 1"')
    labels = entry["resource"]["labels"]
    assert labels.pop("pod_name").startswith("job-0-slice-job-0-1-")
    place = {"project_id": "demo-project", "location": "us-east5-a", "cluster_name": "demo-cluster"}
    assert labels == {**place, "namespace_name": "default", "container_name": "jax-tpu"}
    assert (entry["severity"], entry["logName"]) == ("INFO", "projects/demo-project/logs/stdout")
    assert entry["labels"]["k8s-pod/jobset_sigs_k8s_io/jobset-name"] == "job-0"


def test_json_and_glog_lines_are_structured_and_a_line_in_pieces_is_one_entry(reader):
    reader.outputs(
        """echo '{"severity": "warning", "step": 3}'; echo 'I0102 03:04:05.678 9 run.py:7] saved' >&2;"""
        "printf hal; sleep 0.1; echo ves; printf unended >&2"
    )
    assert [entry["jsonPayload"] for entry in read(reader, "severity=WARNING")] == [{"step": 3}] * 2
    assert [entry["severity"] for entry in read(reader, "jsonPayload.message=saved")] == ["INFO"] * 2
    assert len(read(reader, "textPayload=(halves OR unended)")) == 4


def test_entries_outlast_their_workload_and_the_session(reader):
    reader.outputs("echo kept")
    reader.ok("xpk workload delete --workload job-0 $AT")
    reader.session.close()
    reader.open()
    assert len(read(reader, "textPayload=kept")) == 2


def test_the_newest_come_first_unless_asked_and_the_limit_follows_the_order(reader):
    reader.outputs("seq 3")
    command = f"""{READ} 'textPayload=~"^[0-9]$" resource.labels.pod_name:"job-0-0-"' --limit 2"""
    assert reader.ok(f"{command} --format 'value(textPayload)'") == "3\n2\n"
    assert reader.ok(f"{command} --order asc --format 'value(jsonPayload.no,textPayload)'") == "\t1\n\t2\n"
    assert reader.ok(f"{command} --freshness 0s") == ""


def test_a_filter_that_is_wrong_or_not_modelled_is_an_error(reader):
    assert "Did you mean textPayload?" in reader.fails(f"{READ} textPaylod:x")
    assert not reader.session.unmodelled()
    assert "not modelled" in reader.fails(f"{READ} 'SEARCH(\"x\")'")
    assert reader.session.unmodelled()
    assert "unrecognized arguments" in reader.fails(f"{READ} severity=ERROR AND", status=2)
    assert "not currently set" in reader.fails("gcloud logging read")


def test_late_entries_arrive_out_of_order_and_all_within_the_delay(tmp_path, monkeypatch):
    logs, now = store.LogStore(tmp_path, Ledger(), delay=10), 1e9
    monkeypatch.setattr(store.time, "time", lambda: now)
    for number in range(40):
        logs.write(container_source("pod", "main", "node") | {"textPayload": str(number), "insertId": f"{number:02}"})
    seen = []
    for now in (1e9 + 4.9, 1e9 + 7.5, 1e9 + 10):  # noqa: B007
        seen.append([int(entry["textPayload"]) for entry in logs.query("")])
    assert (seen[0], seen[2]) == ([], list(range(40)))
    assert seen[1] != list(range(len(seen[1])))


def test_the_delay_is_set_by_a_variable(reader, tmp_path):
    reader.session.close()
    reader.session = EmulatedCluster().open(
        reader.project, reader.scratch, {"DOCTORIAL_LOG_DELAY": "9000s"}, Secrets(), Setup()
    )
    reader.outputs("echo slow")
    assert read(reader, "slow") == []
    with pytest.raises(Refusal, match="not a number of seconds"):
        EmulatedCluster().open(reader.project, tmp_path / "other", {"DOCTORIAL_LOG_DELAY": "soon"}, Secrets(), Setup())
