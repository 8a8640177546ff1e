"""`gcloud container clusters`, its API, and the credentials that it, xpk and gcluster leave for kubectl."""

import re

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import existing_project, gcloud_project, gcloud_property
from doctorial.emulator.gcloud.output import print_resources
from doctorial.emulator.gke import kubeconfig
from doctorial.emulator.gke.api.server import ControlPlane
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.project_names import DEMO, ProjectNames
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.remote import google_api, is_redirected
from doctorial.emulator.web import ApiError, Request, Response, json_response

LOCATION_FLAGS = "--location --region --zone"
CLUSTERS = re.compile(r"v1(?:beta1)?/projects/([^/]+)/(?:locations|zones)/([^/]+)/clusters(?:/([^/]+))?")


def description(known: ProjectNames, pool: Pool, location: str = "") -> Json:
    place = dict.fromkeys(["location", "zone"], location or known.locations[0])
    return {"name": known.clusters[0], **place, "status": "RUNNING", "currentNodeCount": pool.slice.hosts + 1}


def container_api(pool: Pool, endpoint: str, certificate: str, request: Request, host: str, path: str) -> Response:
    """The cluster's description, which tells a client where its API server is."""
    if request.method != "GET" or not (found := CLUSTERS.fullmatch(path)):
        raise NotModelled(f"{request.method} {host}/{path}")
    project, location, name = found.groups()
    cluster = description(DEMO, pool) | {"endpoint": endpoint, "masterAuth": {"clusterCaCertificate": certificate}}
    by_name = {"endpoint": endpoint, "allowExternalTraffic": True}
    cluster["controlPlaneEndpointsConfig"] = {"dnsEndpointConfig": by_name}
    if project not in DEMO.projects:
        raise ApiError(403, f"Project '{project}' not found or permission denied.")
    if not name:
        return json_response({"clusters": [cluster]} if location in ("-", *DEMO.locations) else {})
    if location not in DEMO.locations or name not in DEMO.clusters:
        raise ApiError(404, f"Not found: projects/{project}/locations/{location}/clusters/{name}.")
    return json_response(cluster)


def fetch_cluster(call: Call, project: str, location: str, name: str) -> Json:
    if not is_redirected(call, "container"):
        call.cloud.project_names.require_cluster(project, location, name)
        return description(call.cloud.project_names, call.service(Scheduler).pool, location)
    try:
        return google_api(call, "container", "GET", f"v1/projects/{project}/locations/{location}/clusters/{name}")
    except ApiError as error:
        raise Failure(f"ResponseError: code={error.status}, message={error.message}") from None


def store_credentials(call: Call, project: str, location: str, name: str) -> None:
    cluster = fetch_cluster(call, project, location, name)
    if not is_redirected(call, "container"):
        entry = {"server": call.service(ControlPlane).url()}
    elif call.parsed.on("--dns-endpoint"):  # whose certificate is signed by a public authority
        entry = {"server": f"https://{cluster['controlPlaneEndpointsConfig']['dnsEndpointConfig']['endpoint']}"}
    else:
        entry = {"server": f"https://{cluster['endpoint']}"}
        entry["certificate-authority-data"] = cluster["masterAuth"]["clusterCaCertificate"]
    kubeconfig.add_context(kubeconfig.paths(call)[0], f"gke_{project}_{location}_{name}", entry)


def location_flag(call: Call) -> str:
    return "".join(map(call.parsed.value, LOCATION_FLAGS.split()))


def named_cluster(call: Call) -> tuple[str, str, str]:
    location = location_flag(call) or gcloud_property(call, "compute/zone") or gcloud_property(call, "compute/region")
    if not location:
        raise Failure("One of [--location, --zone, --region] must be supplied.")
    return gcloud_project(call), location, call.parsed.arguments[0]


def get_credentials(call: Call) -> None:
    store_credentials(call, *named_cluster(call))
    name = call.parsed.arguments[0]
    call.complain("Fetching cluster endpoint and auth data.", f"kubeconfig entry generated for {name}.")


def describe_cluster(call: Call) -> None:
    print_resources(call, fetch_cluster(call, *named_cluster(call)))


def list_clusters(call: Call) -> None:
    existing_project(call)
    if location_flag(call) in ("", *call.cloud.project_names.locations):
        cluster = description(call.cloud.project_names, call.service(Scheduler).pool, location_flag(call))
        rows = [[cluster[key] for key in ("name", "location", "currentNodeCount", "status")]]
        print_resources(call, [cluster], lambda: call.table([["NAME", "LOCATION", "NUM_NODES", "STATUS"], *rows]))


HANDLERS = {
    "container clusters get-credentials": Handler(
        get_credentials, LOCATION_FLAGS, ignored="--dns-endpoint --internal-ip"
    ),
    "container clusters describe": Handler(describe_cluster, f"{LOCATION_FLAGS} --format"),
    "container clusters list": Handler(list_clusters, f"{LOCATION_FLAGS} --format"),
}
