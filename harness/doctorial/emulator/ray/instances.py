"""`gcloud compute instances`, for those that Ray's launcher has made."""

from doctorial.emulator.failures import Failure
from doctorial.emulator.gcloud.config import confirm, existing_project, gcloud_property
from doctorial.emulator.gcloud.output import filtered, print_listing, print_resources
from doctorial.emulator.ray.catalog import require_zone
from doctorial.emulator.ray.fleet import COMPUTE, Fleet, Node
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.remote import google_api, is_redirected
from doctorial.errors import suggest
from doctorial.tools.gcloud import override_name


def find(call: Call, name: str) -> Node:
    project = existing_project(call)
    if not (zone := call.parsed.value("--zone") or gcloud_property(call, "compute/zone")):
        raise Failure(f"Underspecified resource [{name}]. Specify the [--zone] flag.")
    if not (node := call.service(Fleet).find("instance", zone, name)):
        fix = suggest(name, [node.name for node in call.service(Fleet).nodes("instance", zone)])
        raise Failure(f"The resource 'projects/{project}/zones/{zone}/instances/{name}' was not found", fix)
    return node


def list_instances(call: Call) -> None:
    existing_project(call)
    zones = [zone for zone in call.parsed.value("--zones").split(",") if zone]
    for zone in zones:
        require_zone(zone)
    nodes = [node for zone in zones or [""] for node in call.service(Fleet).nodes("instance", zone)]
    found = filtered(call, [node.resource for node in nodes], "name zone status machineType")
    rows = [["NAME", "ZONE", "MACHINE_TYPE", "INTERNAL_IP", "STATUS"]]
    for each in found:
        short = [each[key].rpartition("/")[2] for key in ("name", "zone", "machineType")]
        rows.append([*short, each["networkInterfaces"][0]["networkIP"], each["status"]])
    print_listing(call, found, rows)


def describe(call: Call) -> None:
    print_resources(call, find(call, call.parsed.arguments[0]).resource)


def delete(call: Call) -> None:
    call.complain(f"The following instances will be deleted: {', '.join(call.parsed.arguments)}")
    confirm(call)
    for node in [find(call, name) for name in call.parsed.arguments]:
        if is_redirected(call, "compute"):
            has_version = call.environment[override_name("compute")].endswith("/v1/")
            path = node.resource["selfLink"].replace(f"{COMPUTE}/", "" if has_version else "compute/v1/")
            google_api(call, "compute", "DELETE", path)
        else:
            call.service(Fleet).delete(node)
        call.complain(f"Deleted [{node.resource['selfLink']}].")


HANDLERS = {
    "compute instances list": Handler(list_instances, "--zones --filter --format"),
    "compute instances describe": Handler(describe, "--zone --format"),
    "compute instances delete": Handler(delete, "--zone"),
}
