"""kubectl 1.33. Its list of commands is never complete, since any program named kubectl-NAME adds one."""

import re

from doctorial.tools.grammar import Check, Command, flags, go_duration, integer
from doctorial.tools.parser import Parsed
from doctorial.tools.tool import INTERACTIVE, Delete, Tool

CHECKS: dict[str, Check] = {
    **dict.fromkeys(["--timeout", "--since", "--pod-running-timeout"], go_duration),
    **dict.fromkeys(["--tail", "--grace-period", "--max-log-requests", "--limit-bytes", "--chunk-size"], integer),
}
DEFAULTS = {"--cascade": "background", "--dry-run": "none", "--wait": "true", "--max-log-requests": "5"}

EVERYWHERE = flags(
    """--as= --as-group= --as-uid= --cache-dir= --certificate-authority= --client-certificate= --client-key= --cluster=
    --context= --disable-compression --insecure-skip-tls-verify --kubeconfig= --log-flush-frequency=
    --match-server-version --namespace|-n= --password= --profile= --profile-output= --request-timeout= --server|-s=
    --tls-server-name= --token= --user= --username= --v|-v= --vmodule= --warnings-as-errors --help|-h"""
)
JOBSET_KIND = re.compile(r"(js|jobsets?)(\..*)?", re.IGNORECASE)
SELECT = "--all-namespaces|-A --filename|-f= --recursive|-R --selector|-l="
PRINT = "--output|-o= --allow-missing-template-keys --show-managed-fields --template="


def command(words: str, arguments: str = "[RESOURCE...]") -> Command:
    return Command(flags(words, CHECKS, DEFAULTS), arguments=arguments, complete=True)


# `create` and `replace` take their files as `apply` does. Not complete, since each has more flags or commands.
APPLY = Command(
    flags(
        f"""{PRINT} --filename|-f= --recursive|-R --selector|-l= --all --cascade --dry-run --field-manager= --force
        --force-conflicts --grace-period= --kustomize|-k= --openapi-patch --overwrite --prune --prune-allowlist=
        --record --server-side --subresource= --timeout= --validate --wait""",
        CHECKS,
        DEFAULTS | {"--validate": "strict"},
    ),
    arguments="[COMMAND...]",
)
TOP = {
    "get": command(
        f"""{SELECT} {PRINT} --chunk-size= --field-selector= --ignore-not-found --kustomize|-k= --label-columns|-L=
        --no-headers --output-watch-events --raw= --server-print --show-kind --show-labels --sort-by= --subresource=
        --watch|-w --watch-only"""
    ),
    "describe": command(f"{SELECT} --chunk-size= --kustomize|-k= --show-events"),
    "logs": command(
        """--all-containers --all-pods --container|-c= --follow|-f --ignore-errors --insecure-skip-tls-verify-backend
        --limit-bytes= --max-log-requests= --pod-running-timeout= --prefix --previous|-p --selector|-l= --since=
        --since-time= --tail= --timestamps""",
        arguments="[POD] [CONTAINER]",
    ),
    "wait": command(f"{SELECT} {PRINT} --all --field-selector= --for=! --local --timeout="),
    **dict.fromkeys(["apply", "replace"], APPLY),
    "create": Command((*APPLY.flags, *flags("--image=")), arguments="[COMMAND...]"),
    "run": Command(
        flags("--image= --restart= --command --env= --labels|-l= --overrides= --dry-run", CHECKS, DEFAULTS),
        arguments="NAME [COMMAND...]",
    ),
    "patch": Command(flags("--type= --patch|-p="), arguments="[RESOURCE...]"),
    "delete": command(
        f"""{SELECT} --all --cascade --dry-run --field-selector= --force --grace-period= --ignore-not-found
        --interactive|-i --kustomize|-k= --now --output|-o= --raw= --timeout= --wait"""
    ),
    "config": Command(
        commands={
            "current-context": Command(complete=True),
            "set-context": Command(flags("--current"), arguments="[NAME]"),
        }
    ),
    "auth": Command(
        commands={
            "can-i": command("--all-namespaces|-A --list --no-headers --quiet|-q --subresource=", "[VERB] [TYPE]")
        }
    ),
    "version": command("--client --output|-o=", arguments=""),
}


def delete(parsed: Parsed) -> Delete | None:
    """The JobSets among `TYPE[,TYPE] [NAME...]` or `TYPE/NAME...`."""
    words = parsed.arguments
    if words and "/" not in words[0]:
        kinds, names = words[0].split(","), words[1:]
    else:
        pairs = [word.partition("/") for word in words]
        kinds, names = [pair[0] for pair in pairs], [pair[2] for pair in pairs if JOBSET_KIND.fullmatch(pair[0])]
    selects = names or parsed.value("--selector") or parsed.value("--field-selector") or parsed.on("--all")
    return Delete(names) if selects and any(map(JOBSET_KIND.fullmatch, kinds)) else None


TOOL = Tool(
    "kubectl",
    "cobra",
    Command(commands=TOP),
    usage_status=1,
    everywhere=EVERYWHERE,
    deletes={"delete": delete},
    reports={"get": "state", "describe": "state", "wait": "state", "logs": "logs"},
    dry_run="--dry-run",
    machines=r"delete (node|namespace)s?\b",
    remote=INTERACTIVE,
)
