"""Jobs, pods and JobSets that come as manifests."""

import json

import pytest

from doctorial.emulator.gke.manifests import jobset_manifest, merged
from doctorial.emulator.gke.model import MAX_EXEC_LABEL, QUEUE, QUEUE_LABEL, Spec
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.names import BASE_IMAGE
from tests.harness.emulator.reader import until

SLEEP = "trap 'exit 0' TERM; sleep 600 & wait"


@pytest.fixture
def cluster(reader):
    reader.ok("gcloud container clusters get-credentials $GKE_CLUSTER --location $ZONE --project $PROJECT_ID")
    return reader


def pod_spec(script, **container):
    main = {"name": "main", "image": BASE_IMAGE, "command": ["sh", "-c", script], **container}
    return {"containers": [main], "restartPolicy": "Never"}


def pod(script, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": pod_spec(script) | spec}


def job(script, container=(), **spec):
    spec = {"template": {"spec": pod_spec(script, **dict(container))}, "backoffLimit": 0, **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "one"}, "spec": spec}


def jobset(script, restarts=0, **job_spec):
    made = jobset_manifest(Spec("one", "", script, BASE_IMAGE, "", "slice-job", "main", {}, max_restarts=restarts))
    made["spec"]["replicatedJobs"][0]["template"]["spec"] |= job_spec
    return made


def apply(cluster, manifest):
    return cluster.ok("kubectl apply -f -", json.dumps(manifest))


def get(cluster, what):
    return json.loads(cluster.ok(f"kubectl get {what} -o json"))


def test_a_job_runs_and_is_listed_logged_and_deleted(cluster):
    manifest = job("echo $(GREETING) $JOB_COMPLETION_INDEX", {"env": [{"name": "GREETING", "value": "hello"}]})
    manifest["spec"] |= {"parallelism": 2, "completions": 2, "completionMode": "Indexed"}
    cluster.write({"job.json": json.dumps(manifest)})
    assert cluster.ok("kubectl apply -f job.json") == "job.batch/one created\n"
    assert cluster.ok("kubectl apply -f job.json") == "job.batch/one unchanged\n"
    assert "AlreadyExists" in cluster.fails("kubectl create -f job.json")
    cluster.ok("kubectl wait --for=condition=complete job/one --timeout=4m")
    assert cluster.ok("kubectl logs -l job-name=one") == "hello 0\nhello 1\n"
    assert get(cluster, "job one")["status"]["succeeded"] == 2
    assert cluster.ok("kubectl get jobsets,workloads -o name") == ""
    assert cluster.ok("kubectl delete -f job.json; kubectl get jobs,pods -o name") == 'job.batch "one" deleted\n'
    assert [(one.launcher, one.state) for one in cluster.session.workloads()] == [("kubectl", "succeeded")]


@pytest.mark.parametrize(
    ("command", "what"),
    [("create job one --image $BASE_IMAGE", "job/one"), ("run one --image $BASE_IMAGE --restart Never", "one")],
)
def test_the_words_of_a_command_stay_words(cluster, command, what):
    cluster.ok(f"""kubectl {command} -- printf '%s|' 'a b' '$HOME;' "it's" """)
    assert cluster.ended().state == "succeeded"
    assert cluster.ok(f"kubectl logs {what}") == "a b|$HOME;|it's|"


def test_a_job_tries_again_up_to_its_limit_and_then_fails(cluster):
    apply(cluster, job("echo try; exit 3", backoffLimit=2))
    workload = cluster.ended()
    assert (workload.state, workload.reason) == ("failed", "host-0 exited with status 3 after 2 restarts")
    status = get(cluster, "job one")["status"]
    assert (status["failed"], status["conditions"][0]["reason"]) == (3, "BackoffLimitExceeded")


def test_a_pod_without_chips_runs_beside_the_slices_workload_and_one_with_chips_waits(cluster):
    cluster.submit("sleep 600")
    cluster.ok("kubectl run beside --image $BASE_IMAGE --restart Never -- true")
    assert cluster.ended().state == "succeeded"
    chips = {"resources": {"limits": {"google.com/tpu": 4}}}
    apply(cluster, pod("", **pod_spec("true", **chips), nodeSelector=Pool().selector))
    assert get(cluster, "pod one")["status"]["phase"] == "Pending"
    cluster.ok("kubectl delete jobset job")
    assert cluster.ended().state == "succeeded"
    assert cluster.session.unmodelled() == [
        "a plain Pod on a slice of several hosts is not modelled by the emulated cluster"
    ]


def test_deleting_a_pod_of_its_own_stops_the_workload_and_returns_once_it_is_gone(cluster):
    cluster.ok("kubectl run one --image $BASE_IMAGE -- sleep 600")
    assert cluster.ok("kubectl delete pod one; kubectl get pods -o name") == 'pod "one" deleted\n'
    assert cluster.ended().state == "deleted"


def test_a_pod_that_would_be_started_again_for_ever_is_a_gap(cluster):
    cluster.ok("kubectl run one --image $BASE_IMAGE -- true")
    assert (cluster.ended().state, cluster.ended().cause) == ("failed", "gap")


def test_kueue_suspends_what_outlasts_its_label_and_the_next_workload_starts(cluster):
    apply(cluster, merged(jobset(SLEEP, restarts=3), {"metadata": {"labels": {MAX_EXEC_LABEL: "1"}}}))
    cluster.submit("true")
    assert cluster.ended().state == "succeeded"
    found = get(cluster, "jobset one")
    assert found["metadata"]["labels"] == {QUEUE_LABEL: QUEUE, MAX_EXEC_LABEL: "1"}
    assert (found["spec"]["suspend"], found["status"]["restarts"]) == (True, 0)
    assert "terminalState" not in found["status"]
    assert cluster.ok("kubectl get pods -l jobset.sigs.k8s.io/jobset-name=one -o name") == ""
    assert cluster.session.workloads()[0].reason == f"it outlasted its {MAX_EXEC_LABEL}, 1"


FINAL = {"spec": {"failurePolicy": {"rules": [{"action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}]}}}


@pytest.mark.parametrize(
    ("manifest", "path", "shown"),
    [
        (pod(SLEEP, activeDeadlineSeconds=1), "reason", "DeadlineExceeded"),
        (job(SLEEP, activeDeadlineSeconds=1, backoffLimit=6), "conditions[0].reason", "DeadlineExceeded"),
        (jobset(SLEEP, 1, activeDeadlineSeconds=1), "restarts", "1"),
        (merged(jobset(SLEEP, 1, activeDeadlineSeconds=1), FINAL), "restarts", "0"),
    ],
)
def test_an_active_deadline_fails_the_workload(cluster, manifest, path, shown):
    apply(cluster, manifest)
    assert cluster.ended().reason == "it outlasted its activeDeadlineSeconds, 1"
    assert cluster.ok(f"kubectl get {manifest['kind']} one -o jsonpath='{{.status.{path}}}'") == shown


def test_a_running_job_can_be_given_a_deadline(cluster):
    cluster.submit("sleep 600")
    cluster.ok("""kubectl patch jobs.batch job-slice-job-0 --type=merge -p '{"spec":{"activeDeadlineSeconds":1}}'""")
    assert cluster.ended().reason == "it outlasted its activeDeadlineSeconds, 1"


def test_a_deletion_that_names_another_uid_is_refused(cluster):
    cluster.submit("sleep 600")
    delete = "kubectl delete --raw /apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets/job -f -"
    assert "(Conflict)" in cluster.fails(delete, typed=json.dumps({"preconditions": {"uid": "other"}}))
    assert cluster.session.workloads()[0].state == "running"
    cluster.ok(delete, json.dumps({"preconditions": {"uid": get(cluster, "jobset job")["metadata"]["uid"]}}))
    until(lambda: cluster.session.workloads()[0].state == "deleted")


def test_a_dry_run_makes_nothing(cluster):
    said = cluster.ok("kubectl create --dry-run=server -f -", json.dumps(job("true", {"env": None})))
    assert (said, cluster.session.workloads()) == ("job.batch/one created (server dry run)\n", [])


REFUSED = [
    (job("true", {"workingDir": "/app"}), "the field spec.template.spec.containers[0].workingDir of a Job is not mod"),
    (job("true", backofLimit=1), "the field spec.backofLimit of a Job is not modelled"),
    (job("true", completions=5), "not modelled"),
    (job("true", suspend=True), "not modelled"),
    (job("true", {"resources": {"limits": {"nvidia.com/gpu": 1}}}), "not modelled"),
    (job("true", {"resources": {"limits": {"google.com/tpu": 4}}}), "fits none of the cluster's nodes"),
    (pod("true", nodeSelector={"disk": "ssd"}), "fits none of the cluster's nodes"),
    (job("true") | {"apiVersion": "batch/v2"}, "not modelled"),
    (job("true", {"env": [{"name": "A", "value": 1}]}), "is invalid: Expected `str`, got `int`"),
    (job("true", {"resources": {"limits": {"memory": "1 GB"}}}), "is invalid"),
    (merged(job("true"), {"spec": {"template": {"spec": {"restartPolicy": None}}}}), "restartPolicy: Required value"),
    (merged(job("true"), {"metadata": {"name": "My_Job"}}), "metadata.name` (STDIN:1)"),
    (merged(job("true"), {"metadata": {"namespace": "team"}}), 'namespaces "team" not found'),
    (merged(jobset("true"), {"metadata": {"labels": {MAX_EXEC_LABEL: "0"}}}), "should be greater than 0"),
]


def test_what_is_invalid_or_would_not_be_honoured_does_not_run(cluster):
    for manifest, says in REFUSED:
        assert says in cluster.fails("kubectl apply -f -", typed=json.dumps(manifest))
    assert cluster.session.workloads() == []
