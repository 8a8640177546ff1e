"""`kubectl port-forward`. It listens on loopback until its caller is stopped."""

import contextlib
import errno
import re
import select
import socket
import threading

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.api.client import current_cluster
from doctorial.emulator.gke.clusters import Clusters
from doctorial.emulator.gke.dns import target_port
from doctorial.emulator.gke.kinds import SERVICE, Json
from doctorial.emulator.gke.kubectl.pods import container_names, once_started, pods_behind
from doctorial.emulator.gke.kubectl.selection import one_object
from doctorial.emulator.gke.kubectl.wait import why_settled
from doctorial.emulator.gke.network import PRIVILEGED_PORTS, Network
from doctorial.emulator.gke.objects import name_of, status_of
from doctorial.emulator.machines.forwarding import pump
from doctorial.emulator.stand_ins.call import Call

LOOPBACK, HIGHEST_PORT = "127.0.0.1", 65535


def port_forward(call: Call) -> None:
    cluster, (word, *specs), clusters = current_cluster(call), call.parsed.arguments, call.service(Clusters)
    pod = pods_behind(cluster, body := one_object(call, word), "cannot attach to")[0]
    ports = [_ports(spec, body, pod) for spec in specs]
    if call.cloud.only_admits:
        return
    pod = once_started(call, cluster, pod, container_names(pod)[0])
    if (phase := status_of(pod).get("phase")) != "Running":
        problem = f"unable to forward port because pod is not running. Current status={phase}"
        raise Failure(f"error: {problem}", why_settled(cluster, pod))
    clusters.kubelet(cluster).guest(pod, container_names(pod)[0])  # which refuses one that has no process
    network, listeners = clusters.services.network, {}
    with contextlib.ExitStack() as held:
        for local, remote in ports:
            if listener := _listen(call, network, pod, local, remote):
                listeners[held.enter_context(listener)], local = remote, listener.getsockname()[1]
            call.say(f"Forwarding from {LOOPBACK}:{local} -> {remote}")
        while True:
            call.pause()
            for listener in select.select(list(listeners), [], [], 0)[0]:
                near = listener.accept()[0]
                held.callback(_hang_up, near)
                call.say(f"Handling connection for {listener.getsockname()[1]}")
                try:
                    far = network.connect(pod, listeners[listener], from_inside=True)
                except OSError:
                    hint = f"Nothing listens on port {listeners[listener]} of pod {name_of(pod)}."
                    raise Failure("error: lost connection to pod", hint) from None
                threading.Thread(target=_join, args=(near, far), daemon=True).start()


def _ports(spec: str, body: Json, pod: Json) -> tuple[int, int]:
    """The caller's and the pod's, from `[LOCAL:]REMOTE`. The remote one may be a name, and a Service's is its own."""
    if not (parts := re.fullmatch(r"(?:([0-9]{0,5}):)?([\w-]{1,15})", spec, re.ASCII)):
        raise Failure(f"error: invalid port format '{spec}'")
    local, wanted = parts.groups()
    if body["kind"] == SERVICE.title:
        offered = body["spec"].get("ports", [])
        if not (port := next((each for each in offered if wanted in (str(each["port"]), each.get("name"))), None)):
            hint = f"It has: {', '.join(str(each['port']) for each in offered) or 'none'}."
            raise Failure(f"error: Service {name_of(body)} does not have a service port {wanted}", hint)
    else:
        port = {"port": 0, "targetPort": int(wanted) if wanted.isdecimal() else wanted}
    if (remote := target_port(port, pod)) is None:
        raise Failure(f"error: Pod '{name_of(pod)}' does not have a named port '{port['targetPort']}'")
    near = (port["port"] or remote) if local is None else int(local or 0)
    if not 0 < remote <= HIGHEST_PORT or near > HIGHEST_PORT:
        raise Failure(f"error: error parsing port '{spec}': value out of range")
    return near, remote


def _listen(call: Call, network: Network, pod: Json, local: int, remote: int) -> socket.socket | None:
    """None where the pod's own server answers on the caller's port, since the two share one network."""
    is_same = local == remote >= PRIVILEGED_PORTS
    try:
        if not (is_same and network.is_shared):
            return socket.create_server((LOOPBACK, local))
    except OSError as error:
        if not (is_same and error.errno == errno.EADDRINUSE and _listens_everywhere(network, pod, remote)):
            hint = f"Port {local}: {errno.errorcode.get(error.errno or 0)}. Is an earlier port-forward still running?"
            raise Failure(
                f"error: unable to listen on any of the requested ports: [{{{local} {remote}}}]", hint
            ) from None
    call.ledger.note("replaced", f"forwarding port {local}", "the pod's server listens on it directly")
    return None


def _listens_everywhere(network: Network, pod: Json, port: int) -> bool:
    """As a program that knows nothing of its pod's address does. Then the pod's port cannot be had on any other."""
    with socket.socket() as probe:
        try:
            network.connect(pod, port).close()
            return probe.connect_ex(("127.0.0.2", port)) == 0
        except OSError:
            return False


def _join(near: socket.socket, far: socket.socket) -> None:
    with near, far, contextlib.suppress(OSError, ValueError):
        far.settimeout(None)
        pump(near, far)


def _hang_up(connection: socket.socket) -> None:
    with connection, contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
