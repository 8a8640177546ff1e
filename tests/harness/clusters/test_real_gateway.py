"""The way from a page's tools to a cluster: the description that leads there, and what passes through unchanged."""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from base64 import b64decode, b64encode
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
import trustme
import yaml

from doctorial.clusters.real import local_user
from doctorial.clusters.real.forwarder import (
    Forwarder,
    Request,
    Unreachable,
    Upstream,
    json_reply,
    without_proxy,
)
from doctorial.clusters.real.gateway import Gateway
from doctorial.clusters.real.token_guard import PLUGIN
from doctorial.emulator.programs import write_script
from doctorial.emulator.serving import Acceptor
from doctorial.tools.gcloud import override_name

pytestmark = pytest.mark.real_path
AUTHORITY = trustme.CA()
PEM = AUTHORITY.cert_pem.bytes().decode()
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1", "cluster.invalid").configure_cert(context)
    return context


def head_from(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def listen(stack):
    def listen(serve):
        listener = socket.create_server(("127.0.0.1", 0))
        stack.callback(Acceptor(listener, serve).close)
        return listener.getsockname()[1]

    return listen


@pytest.fixture
def call(stack, listen):
    """Sends a request's head through a forwarder to a server that `serve` plays, with TLS on both sides."""

    def call(head, serve):
        def over_tls(connection):
            with server_context().wrap_socket(connection.dup(), server_side=True) as secure:
                serve(head_from(secure), secure)

        upstream = Upstream(f"https://127.0.0.1:{listen(over_tls)}", {}, PEM)
        forwarder = stack.enter_context(closing(Forwarder(upstream.stream, server_context())))
        plain = socket.create_connection(("127.0.0.1", forwarder.port), timeout=30)
        client = ssl.create_default_context(cadata=PEM).wrap_socket(plain, server_hostname="127.0.0.1")
        stack.enter_context(client).sendall(head)
        return client

    return call


def test_a_watch_is_passed_on_as_it_comes_and_ends_when_its_client_leaves(call):
    heads, has_ended = [], threading.Event()

    def serve(head, connection):
        heads.append(head)
        connection.sendall(CHUNKED + b"5\r\nADDED\r\n")
        connection.recv(1)
        has_ended.set()

    client = call(b"GET /api/v1/pods?watch=true HTTP/1.1\r\nAuthorization: Bearer own\r\n\r\n", serve)
    assert (head_from(client), client.recv(100)) == (CHUNKED, b"5\r\nADDED\r\n")
    assert heads[0].startswith(b"GET /api/v1/pods?watch=true ") and heads[0].count(b"Authorization: Bearer own") == 1
    client.close()
    assert has_ended.wait(30)


def test_a_log_that_is_cut_short_does_not_look_whole(call):
    client = call(b"GET /log HTTP/1.1\r\n\r\n", lambda _, connection: connection.sendall(CHUNKED + b"2\r\nup\r\n"))
    assert b"".join(iter(lambda: client.recv(100), b"")) == CHUNKED + b"2\r\nup\r\n"


def test_exec_and_port_forward_change_protocol_and_carry_much_both_ways(call):
    switching, data = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n", os.urandom(50_000)

    def echo(head, connection):
        assert b"Upgrade: websocket" in head and b"Connection: Upgrade" in head
        connection.sendall(switching)
        while part := connection.recv(4096):
            connection.sendall(part)

    client = call(b"GET /exec HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", echo)
    assert head_from(client) == switching
    with client.makefile("rb") as replies:
        for _ in range(20):
            client.sendall(data)
            assert replies.read(len(data)) == data


def test_the_users_proxy_carries_the_call_and_no_credentials_are_added(listen):
    heads = []

    def proxy(connection):
        heads.append(head_from(connection))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with server_context().wrap_socket(connection.dup(), server_side=True) as secure:
            heads.append(head_from(secure))
            secure.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    environment = {"HTTPS_PROXY": f"http://me:a%40b@127.0.0.1:{listen(proxy)}"}
    assert Upstream("https://cluster.invalid", environment, PEM).fetch(Request("GET", "/version")).body == b"ok"
    assert heads[0].startswith(b"CONNECT cluster.invalid:443 ") and b64encode(b"me:a@b") in heads[0]
    assert b"uthorization" not in heads[1]


@pytest.mark.parametrize(
    ("own", "given"), [("", "127.0.0.1,localhost"), ("corp", "corp,127.0.0.1,localhost"), ("*", "*")]
)
def test_a_page_reaches_loopback_without_the_proxy(own, given):
    assert set(without_proxy({"NO_PROXY": own}).values()) == {given}


def test_a_server_with_another_certificate_gets_no_token(stack):
    asked = []
    server = stack.enter_context(closing(Forwarder(asked.append, server_context())))
    with pytest.raises(Unreachable) as raised:
        Upstream(server.url, {}, trustme.CA().cert_pem.bytes().decode()).fetch(Request("GET", "/"))
    assert (asked, raised.value.was_sent) == ([], False)


@pytest.fixture
def gateway(stack, tmp_path):
    """Each cluster's API answers with how it differs from the profile's."""
    api = stack.enter_context(closing(Forwarder(lambda _: json_reply(200, {}), server_context())))
    address, certificate = f"127.0.0.1:{api.port}", b64encode(PEM.encode()).decode()
    cluster = {"endpoint": address, "masterAuth": {"clusterCaCertificate": certificate}}
    cluster |= {"privateClusterConfig": {"privateEndpoint": address}}
    cluster |= {"controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"endpoint": address}}}
    container = stack.enter_context(closing(Forwarder(lambda _: json_reply(200, cluster))))
    entry = {"server": f"https://{address}", "certificate-authority-data": certificate}
    (tmp_path / "own").write_text(json.dumps({"clusters": [{"name": "gke_p_l_c", "cluster": entry}]}))
    kube = SimpleNamespace(target=SimpleNamespace(project="p", location="l", cluster="c"), config=tmp_path / "own")

    def admit(upstream, elsewhere):
        return SimpleNamespace(answer=lambda request: json_reply(upstream.fetch(request).status, {"is": elsewhere}))

    def start(**more):
        environment = {override_name("container"): container.url, **more}
        return stack.enter_context(closing(Gateway(kube, environment, tmp_path / "page", admit, None)))

    start.address = address
    return start


def describe(gateway, project="p"):
    container = Upstream(gateway.environment[override_name("container")], {})
    return container.fetch(Request("GET", f"/v1/projects/{project}/locations/l/clusters/c?alt=json")).json()


def ask(server, certificate):
    return Upstream(server, {}, b64decode(certificate).decode()).fetch(Request("GET", "/version")).json()["is"]


def only_cluster(path):
    (entry,) = yaml.safe_load(path.read_text())["clusters"]
    return entry["cluster"]["server"], entry["cluster"]["certificate-authority-data"]


@pytest.mark.parametrize(("project", "said"), [("p", ""), ("other", "it is aimed at c in other, l")])
def test_no_address_in_a_clusters_description_leads_round_the_gateway(gateway, project, said):
    cluster = describe(gateway(), project)
    assert gateway.address not in json.dumps(cluster)
    answer = ask(f"https://{cluster['endpoint']}", cluster["masterAuth"]["clusterCaCertificate"])
    assert answer.partition(", and")[0] == said


def test_a_tools_own_kubeconfig_for_a_dns_endpoint_gets_the_certificate_that_python_needs(gateway, tmp_path, site):
    started, sandbox = gateway(), tmp_path / "sandbox"
    waits = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(waits, env={"KUBECONFIG": str(sandbox)}, stdin=-1, stdout=-1) as tool:
        tool.stdout.readline()
        server = f"https://{describe(started)['controlPlaneEndpointsConfig']['dnsEndpointConfig']['endpoint']}"
        tool.communicate(b"\n")
    sandbox.write_text(json.dumps({"clusters": [{"name": "any", "cluster": {"server": server}}]}))
    site.wait_for(lambda: "certificate-authority-data" in sandbox.read_text())
    assert ask(*only_cluster(sandbox)) == ""


def test_a_run_kept_by_the_first_release_no_longer_goes_straight_to_the_cluster(gateway, tmp_path):
    (tmp_path / "page").mkdir()
    (tmp_path / "page/config").write_text((tmp_path / "own").read_text())
    assert ask(*only_cluster(gateway().kubeconfig)) == ""


def test_a_token_is_given_only_for_the_gateway_and_none_stays_on_disk(gateway, tmp_path):
    write_script(tmp_path / "sdk" / PLUGIN, f"echo token >'{tmp_path}/page/gke_gcloud_auth_plugin_cache'; echo token")
    started = gateway(PATH=str(tmp_path / "sdk"))

    def token_for(address):
        asked = json.dumps({"spec": {"cluster": {"server": f"https://{address}"}} if address else {}})
        variables = started.environment | {"KUBERNETES_EXEC_INFO": asked}
        return subprocess.run([PLUGIN], env=variables, capture_output=True, text=True).stdout.strip()

    assert [token_for(one) for one in (describe(started)["endpoint"], "", gateway.address)] == ["token", "token", ""]
    ((message, _),) = started.tokens.new_refusals()
    assert (gateway.address in message, started.tokens.new_refusals()) == (True, [])
    started.close()
    assert list(tmp_path.glob("page/*_cache")) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a socket is")
def test_another_user_of_the_machine_gets_no_answer(stack, tmp_path, monkeypatch):
    server = stack.enter_context(closing(Forwarder(lambda _: json_reply(200, {}))))
    assert Upstream(server.url, {}).fetch(Request("GET", "/")).status == 200
    with socket.socket() as client:
        client.bind(("127.0.0.1", 0))
        ends = " ".join(f"0100007F:{port:04X}" for port in (client.getsockname()[1], server.port))
        (tmp_path / "tcp").write_text(f"1: {ends} 01 0:0 0:0 0 {os.geteuid() + 1} 0 4242 1\n")
        monkeypatch.setattr(local_user, "TABLES", [tmp_path / "tcp"])
        client.settimeout(30)
        client.connect(("127.0.0.1", server.port))
        assert client.recv(1) == b""
