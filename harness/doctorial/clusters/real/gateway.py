"""Leads every `get-credentials` of a page to a loopback gateway, which so sees all that the page asks of a cluster.

gcloud takes a cluster's address and certificate from the Kubernetes Engine API, and that API's address from a variable.
"""

import contextlib
import json
import re
import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from pathlib import Path

from doctorial.clusters.real import kubeconfigs
from doctorial.clusters.real.admission import Admission
from doctorial.clusters.real.forwarder import (
    Answer,
    Forwarder,
    Reply,
    Request,
    Upstream,
    google_api,
    json_reply,
    trusted_roots,
    without_proxy,
)
from doctorial.clusters.real.kinds import Json, dig
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.token_guard import TokenGuard
from doctorial.emulator.certificates import loopback_certificate
from doctorial.tools.gcloud import override_name

CLUSTER = re.compile(r"/[^/]+/projects/([^/]+)/(?:locations|zones)/([^/]+)/clusters/([^/:]+)")
TOKEN_CACHE = "gke_gcloud_auth_plugin_cache"  # beside a kubeconfig
ADDRESSES = (
    ("endpoint",),
    ("privateClusterConfig", "privateEndpoint"),
    ("controlPlaneEndpointsConfig", "dnsEndpointConfig", "endpoint"),
)


class Gateway:
    def __init__(
        self,
        kube: Kube,
        environment: Mapping[str, str],
        folder: Path,
        admit: Callable[[Upstream, str], Admission],
        change_cluster: Callable[[Request, Upstream], Reply],
    ) -> None:
        """`admit` takes a cluster's API and what `Admission` calls `elsewhere`. `folder` outlives a kept run."""
        self._target, self._outside, self._admit, self._change_cluster = kube.target, environment, admit, change_cluster
        folder.mkdir(exist_ok=True)
        self._kept, self.kubeconfig = folder / "gateway.json", folder / "config"
        self._tls, certificate = loopback_certificate()
        self._authority = b64encode(certificate.encode()).decode()
        (roots := folder / "roots.pem").write_text(trusted_roots(environment) + certificate)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._kubeconfigs, self.tokens = {self.kubeconfig}, TokenGuard(folder / "tokens", environment)
        self._forwarders: dict[str, Forwarder] = {}  # by the cluster that each stands for
        server, authority = kubeconfigs.server_in(kube.config)  # which is known to answer
        self._own = self._serve(str(self._target), Upstream(server, environment, authority), "")
        self._go_on_from_kept_run()
        self._container = google_api("container", environment)
        self._describer = Forwarder(self._describe)
        self.environment = {override_name("container"): self._describer.url, "KUBECONFIG": str(self.kubeconfig)}
        self.environment |= {"SSL_CERT_FILE": str(roots), **without_proxy(environment), **self.tokens.environment}

    def close(self) -> None:
        self._closing.set()
        self._describer.close()
        for path in self._kubeconfigs:
            with contextlib.suppress(OSError):
                (path.parent / TOKEN_CACHE).unlink()
        for forwarder in self._forwarders.values():
            forwarder.close()
        with contextlib.suppress(OSError):
            self._kept.write_text(json.dumps({_server(self._own): sorted(map(str, self._kubeconfigs))}))

    def _go_on_from_kept_run(self) -> None:
        """Its kubeconfigs name an earlier gateway, or the cluster itself."""
        target, now = self._target, (_server(self._own), self._authority)
        context = f"gke_{target.project}_{target.location}_{target.cluster}"
        kubeconfigs.repoint(self.kubeconfig, lambda entry: entry["name"] == context, *now)
        with contextlib.suppress(OSError, ValueError):
            ((earlier, paths),) = json.loads(self._kept.read_bytes()).items()
            self._kubeconfigs |= set(map(Path, paths))
            for path in self._kubeconfigs:
                kubeconfigs.repoint(path, lambda entry: entry["cluster"]["server"] == earlier, *now)

    def _describe(self, request: Request) -> Answer:
        if request.method != "GET":
            return self._change_cluster(request, self._container)
        if not (named := CLUSTER.fullmatch(request.path)):
            return self._container.stream(request)
        reply = self._container.fetch(request)
        if not (cluster := reply.json()).get("endpoint") and not dig(cluster, *ADDRESSES[-1]):
            return reply
        with self._lock:
            forwarder = self._forwarder_for(named[1], named[2], named[3], cluster)
            self._kubeconfigs = self._kubeconfigs | kubeconfigs.in_use()
        about = (self._kubeconfigs, _server(forwarder), self._authority, self._closing)
        threading.Thread(target=kubeconfigs.add_authority_once_written, args=about, daemon=True).start()
        for *parents, key in ADDRESSES:
            if dig(cluster, *parents, key):
                dig(cluster, *parents)[key] = f"127.0.0.1:{forwarder.port}"
        cluster.setdefault("masterAuth", {})["clusterCaCertificate"] = self._authority
        return json_reply(reply.status, cluster)

    def _forwarder_for(self, project: str, location: str, name: str, cluster: Json) -> Forwarder:
        target, described = self._target, f"{name} in {project}, {location}"
        has_ip = dig(cluster, "controlPlaneEndpointsConfig", "ipEndpointsConfig", "enabled") is not False
        if has_ip and cluster.get("endpoint"):
            authority = b64decode(dig(cluster, "masterAuth", "clusterCaCertificate") or "").decode()
            upstream = Upstream(f"https://{cluster['endpoint']}", self._outside, authority)
        else:
            upstream = Upstream(f"https://{dig(cluster, *ADDRESSES[-1])}", self._outside)
        # A project has a number as well as a name, and the cluster's own link gives the name.
        is_in_project = project == target.project or f"/projects/{target.project}/" in cluster.get("selfLink", "")
        if is_in_project and (location, name) == (target.location, target.cluster):
            return self._own
        key = f"{described} at {upstream.url}"  # since a page may delete a cluster and make it again
        elsewhere = f"it is aimed at {described}, and the profile names {target}"
        return self._forwarders.get(key) or self._serve(key, upstream, elsewhere)

    def _serve(self, key: str, upstream: Upstream, elsewhere: str) -> Forwarder:
        self._forwarders[key] = forwarder = Forwarder(self._admit(upstream, elsewhere).answer, self._tls)
        self.tokens.allow(_server(forwarder))
        return forwarder


def _server(forwarder: Forwarder) -> str:
    return forwarder.url.rstrip("/")
