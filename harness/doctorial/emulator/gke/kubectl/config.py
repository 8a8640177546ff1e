"""`kubectl config`, and what kubectl says of the cluster as a whole."""

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import kubeconfig
from doctorial.emulator.gke.api.client import current_cluster
from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.kubectl.lookup import find_kind
from doctorial.emulator.gke.kubectl.printing import output_form, print_object, print_table, to_json
from doctorial.emulator.gke.pools import VERSION
from doctorial.emulator.gke.unmodelled import OTHER_KINDS
from doctorial.emulator.stand_ins.call import Call
from doctorial.manifest_yaml import to_yaml

CLIENT_VERSION = "v1.34.0"
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")
NO_CREDENTIALS = "Run: gcloud container clusters get-credentials CLUSTER --location ZONE"


def current_context(call: Call) -> None:
    if not (current := kubeconfig.settings(call).current):
        raise Failure("error: current-context is not set", NO_CREDENTIALS)
    call.say(current)


def use_context(call: Call) -> None:
    name, contexts = call.parsed.arguments[0], kubeconfig.settings(call).contexts
    if name not in contexts:
        hint = f"There is: {', '.join(contexts)}" if contexts else NO_CREDENTIALS
        raise Failure(f'error: no context exists with the name: "{name}"', hint)
    kubeconfig.edit(kubeconfig.file_with(call), {}, current=name)
    call.say(f'Switched to context "{name}".')


def set_context(call: Call) -> None:
    found, parsed = kubeconfig.settings(call), call.parsed
    if parsed.on("--current") and parsed.arguments:
        raise Failure("error: you cannot specify both a context name and --current")
    if parsed.on("--current") and not found.current:
        raise Failure("error: no current context is set", NO_CREDENTIALS)
    if not (name := found.current if parsed.on("--current") else "".join(parsed.arguments)):
        raise Failure("error: you must specify a non-empty context name or --current")
    given = {key: parsed.value(f"--{key}") for key in ("cluster", "user", "namespace") if f"--{key}" in parsed.given}
    entry = {"cluster": "", "user": ""} | found.contexts.get(name, {}) | given
    kubeconfig.edit(kubeconfig.file_with(call, name), {"context": {name: entry}})
    call.say(f'Context "{name}" {"modified" if name in found.contexts else "created"}.')


def get_contexts(call: Call) -> None:
    found, names = kubeconfig.settings(call), call.parsed.arguments
    if missing := [name for name in names if name not in found.contexts]:
        raise Failure(f"error: context {missing[0]} not found")
    if (form := call.parsed.value("--output")) not in ("", "name"):
        raise Failure(f"error: --output {form} is not available in kubectl config get-contexts")
    rows = [
        [
            "*" * (name == found.current),
            name,
            *(found.contexts[name].get(key, "") for key in ("cluster", "user", "namespace")),
        ]
        for name in sorted(names or found.contexts)
    ]
    if form:
        print_table(call, [], [row[1:2] for row in rows], has_headers=False)
    else:
        print_table(call, ["CURRENT", "NAME", "CLUSTER", "AUTHINFO", "NAMESPACE"], rows)


def view(call: Call) -> None:
    current, clusters, contexts, users = kubeconfig.settings(call)
    if call.parsed.on("--minify"):
        if (current := call.parsed.value("--context") or current) not in contexts:
            raise Failure("error: current-context must exist in order to minify", NO_CREDENTIALS)
        contexts = {current: contexts[current]}
        clusters = {name: entry for name, entry in clusters.items() if name == contexts[current].get("cluster")}
        users = {name: entry for name, entry in users.items() if name == contexts[current].get("user")}
    whole: Json = {"apiVersion": "v1", "kind": "Config", "current-context": current}
    for section, named in zip(kubeconfig.SECTIONS, (clusters, contexts, users), strict=True):
        shown = {name: entry if call.parsed.on("--raw") else _without_secrets(entry) for name, entry in named.items()}
        whole[f"{section}s"] = [{"name": name, section: shown[name]} for name in sorted(shown)] or None
    if (form := output_form(call)[0]) == "name":
        raise NotModelled("`kubectl config view --output=name`")
    print_object(call, whole) if form else call.say(to_yaml(whole))


def _without_secrets(entry: Json) -> Json:
    hidden = {key: "DATA+OMITTED" for key in entry if key.endswith("-data")}
    return entry | hidden | {key: "REDACTED" for key in ("token", "password") if key in entry}


def cluster_info(call: Call) -> None:
    if call.parsed.arguments:
        raise NotModelled(f"`kubectl cluster-info {call.parsed.arguments[0]}`")
    current_cluster(call)
    call.say(f"Kubernetes control plane is running at {kubeconfig.chosen_context(call).server}")
    call.say("\nTo further debug and diagnose cluster problems, use 'kubectl cluster-info dump'.")


def api_resources(call: Call) -> None:
    cluster, parsed = current_cluster(call), call.parsed
    if (form := parsed.value("--output")) not in ("", "name"):
        raise NotModelled(f"`kubectl api-resources --output={form}`")
    kinds = [
        kind
        for kind in sorted([*cluster.kinds, *OTHER_KINDS], key=lambda kind: (kind.group, kind.resource))
        if kind.addon is None or kind.addon in cluster.spec.addons
        if "--api-group" not in parsed.given or kind.group == parsed.value("--api-group")
        if "--namespaced" not in parsed.given or kind.is_namespaced == parsed.on("--namespaced")
    ]
    call.ledger.note("replaced", "kubectl api-resources", "a real cluster has more")
    rows = [[k.resource, ",".join(k.short_names), k.version, str(k.is_namespaced).lower(), k.title] for k in kinds]
    if form:
        print_table(call, [], [[kind.plural] for kind in kinds], has_headers=False)
    else:
        print_table(call, ["NAME", "SHORTNAMES", "APIVERSION", "NAMESPACED", "KIND"], rows)


def can_i(call: Call) -> None:
    cluster = current_cluster(call)
    if len(call.parsed.arguments) != 2:
        raise Failure("error: you must specify two arguments: verb resource or verb resource/resourceName.")
    verb, resource = call.parsed.arguments
    find_kind(cluster, resource.partition("/")[0])
    if verb not in VERBS:
        raise NotModelled(f"`kubectl auth can-i {verb}`")
    call.say("yes")  # the reader may do anything


def version(call: Call) -> None:
    versions, form = {"client": CLIENT_VERSION}, call.parsed.value("--output")
    if form not in ("", "json", "yaml"):
        raise Failure("error: --output must be 'yaml' or 'json'")
    try:
        if not call.parsed.on("--client"):
            current_cluster(call)
            versions["server"] = VERSION
    finally:
        whole = {f"{side}Version": {"gitVersion": number} for side, number in versions.items()}
        plain = "\n".join(f"{side.title()} Version: {number}" for side, number in versions.items())
        call.say(to_json(whole, indent=2) if form == "json" else to_yaml(whole) if form else plain)
