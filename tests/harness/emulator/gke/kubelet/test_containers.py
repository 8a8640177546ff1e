"""A pod's containers: their order, their variables, their restarts and their probes."""

import base64
import socket

import pytest

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import kinds
from doctorial.emulator.gke.objects import condition_of
from tests.harness.emulator.gke.kubelet.stage import FOREVER, container
from tests.harness.emulator.reader import VALUES, until

WORK = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
VOLUME = {"volumes": [{"name": "work", "emptyDir": {}}]}


def test_init_containers_run_in_order_and_a_sidecar_ends_with_the_pod(stage):
    first = container(f"{stage.until_exists('init')}; echo one > /work/a", "first", **WORK)
    sidecar = container(f"echo two >> /work/a; {FOREVER}", "side", restartPolicy="Always", **WORK)
    sidecar["startupProbe"] = {"exec": {"command": ["grep", "two", "/work/a"]}}
    main = container("cat a; echo bye > /dev/termination-log", workingDir="/work", **WORK)
    stage.pod("ordered", main, container("printf other", "other"), initContainers=[first, sidecar], **VOLUME)
    until(lambda: "running" in stage.status("ordered", "first")["state"])
    assert stage.get("ordered")["status"]["phase"] == "Pending"
    assert not condition_of(stage.get("ordered"), "Initialized")
    with pytest.raises(Failure, match='container "main" in pod "ordered" is waiting to start: PodInitializing'):
        stage.log("ordered", "main")

    (stage.shared / "init").touch()
    assert stage.ended("ordered").state == "succeeded"
    assert (stage.log("ordered", "main"), stage.log("ordered", "other")) == ("one\ntwo\n", "other")
    assert stage.log("ordered", "main", tail=1) == "two\n"
    assert stage.log("ordered", "main", tail=1, timestamps=True).endswith("Z two\n")
    assert stage.status("ordered")["state"]["terminated"]["message"] == "bye\n"
    assert "terminated" in stage.status("ordered", "side")["state"]
    for name, said in ("", "a container name must be specified"), ("mian", "container mian is not valid for pod"):
        with pytest.raises(Failure, match=said):
            stage.log("ordered", name)


def test_a_failed_init_container_fails_the_pod_with_its_own_status(stage):
    first = [container(FOREVER, "side", restartPolicy="Always"), container("exit 7", "setup")]
    stage.pod("unready", container("echo never"), initContainers=first)
    workload = stage.ended("unready")
    assert (workload.reason, workload.logs["host-0"].read_text()) == ("host-0 exited with status 7", "")


def test_a_failed_container_is_seen_though_another_keeps_the_pod_running(stage):
    stage.pod("half", container("exit 4"), container(FOREVER, "other"))
    until(lambda: stage.workload("half").failed_host)
    assert stage.get("half")["status"]["phase"] == "Running"
    assert stage.workload("half").reason == "host-0 exited with status 4"
    stage.delete("half")
    assert stage.ended("half").reason == "host-0 exited with status 4"


def test_variables_come_from_everywhere_and_a_missing_secret_can_still_be_made(stage):
    stage.add(kinds.CONFIG_MAP, "settings", data={"MODE": "fast", "SIZE": "3"})
    stage.add(kinds.SERVICE, "my-db", spec={"ports": [{"port": 5432}]})
    sources = {
        "NAME": {"fieldRef": {"fieldPath": "metadata.name"}},
        "IP": {"fieldRef": {"fieldPath": "status.podIP"}},
        "TOKEN": {"secretKeyRef": {"name": "hub", "key": "token"}},
        "SPARE": {"configMapKeyRef": {"name": "none", "key": "a", "optional": True}},
        "MEGABYTES": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}},
    }
    env = [{"name": name, "valueFrom": source} for name, source in sources.items()]
    env += [{"name": "MY_SIZE", "value": "$(MY_MODE)-$(LATER)-$$(NAME)"}, {"name": "LATER", "value": "x"}]
    script = 'echo "$(NAME) $IP $TOKEN ${SPARE-none} $MEGABYTES $MY_SIZE $MY_DB_SERVICE_PORT$UNSET"'
    more = {"envFrom": [{"prefix": "MY_", "configMapRef": {"name": "settings"}}]}
    stage.pod("env", container(script, env=env, resources={"limits": {"memory": "1Gi"}}, **more))
    waiting = {"reason": "CreateContainerConfigError", "message": 'secret "hub" not found'}
    assert stage.status("env")["state"] == {"waiting": waiting}

    stage.add(kinds.SECRET, "hub", data={"token": base64.b64encode(b"oak").decode()})
    assert stage.ended("env").unset_variables == ["UNSET"]
    assert stage.log("env") == f"env {stage.get('env')['status']['podIP']} oak none 1024 fast-$(LATER)-$(NAME) 5432\n"

    stage.pod("key", container(":", env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "a"}}}]))
    assert stage.status("key")["state"]["waiting"]["message"] == "couldn't find key a in Secret default/hub"


def test_a_container_starts_again_in_place_with_its_volumes_and_none_of_its_files(stage):
    script = "echo >> /work/a; echo >> /tmp/a; cat /work/a /tmp/a | wc -l; [ -e /work/b ] && exit; touch /work/b"
    stage.pod("again", container(f"{script}; false; exit 3", **WORK), restartPolicy="OnFailure", **VOLUME)
    assert stage.ended("again").state == "succeeded"
    status = stage.status("again")
    assert (status["restartCount"], status["lastState"]["terminated"]["exitCode"]) == (1, 3)
    assert (stage.log("again", previous=True).strip(), stage.log("again").strip()) == ("2", "3")


def test_what_always_fails_in_place_is_blamed_on_its_host(stage):
    stage.job("limited", container("exit 5"), pod={"restartPolicy": "OnFailure"}, backoffLimit=2)
    stage.pod("unlimited", container("exit 5"), restartPolicy="OnFailure")
    assert stage.ended("limited").reason == "host-0 exited with status 5 after 1 restart"
    assert stage.ended("unlimited").reason == "host-0 exited with status 5 after 2 restarts"
    stage.delete("unlimited")


def test_a_server_is_ready_once_it_answers_its_probe_and_is_judged_once_it_has_settled(stage):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = container(f"exec python -m http.server {port}", ports=[{"name": "web", "containerPort": port}])
    serve["workingDir"] = "/site"
    serve["readinessProbe"] = {"httpGet": {"path": "/health", "port": "web"}, "initialDelaySeconds": 600}
    stage.pod("server", serve, restartPolicy="Always")
    stage.until_logged("server", '"GET /health HTTP/1.1" 404')
    assert not stage.is_ready("server")
    assert stage.workload("server").state == "running"
    assert stage.workload("server").reason.endswith("has not passed its readiness probe, GET /health on port web")

    assert stage.kubelet.guest(stage.get("server")).start(["touch", "health"]).wait() == 0
    assert stage.ended("server").state == "succeeded"
    assert stage.is_ready("server")
    stage.delete("server")


def test_a_shell_stays_up_while_its_input_is_open(stage):
    stage.pod("shell", container("echo up; exec sh", stdin=True), restartPolicy="Always")
    assert stage.ended("shell").state == "succeeded"
    assert (stage.is_ready("shell"), stage.status("shell")["lastState"]) == (True, {})
    stage.delete("shell")


def test_a_server_that_stops_passing_its_liveness_probe_is_started_again(stage):
    probe = {"exec": {"command": ["test", "!", "-e", "/tmp/sick"]}, "periodSeconds": 1, "failureThreshold": 1}
    stage.pod("sick", container(f"echo up; {FOREVER}", livenessProbe=probe), restartPolicy="Always")
    stage.until_logged("sick", "up")
    stage.kubelet.guest(stage.get("sick")).outside("/tmp/sick").touch()
    until(lambda: stage.status("sick")["restartCount"] == 1 and stage.is_ready("sick"))
    stage.delete("sick")


def test_a_port_that_another_program_holds_does_not_pass_a_probe(stage):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    probe = {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 1}
    pod = stage.pod("deaf", container(FOREVER, startupProbe=probe))
    network = stage.clusters.services.network
    with socket.create_server(("127.0.0.1" if network.is_shared else network.address(pod), port)):
        assert stage.ended("deaf").reason == "host-0 exited with status 143: it failed its startup probe"


def test_a_server_from_the_repository_of_google_s_guides_is_played_under_any_name(stage):
    image = "us-docker.pkg.dev/cloud-tpu-v2-images/cloud-pathways/server:latest"
    stage.pod("guide", {"name": "worker", "image": image})
    assert stage.is_ready("guide")
    stage.delete("guide")


def test_pathways_servers_are_played_and_only_the_controller_runs(stage):
    proxy = {"name": "pathways-proxy", "image": "us-docker.pkg.dev/cloud-tpu-v2-images/pathways/proxy_server"}
    stage.pod("head", container("echo trained"), initContainers=[proxy | {"restartPolicy": "Always"}])
    assert stage.ended("head").state == "succeeded"
    assert "Pathways and pathwaysutils" in stage.reader.ledger("replaced")
    stage.reader.ok("gcloud container clusters get-credentials $GKE_CLUSTER --project $PROJECT_ID --location $ZONE")
    assert stage.reader.ok("kubectl logs head --all-containers") == "trained\n"
    assert "the log of pathways-proxy" in stage.reader.ledger("not checked")
    assert "not modelled" in stage.reader.fails("kubectl logs head -c pathways-proxy")

    stage.pod("alone", proxy)
    assert stage.is_ready("alone")
    stage.delete("alone")
    assert not stage.get("alone")

    stage.pod("unpushed", proxy | {"image": f"gcr.io/{VALUES['PROJECT_ID']}/proxy"})
    assert "was not found" in stage.workload("unpushed").reason


@pytest.mark.parametrize(
    ("name", "change", "waits", "cause", "said"),
    [
        ("missing", {"image": "gcr.io/demo-project/none"}, "ImagePullBackOff", "page", "was not found"),
        ("never", {"image": "mine:v1", "imagePullPolicy": "Never"}, "ErrImageNeverPull", "page", "is not present"),
        ("outside", {"image": "acme/tool:v1"}, "ImagePullBackOff", "gap", "the outside image acme/tool:v1"),
        ("hook", {"lifecycle": {"postStart": {}}}, "ContainerCreating", "gap", "postStart"),
        ("aimed", {"livenessProbe": {"httpGet": {"host": "a.invalid"}}}, "ContainerCreating", "gap", "names a host"),
    ],
)
def test_what_cannot_start_says_why_at_once(stage, name, change, waits, cause, said):
    stage.pod(name, container(":") | change)
    workload = stage.workload(name)
    assert (workload.state, workload.cause, stage.status(name)["state"]["waiting"]["reason"]) == (
        "failed",
        cause,
        waits,
    )
    assert said in workload.reason
    with pytest.raises(NotModelled if cause == "gap" else Failure):
        stage.log(name)
    stage.delete(name)
    assert not stage.get(name)


def test_pathways_with_no_controller_is_judged_by_becoming_ready(stage):
    stage.reader.ok("xpk workload create-pathways --workload bare $SLICE --headless")
    assert stage.ended("bare").state == "succeeded"
    assert stage.reader.ok("kubectl get pods -l jobset.sigs.k8s.io/jobset-name=bare").count("Running") == 3
    stage.reader.ok("xpk workload delete --workload bare $AT")
