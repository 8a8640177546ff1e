"""Kubeconfigs, and the API server to which they lead."""

import json
import urllib.error
import urllib.request

import pytest
import yaml

from tests.harness.emulator.gke.test_manifests import job

CREDENTIALS = "gcloud container clusters get-credentials $GKE_CLUSTER --location $ZONE --project $PROJECT_ID"
CONTEXT = "gke_demo-project_us-east5-a_demo-cluster"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
MINE = """\
clusters: [{name: mine, cluster: {server: "http://127.0.0.1:1"}}]
contexts: [{name: mine, context: {cluster: mine}}]
current-context: mine
"""


def server(reader):
    return yaml.safe_load(reader.ok("cat ~/.kube/config"))["clusters"][0]["cluster"]["server"]


def ask(url, method="GET", body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    request.method = method
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def test_credentials_are_a_file_that_can_be_copied_and_that_keeps_its_other_contexts(reader):
    reader.write({"mine": MINE})
    reader.ok(f"KUBECONFIG=mine {CREDENTIALS}; cp mine copy")
    assert reader.ok("kubectl config current-context --kubeconfig copy") == f"{CONTEXT}\n"
    assert [entry["name"] for entry in yaml.safe_load(reader.ok("cat copy"))["contexts"]] == ["mine", CONTEXT]
    assert reader.ok("KUBECONFIG=missing:copy kubectl get nodes -o name").count("node/") == 3
    assert "no credentials" in reader.fails("kubectl get nodes")


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("KUBECONFIG=mine kubectl delete jobsets --all", "another cluster, that of the context mine, is not modelled"),
        (f"CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=$STORAGE_EMULATOR_HOST/ {CREDENTIALS}", "not modelled"),
        ("echo '[1' > bad; KUBECONFIG=bad kubectl get pods", "error loading config file"),
    ],
)
def test_the_default_cluster_follows_no_setting_to_another_server(reader, script, says):
    reader.write({"mine": MINE})
    assert says in reader.fails(script)


def test_any_client_can_create_read_and_delete(reader):
    reader.ok(CREDENTIALS)
    url = server(reader)
    assert ask(url + JOBS, "POST", job("echo first; sleep .2; echo last"))[0] == 201
    (pod,) = json.loads(ask(f"{url}/api/v1/pods?labelSelector=job-name%3Done")[1])["items"]
    log = f"{url}/api/v1/namespaces/default/pods/{pod['metadata']['name']}/log?follow=true"
    assert ask(log) == (200, "first\nlast\n")
    assert ask(f"{url}{JOBS}/one", "DELETE", {"propagationPolicy": "Background"})[0] == 200
    status, text = ask(f"{url}{JOBS}/one")
    assert (status, json.loads(text)["reason"], reader.session.unmodelled()) == (404, "NotFound", [])
    assert ask(f"{url}{JOBS}?watch=true")[0] == ask(f"{url}/api/v1/services")[0] == 400
    assert len(reader.session.unmodelled()) == 2


def test_the_server_answers_only_those_who_have_the_kubeconfig(reader):
    reader.ok(CREDENTIALS)
    assert ask(server(reader).rpartition("/")[0] + JOBS, "POST", job("true"))[0] == 401


def test_a_cluster_that_the_first_release_kept_still_has_its_credentials_and_workloads(reader):
    reader.submit("true")
    reader.ended()
    reader.ok("rm -r ~/.kube")
    reader.session.close()
    state = json.loads((path := reader.scratch / "cloud" / "state.json").read_text())
    del state["api_server"], state["jobsets"][0]["manifest"]
    state["settings"]["kubeconfigs"] = [""]
    path.write_text(json.dumps(state))
    reader.open()
    assert reader.ok("kubectl get jobset job -o jsonpath={.status.terminalState}") == "Completed"
