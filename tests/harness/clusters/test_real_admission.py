"""What the gateway does with each request for Jobs, pods and the other objects that the emulator does not model."""

import copy
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from doctorial.clusters.real import kinds, timers
from doctorial.clusters.real.deadlines import FIELD, QUEUE_LABEL, TIME_LABEL
from doctorial.clusters.real.forwarder import json_reply
from doctorial.clusters.real.journal import Journal
from doctorial.clusters.real.left_workloads import find_own
from tests.harness.clusters.small_api import (
    PROTOBUF,
    Page,
    SmallApi,
    address,
    deployment,
    job,
    jobset,
    manifest,
    owned,
    pod,
    pod_spec,
    stamp,
)

pytestmark = pytest.mark.real_path
MERGE = "application/merge-patch+json"
TEMPLATE = {"template": {"spec": pod_spec()}}
FOUR = pod_spec()["containers"][0]["resources"]
RAY = {
    "headGroupSpec": {"template": {"spec": pod_spec(0)}},
    "workerGroupSpecs": [{"replicas": 3, "minReplicas": 1, "maxReplicas": 9, "numOfHosts": 2, **TEMPLATE}],
}
GROUPS = {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "workerTemplate": {"spec": pod_spec()}}}


@pytest.fixture
def api():
    api = SmallApi()
    yield api
    api.server.close()


@pytest.fixture
def page(api, tmp_path):
    page = Page(api, tmp_path)
    yield page
    page.close()


def ended(code, **more):
    return {"containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": code}}}], **more}


@pytest.mark.parametrize(
    ("made", "chips"),
    [
        (pod(), 4),
        (job(parallelism=5, completions=3), 12),
        (jobset(), 8),
        (deployment(), 8),
        (manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec=GROUPS), 24),
        (manifest("ray.io/v1", "RayCluster", spec=RAY), 24),
        (manifest("ray.io/v1", "RayJob", spec={"rayClusterSpec": RAY}), 24),
        (manifest("p.io/v1", "PathwaysJob", spec={"workers": [{"topology": "2x2x2", "numSlices": 2}]}), 16),
        (manifest("t.org/v1", "TrainJob", spec={"trainer": {"numNodes": 2, "resourcesPerNode": FOUR}}), 8),
        (manifest("kubeflow.org/v1", "PyTorchJob", spec={"replicaSpecs": {"Worker": {"replicas": 3, **TEMPLATE}}}), 12),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
@pytest.mark.parametrize("way", ["json", "protobuf", "server-side"])
def test_whatever_holds_chips_is_journalled_first_and_counted_and_can_be_removed(api, page, made, chips, way):
    on_disk = []
    api.before = lambda request: on_disk.append(page.journal.path.exists() and page.journal.path.read_text()) and None
    reply = page.apply(made) if way == "server-side" else page.create(made, *[PROTOBUF] * (way == "protobuf"))
    assert reply.status == 201
    assert json.loads(on_disk[-1])["workloads"][0]["kind"] == address(made).resource
    assert page.meter.seconds_left() == pytest.approx(3600 / chips, abs=10)
    page.submissions.watches[0].remove()
    assert (api.names(), page.refusals) == ([], [])


def test_a_deployment_that_is_scaled_up_counts_at_its_new_size(page):
    page.create(deployment())
    page.send("PATCH", f"{address(deployment()).path}/scale", {"spec": {"replicas": 9}}, MERGE)
    page.look()
    assert page.meter.seconds_left() == pytest.approx(100, abs=10)


def test_an_object_that_is_given_chips_later_is_a_workload_from_then_on_if_it_is_the_pages_own(api, page):
    page.create(deployment("own", 0))
    api.put(deployment("theirs", 0))
    replies = [page.send("PATCH", address(one).path, one, MERGE) for one in map(deployment, ("own", "theirs"))]
    assert [reply.status for reply in replies] == [200, 403]
    assert page.meter.seconds_left() == pytest.approx(450, abs=10)
    page.submissions.watches[0].remove()
    assert (api.names(), kinds.chips(api[deployment("theirs")])) == (["theirs"], 0)


def test_a_dry_run_and_a_cluster_wide_install_are_neither_watched_nor_changed(api, page):
    controller, hook = deployment("kueue", 0, namespace="kueue-system"), job("certificates", 0)
    hook["metadata"]["namespace"] = "kueue-system"
    statuses = [page.create(job(), query="?dryRun=All").status, page.apply(controller).status, page.create(hook).status]
    assert (statuses, page.journal.records, api[hook]["spec"]) == ([201] * 3, [], hook["spec"])


def test_a_controller_that_was_there_can_be_set_up_but_not_deleted(api, page):
    controller = api.put(deployment("kueue", 0, namespace="kueue-system"))
    assert page.send("PATCH", address(controller).path, {"spec": {"replicas": 1}}, MERGE).status == 200
    assert (page.delete(controller).status, api.names()) == (403, ["kueue"])


def test_a_generated_name_is_in_the_journal_before_the_cluster_has_it(api, page):
    page.create({**job(), "metadata": {"generateName": "sweep-"}})
    assert api.names() == [page.journal.records[0].name] == [page.journal.records[0].id.removeprefix("1-")]
    assert api.names()[0].startswith("sweep-")


@pytest.mark.parametrize(("code", "condition", "state"), [(0, "Complete", "succeeded"), (3, "Failed", "failed")])
def test_a_job_is_judged_by_its_own_end_and_not_by_a_pod_that_it_tries_again(api, page, code, condition, state):
    page.create(job())
    first, second = pod("job-a"), pod("job-b")
    for one, status in ((first, ended(3)), (second, ended(code))):
        one["metadata"]["labels"] = {"batch.kubernetes.io/job-name": "job"}
        api.put(one)["status"] = status
    assert [(one.state, one.failed_host) for one in page.look()] == [("running", "")]
    api[job()]["status"] = {"conditions": [{"type": condition, "status": "True"}]}
    (report,) = page.look()
    assert (report.state, report.logs["job-b"].read_text()) == (state, "log of job-b\n")


LOOP = {
    "name": "main",
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 2}},
}
ATTACHED = pod()
ATTACHED["spec"]["containers"][0]["stdin"] = True


@pytest.mark.parametrize(
    ("made", "status", "state", "is_server"),
    [
        (pod(), ended(0, phase="Succeeded"), "succeeded", False),
        (pod(chips=0), ended(3, phase="Failed"), "failed", False),
        (pod(command="pip install jax && sleep infinity"), {"phase": "Running"}, "running", True),
        (pod(command="sleep 5000; train"), {"phase": "Running"}, "running", False),
        (pod(restartPolicy="Always"), {"phase": "Running", "containerStatuses": [LOOP]}, "failed", True),
        (ATTACHED, ended(1, phase="Failed"), "deleted", True),
    ],
)
def test_a_pod_is_judged_and_a_helper_is_not_waited_for(api, page, made, status, state, is_server):
    page.create(made)
    api[made]["status"] = status
    assert [(one.state, one.is_server) for one in page.look()] == [(state, is_server)]


def test_a_job_is_not_let_delete_itself_before_its_end_can_be_seen(api, page):
    page.create(job(ttlSecondsAfterFinished=0))
    assert api[job()]["spec"]["ttlSecondsAfterFinished"] > page.kube.target.poll_interval


def deadlines_of(found):
    templates = [one["template"]["spec"] for one in found["spec"].get("replicatedJobs", [])]
    label = kinds.dig(found, "metadata", "labels", TIME_LABEL)
    return label and int(label), *(spec.get(FIELD) for spec in templates or [found["spec"]])


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (jobset(labels={QUEUE_LABEL: "main"}), (450, None)),
        (jobset(labels={QUEUE_LABEL: "main", TIME_LABEL: "60"}), (60, None)),
        (jobset(labels={QUEUE_LABEL: "main", TIME_LABEL: "9000"}), (450, None)),
        (jobset(), (None, 450)),
        (job(), (None, 900)),
        (job(activeDeadlineSeconds=60), (None, 60)),
        (job(chips=0), (None, None)),
        (pod(terminationGracePeriodSeconds=100), (None, 800)),
    ],
)
def test_a_deadline_is_what_is_left_of_the_cap_and_never_longer_than_the_pages_own(api, page, made, expected):
    page.create(made)
    page.look()
    assert deadlines_of(api[made]) == expected
    assert bool(page.submissions.additions) == (deadlines_of(made) != expected)


def test_a_job_that_comes_in_protobuf_has_its_deadline_before_its_client_hears_back(api, page):
    page.create(job(), PROTOBUF)
    assert api[job()]["spec"][FIELD] == pytest.approx(900, abs=10)


@pytest.mark.parametrize("labels", [{}, {QUEUE_LABEL: "main", TIME_LABEL: "9000"}])
@pytest.mark.parametrize(("method", "content_type"), [("PATCH", MERGE), ("PUT", "application/json")])
def test_a_second_apply_changes_nothing_of_what_was_added(api, page, labels, method, content_type):
    made = jobset(labels=labels, failurePolicy={"maxRestarts": 3, "rules": [{"action": "RestartJobSet"}]})
    before = page.create(made).json()
    assert [rule["action"] for rule in before["spec"]["failurePolicy"]["rules"]] == ["FailJobSet", "RestartJobSet"]
    assert page.send(method, address(made).path, made, content_type).json() == before


def test_several_at_once_share_the_cap_and_the_last_gets_the_rest_back(api, page):
    made = jobset("first", {QUEUE_LABEL: "main"})
    page.create(made)
    part = job("first-slice-0")
    part["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "first"}
    api.put(owned(part, api[made]))["status"] = {"startTime": stamp(100)}
    others = [job("second"), pod("third")]
    for other in others:
        page.create(other)
    assert [api[one]["spec"][FIELD] for one in (part, *others)] == pytest.approx([325, 225, 225], abs=10)
    for other in others:
        page.delete(other)
    page.look()
    assert api[part]["spec"][FIELD] == 450


@pytest.mark.parametrize(("own", "is_the_cap"), [({}, True), ({FIELD: 60}, False)])
def test_the_caps_deadline_is_not_taken_for_a_failure_that_the_page_meant(api, page, own, is_the_cap):
    page.create(job(**own))
    api[job()]["status"] = {"conditions": [{"type": "Failed", "status": "True", "reason": "DeadlineExceeded"}]}
    assert [(one.state, one.is_abandoned) for one in page.look()] == [("failed", is_the_cap)]


def test_one_that_could_not_be_stopped_within_the_cap_is_not_made(api, page):
    assert (page.create(job(parallelism=100)).status, api.names()) == (403, [])
    assert "400 chips could not be stopped" in page.refusals[0]


def test_nothing_is_made_if_the_journal_cannot_be_written(api, page):
    page.journal.path.mkdir()
    assert (page.create(job()).status, api.names(), page.journal.records) == (403, [], [])


def test_a_faulty_manifest_gets_the_clusters_own_complaint(api, page):
    api.before = lambda request: json_reply(422, {"message": "quantities must match"})
    reply = page.create(pod(chips="<CHIPS>"))
    assert (reply.status, reply.json(), page.refusals) == (422, {"message": "quantities must match"}, [])


def test_on_another_cluster_a_page_may_install_things_but_not_submit(api, tmp_path):
    page = Page(api, tmp_path, elsewhere="it is aimed at another")
    statuses = [page.create(one).status for one in (deployment("controller", 0), job())]
    page.close()
    assert (statuses, api.names()) == ([201, 403], ["controller"])
    assert "it is aimed at another" in page.refusals[0]


def test_no_request_touches_a_colleagues_workload_or_what_it_runs_on(api, page):
    theirs = api.put(jobset("theirs"))
    part = api.put(owned(job("theirs-0"), theirs))
    runner = api.put(owned(pod("theirs-0-0", nodeName="node"), part))
    entry = api.put(owned(manifest("kueue.x-k8s.io/v1beta2", "Workload", "jobset-theirs"), theirs))
    shared = [
        api.put(manifest("v1", "Node", "node")),
        api.put(manifest("v1", "Namespace", "default")),
        api.put(manifest("v1", "PersistentVolumeClaim", "data")),
        api.put(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "workloads.kueue.x-k8s.io")),
    ]
    before = json.dumps(list(api.objects.values()))
    replies = [page.delete(one) for one in (theirs, part, runner, entry, *shared)]
    replies += [
        page.create(jobset("theirs")),
        page.apply(jobset("theirs")),
        page.send("GET", address(theirs).path, Kubectl_Command="kubectl apply"),
        page.send("PUT", address(theirs).path, jobset("theirs")),
        page.send("PATCH", address(entry).path, {"spec": {"active": False}}, MERGE),
        page.send("PATCH", address(shared[0]).path, {"spec": {"unschedulable": True}}, MERGE),
        page.send("PATCH", address(shared[0]).path, {"spec": {"taints": [{"effect": "NoExecute"}]}}, MERGE),
        page.send("POST", f"{address(runner).path}/eviction", {}),
        page.send("GET", f"{address(runner).path}/exec?command=pkill"),
        page.send("DELETE", address(theirs)._replace(name="").path),
    ]
    assert [reply.status for reply in replies] == [403] * len(replies)
    assert (len(page.refusals), json.dumps(list(api.objects.values()))) == (len(replies), before)
    assert page.send("GET", address(theirs).path).json() == theirs


def test_a_page_deletes_what_it_made_and_its_own_pods_and_their_nodes(api, page):
    made = [manifest("v1", "ConfigMap", "settings"), jobset(), manifest("v1", "Namespace", "own")]
    for one in made:
        page.create(one)
    runner = api.put(owned(pod("job-0-0", nodeName="node"), api.put(owned(job("job-0"), api[made[1]]))))
    claim = api.put(manifest("v1", "PersistentVolumeClaim", "of-a-stateful-set", namespace="own"))
    statuses = [page.delete(one).status for one in (api.put(manifest("v1", "Node", "node")), runner, claim, *made)]
    assert (statuses, api.names(), page.refusals) == ([200] * 6, ["job-0"], [])


def test_the_pages_own_namespace_is_not_deleted_once_a_colleague_works_in_it(api, page):
    page.create(own := manifest("v1", "Namespace", "own"))
    api.put(manifest("v1", "Pod", "theirs", pod_spec(), namespace="own"))
    assert (page.delete(own).status, api.names()) == (403, ["own", "theirs"])


def test_a_selector_deletes_only_what_it_matched_when_it_was_checked(api, page):
    page.create(jobset("ours", {"app": "demo"}))
    late = jobset("late", {"app": "demo"})
    api.before = lambda request: request.method == "DELETE" and api.put(late) and None
    reply = page.send("DELETE", address(late)._replace(name="").path + "?labelSelector=app%3Ddemo")
    assert (reply.status, api.names()) == (200, ["late"])


def test_a_colleague_who_takes_the_name_at_the_last_moment_keeps_their_workload(api, page):
    page.create(job())
    uid = api[job()]["metadata"]["uid"]
    api.before = lambda request: request.method == "DELETE" and api.put(job()) and None
    assert page.delete(job()).status == 409
    page.kube.delete(page.journal.records[0], uid)
    assert api.names() == ["job"]


@pytest.mark.parametrize(("command", "is_ours"), [("train", True), ("their own", False)])
def test_one_whose_creation_got_no_answer_is_known_by_its_command(api, page, tmp_path, command, is_ours):
    api.before = lambda request: request.method == "POST" and json_reply(504, {})
    assert (page.create(pod()).status, page.look()) == (504, [])
    api.put(pod(command=command))
    left = Journal(tmp_path / "copy.json")
    left.load(page.journal.path)
    assert bool(find_own(page.kube, left, left.records[0])) == bool(page.look()) == is_ours
    left.release(forget=True)


def hold_deletions(page):
    """Returns an event that is set once one waits, and one that lets it go on."""
    asked, over = threading.Event(), threading.Event()
    page.submissions.must_wait = lambda _: asked.set() or not over.is_set()
    return asked, over


def test_a_deletion_whose_token_expires_while_it_waits_still_succeeds(api, page):
    page.create(job())
    asked, over = hold_deletions(page)
    with ThreadPoolExecutor() as pool:
        deletion = pool.submit(page.delete, job())
        assert asked.wait(30) and api.names() == ["job"]
        api.before = lambda request: json_reply(401, {})
        over.set()
    assert (deletion.result().status, api.names()) == (200, [])


def test_a_deletion_whose_client_has_given_up_is_not_sent(api, page):
    page.create(job())
    asked, _ = hold_deletions(page)
    with socket.create_connection(("127.0.0.1", page.gateway.port), timeout=30) as client:
        client.sendall(f"DELETE {address(job()).path} HTTP/1.1\r\n\r\n".encode())
        assert asked.wait(30)
        client.shutdown(socket.SHUT_WR)
        assert client.recv(12) == b"HTTP/1.1 403"
    assert (api.names(), page.refusals) == (["job"], [])


def test_a_page_may_delete_what_an_earlier_run_from_the_same_checkout_made(api, tmp_path):
    secret, statuses = manifest("v1", "Secret", "token"), []
    for _ in range(2):
        page = Page(api, tmp_path)
        statuses += [page.delete(secret).status, page.create(secret, PROTOBUF).status]
        page.close()
    assert statuses == [404, 201, 200, 201]


def test_a_job_that_is_deleted_with_no_options_takes_its_pods_along(api, page):
    page.create(job())
    bodies = []
    api.before = lambda request: bodies.append(request.body)
    page.delete(job())
    assert json.loads(bodies[-1])["propagationPolicy"] == "Background"


def test_a_server_that_goes_some_time_after_its_namespace_was_not_deleted_from_outside(api, page):
    own, server = manifest("v1", "Namespace", "own"), deployment(namespace="own")
    assert [page.create(own).status, page.create(server).status, page.delete(own).status] == [201, 201, 200]
    del api.objects[address(server)]
    assert [(one.state, one.is_abandoned) for one in page.look()] == [("deleted", False)]


@pytest.mark.parametrize(
    ("theirs", "change"),
    [
        (deployment(chips=0), {"spec": {"replicas": 0}}),
        ({**manifest("v1", "Secret", "hf-secret"), "data": {"token": "theirs"}}, {"data": {"token": "ours"}}),
    ],
    ids=["Deployment", "Secret"],
)
def test_a_colleagues_object_without_chips_may_be_applied_as_it_is_but_not_changed(api, page, theirs, change):
    before = json.dumps(api.put(copy.deepcopy(theirs)))
    replies = [page.apply(theirs), page.send("PATCH", address(theirs).path, change, MERGE)]
    assert ([reply.status for reply in replies], json.dumps(api[theirs])) == ([200, 403], before)


def test_a_page_changes_and_enters_what_it_made(api, page):
    for one in (settings := manifest("v1", "ConfigMap", "settings"), pod()):
        page.create(one)
    assert page.send("PATCH", address(settings).path, {"data": {"a": "b"}}, MERGE).status == 200
    assert page.send("GET", f"{address(pod()).path}/exec?command=ls").status == 200


def ray_job(**more):
    return manifest("ray.io/v1", "RayJob", spec={"rayClusterSpec": RAY, **more})


def with_condition(kind):
    return {"conditions": [{"type": kind, "status": "True"}]}


PATHWAYS = manifest("p.io/v1", "PathwaysJob", spec={"workers": [{"topology": "2x2"}]})


@pytest.mark.parametrize(
    ("made", "status", "state"),
    [
        (ray_job(), {"jobDeploymentStatus": "Retrying", "jobStatus": "FAILED"}, "running"),
        (ray_job(), {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED"}, "failed"),
        (ray_job(), {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}, "failed"),
        (ray_job(), {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, "succeeded"),
        (manifest("ray.io/v1", "RayJob"), {"jobDeploymentStatus": "ValidationFailed"}, "failed"),
        (PATHWAYS, with_condition("Running"), "running"),
        (PATHWAYS, with_condition("Failed"), "failed"),
        (manifest("kubeflow.org/v1", "PyTorchJob", spec=TEMPLATE), with_condition("Succeeded"), "succeeded"),
    ],
)
def test_other_controllers_jobs_are_waited_for_and_judged(api, page, made, status, state):
    page.create(made)
    api[made]["status"] = status
    assert [(one.state, one.is_server) for one in page.look()] == [(state, False)]


@pytest.mark.parametrize("shuts_down", [True, False])
def test_a_ray_job_that_leaves_its_cluster_up_goes_on_counting(api, page, shuts_down):
    page.create(made := ray_job(shutdownAfterJobFinishes=shuts_down))
    api[made]["status"] = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
    page.look()
    assert (page.submissions.watches[0].has_ended, page.meter.seconds_left() > 1000) == (shuts_down, shuts_down)


@pytest.mark.parametrize(
    ("container", "state", "has_started"),
    [
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, "running", False),
        ({"state": {"running": {}}}, "running", True),
        ({"state": {"waiting": {"reason": "InvalidImageName"}}}, "failed", False),
        (LOOP, "failed", True),
    ],
)
def test_a_server_is_given_its_time_once_it_has_started_and_fails_if_it_cannot_run(
    api, page, container, state, has_started
):
    made, runner = deployment(), pod("job-a")
    made["spec"]["selector"], runner["metadata"]["labels"] = {"matchLabels": {"app": "a"}}, {"app": "a"}
    page.create(made)
    api.put(runner)["status"] = {"containerStatuses": [{"name": "main", **container}]}
    assert [(one.state, one.is_server, not one.is_queued) for one in page.look()] == [(state, True, has_started)]


def timer_in(api):
    (timer,) = filter(timers.is_timer, api.objects.values())
    return timer


def test_a_kind_without_a_deadline_is_owned_by_a_job_that_has_its_share_of_the_cap(api, page):
    page.create(deployment())
    assert timer_in(api)["spec"][FIELD] == pytest.approx(450, abs=10)
    assert api[deployment()]["metadata"]["ownerReferences"][0]["uid"] == timer_in(api)["metadata"]["uid"]
    page.create(job("other", chips=8))
    assert timer_in(api)["spec"][FIELD] == pytest.approx(225, abs=10)


def test_a_page_that_deletes_all_its_jobs_keeps_its_server_and_the_deadline(api, page):
    page.create(deployment())
    assert page.send("DELETE", address(job())._replace(name="").path).status == 200
    assert ([one.state for one in page.look()], bool(timer_in(api))) == (["running"], True)


def test_the_ledger_says_so_if_no_deadline_could_be_set(api, page):
    api.before = lambda request: "doctorial-timer" in request.path and json_reply(403, {})
    page.create(deployment())
    assert "would outlive a killed harness" in str(list(page.submissions.ledger()))
