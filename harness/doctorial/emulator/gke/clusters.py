"""`gcloud container clusters`, and the credentials that it, xpk and gcluster leave for kubectl."""

from doctorial.emulator.failures import Failure
from doctorial.emulator.gcloud.config import existing_project, gcloud_project, gcloud_property
from doctorial.emulator.gcloud.output import print_resources
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call, Handler

LOCATION_FLAGS = "--location --region --zone"


class Kubeconfigs(list[str]):
    """The values of KUBECONFIG whose files hold the cluster's credentials."""


def kubeconfig(call: Call) -> str:
    return call.environment.get("KUBECONFIG", "")


def store_credentials(call: Call) -> None:
    if kubeconfig(call) not in call.service(Kubeconfigs):
        call.service(Kubeconfigs).append(kubeconfig(call))


def location_flag(call: Call) -> str:
    return "".join(map(call.parsed.value, LOCATION_FLAGS.split()))


def find_cluster(call: Call) -> None:
    location = location_flag(call) or gcloud_property(call, "compute/zone") or gcloud_property(call, "compute/region")
    if not location:
        raise Failure("One of [--location, --zone, --region] must be supplied.")
    call.cloud.project_names.require_cluster(gcloud_project(call), location, call.parsed.arguments[0])


def get_credentials(call: Call) -> None:
    find_cluster(call)
    store_credentials(call)
    name = call.parsed.arguments[0]
    call.complain("Fetching cluster endpoint and auth data.", f"kubeconfig entry generated for {name}.")


def described_cluster(call: Call) -> dict[str, object]:
    known = call.cloud.project_names
    place = dict.fromkeys(["location", "zone"], location_flag(call) or known.locations[0])
    node_count = call.service(Scheduler).pool.slice.hosts + 1
    return {"name": known.clusters[0], **place, "status": "RUNNING", "currentNodeCount": node_count}


def describe_cluster(call: Call) -> None:
    find_cluster(call)
    print_resources(call, described_cluster(call))


def list_clusters(call: Call) -> None:
    existing_project(call)
    if location_flag(call) in ("", *call.cloud.project_names.locations):
        cluster = described_cluster(call)
        rows = [[cluster[key] for key in ("name", "location", "currentNodeCount", "status")]]
        print_resources(call, [cluster], lambda: call.table([["NAME", "LOCATION", "NUM_NODES", "STATUS"], *rows]))


HANDLERS = {
    "container clusters get-credentials": Handler(
        get_credentials, LOCATION_FLAGS, ignored="--dns-endpoint --internal-ip"
    ),
    "container clusters describe": Handler(describe_cluster, f"{LOCATION_FLAGS} --format"),
    "container clusters list": Handler(list_clusters, f"{LOCATION_FLAGS} --format"),
}
