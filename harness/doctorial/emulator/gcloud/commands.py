"""gcloud: configuration, sign-in, clusters and registries."""

from __future__ import annotations

import re

from doctorial.emulator import names
from doctorial.emulator.cloud import require_cluster, require_project
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import (
    confirm,
    gcloud_project,
    gcloud_property,
    print_resources,
    store_credentials,
)
from doctorial.emulator.iam import commands as gcloud_iam
from doctorial.emulator.images import artifacts as gcloud_artifacts
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, repository_of
from doctorial.emulator.logging import commands as gcloud_logging
from doctorial.emulator.ray import instances as gcloud_instances
from doctorial.emulator.secret_manager import commands as gcloud_secrets
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.emulator.storage import commands as gcloud_storage
from doctorial.emulator.tpu_vms import commands as gcloud_tpus
from doctorial.errors import nearest

PROPERTIES = """core/account core/project core/disable_prompts core/disable_usage_reporting compute/zone compute/region
    container/cluster artifacts/location billing/quota_project"""
PROJECT_ID = re.compile(r"([\w.-]+:)?[a-z][a-z0-9-]*")
CONTAINER_REGISTRIES = "gcr.io,us.gcr.io,eu.gcr.io,asia.gcr.io,staging-k8s.gcr.io,marketplace.gcr.io"
VERSION = "528.0.0"
PLACE = "--location --region --zone"


def version(call: Call) -> None:
    print_resources(call, {"Google Cloud SDK": VERSION}, lambda: call.say(f"Google Cloud SDK {VERSION}"))


def print_access_token(call: Call) -> None:
    call.cloud.ledger.note("replaced", call.name, "a token that nothing real accepts")
    call.say("ya29.emulated")


def property_name(call: Call) -> str:
    name = call.parsed.arguments[0]
    name = name if "/" in name else f"core/{name}"
    if name in PROPERTIES.split():
        return name
    section, _, short = name.partition("/")
    by_short = {known.partition("/")[2]: known for known in PROPERTIES.split()}
    if section in ("core", "compute") and (match := nearest(short, by_short, 0.8)):
        raise Failure(f"Section [{section}] has no property [{short}].", f"Did you mean {by_short[match]}?")
    raise NotModelled(f"the gcloud property {name}")


def config_set(call: Call) -> None:
    name, value = property_name(call), call.parsed.arguments[1]
    if name == "core/project" and not PROJECT_ID.fullmatch(value):
        raise Failure(f"The project property must be set to a valid project ID, not [{value}]")
    if name == "core/project" and value not in call.cloud.site.projects:
        call.complain(f"WARNING: You do not appear to have access to project [{value}] or it does not exist.")
    call.cloud.settings.gcloud[name] = value
    call.complain(f"Updated property [{name}].")


def config_unset(call: Call) -> None:
    call.cloud.settings.gcloud.pop(name := property_name(call), None)
    call.complain(f"Unset property [{name}].")


def config_get(call: Call) -> None:
    if value := gcloud_property(call, property_name(call)):
        call.say(value)
    else:
        call.complain("(unset)")


def config_list(call: Call) -> None:
    sections: dict[str, dict[str, str]] = {}
    for name in [property_name(call)] if call.parsed.arguments else sorted(PROPERTIES.split()):
        section, _, short = name.partition("/")
        sections.setdefault(section, {})[short] = gcloud_property(call, name)

    def as_ini() -> None:
        for section, values in sections.items():
            if lines := [f"{name} = {value}" for name, value in values.items() if value]:
                call.say("\n".join([f"[{section}]", *lines]))

    print_resources(call, sections, as_ini)


def login(call: Call) -> None:
    call.cloud.ledger.note("replaced", call.name, "the reader is signed in from the start")
    call.complain(f"You are now logged in as [{names.ACCOUNT}].")


def auth_list(call: Call) -> None:
    if call.parsed.value("--filter").replace("=", ":").upper() not in ("", "STATUS:ACTIVE"):
        raise NotModelled("this filter of `gcloud auth list`")
    rows = [["ACTIVE", "ACCOUNT"], ["*", names.ACCOUNT]]
    print_resources(call, [{"account": names.ACCOUNT, "status": "ACTIVE"}], lambda: call.table(rows))


def configure_docker(call: Call) -> None:
    logins = call.cloud.settings.docker_logins
    wanted = (call.parsed.arguments or [CONTAINER_REGISTRIES])[0].split(",")
    supported = [name for name in wanted if GOOGLE_REGISTRY.fullmatch(name) or name in CONTAINER_REGISTRIES.split(",")]
    for name in sorted(set(wanted) - set(supported)):
        call.complain(f"WARNING: {name} is not a supported registry")
    if not (new := [name for name in supported if name not in logins]):
        call.complain("gcloud credential helpers already registered correctly.")
        return
    call.complain(f"Adding credentials for: {', '.join(new)}")
    confirm(call)
    logins += new
    call.complain("Docker configuration file updated.")


def location_flag(call: Call) -> str:
    return "".join(map(call.parsed.value, PLACE.split()))


def find_cluster(call: Call) -> None:
    location = location_flag(call) or gcloud_property(call, "compute/zone") or gcloud_property(call, "compute/region")
    if not location:
        raise Failure("One of [--location, --zone, --region] must be supplied.")
    require_cluster(gcloud_project(call), location, call.parsed.arguments[0], call.cloud.site)


def get_credentials(call: Call) -> None:
    find_cluster(call)
    store_credentials(call)
    name = call.parsed.arguments[0]
    call.complain("Fetching cluster endpoint and auth data.", f"kubeconfig entry generated for {name}.")


def described_cluster(call: Call) -> dict[str, object]:
    site = call.cloud.site
    place = dict.fromkeys(["location", "zone"], location_flag(call) or site.locations[0])
    node_count = call.cloud.scheduler.pool.slice.hosts + 1
    return {"name": site.clusters[0], **place, "status": "RUNNING", "currentNodeCount": node_count}


def describe_cluster(call: Call) -> None:
    find_cluster(call)
    print_resources(call, described_cluster(call))


def list_clusters(call: Call) -> None:
    require_project(gcloud_project(call), call.cloud.site)
    if location_flag(call) in ("", *call.cloud.site.locations):
        cluster = described_cluster(call)
        rows = [[cluster[key] for key in ("name", "location", "currentNodeCount", "status")]]
        print_resources(call, [cluster], lambda: call.table([["NAME", "LOCATION", "NUM_NODES", "STATUS"], *rows]))


def list_images(call: Call) -> None:
    prefix = call.parsed.value("--repository") or f"gcr.io/{gcloud_project(call)}"
    require_project([*prefix.split("/"), ""][1], call.cloud.site)
    found = sorted({repository_of(name) for name in call.cloud.images.pushed if name.startswith(f"{prefix}/")})
    print_resources(call, [{"name": name} for name in found], lambda: call.say("\n".join(["NAME", *found])))


LOGIN = Handler(login, "--launch-browser --browser --update-adc --brief --force")
HANDLERS = {
    "": Handler(version, "--version --format"),
    "version": Handler(version, "--format"),
    "auth print-access-token": Handler(print_access_token),
    "config set": Handler(config_set),
    "config unset": Handler(config_unset),
    "config get": Handler(config_get),
    "config get-value": Handler(config_get),
    "config list": Handler(config_list, "--format"),
    "auth login": LOGIN,
    "auth application-default login": LOGIN,
    "auth application-default print-access-token": Handler(print_access_token),
    "auth list": Handler(auth_list, "--filter --format"),
    "auth configure-docker": Handler(configure_docker),
    "container clusters get-credentials": Handler(get_credentials, PLACE, ignored="--dns-endpoint --internal-ip"),
    "container clusters describe": Handler(describe_cluster, f"{PLACE} --format"),
    "container clusters list": Handler(list_clusters, f"{PLACE} --format"),
    "container images list": Handler(list_images, "--repository --format"),
    **gcloud_artifacts.HANDLERS,
    **gcloud_iam.HANDLERS,
    **gcloud_instances.HANDLERS,
    **gcloud_secrets.HANDLERS,
    **gcloud_logging.HANDLERS,
    **gcloud_storage.HANDLERS,
    **gcloud_tpus.HANDLERS,
}
STAND_IN = StandIn(HANDLERS, "ERROR: ({command}) ", "--project --quiet", ignored="--verbosity --user-output-enabled")
