"""kubectl 1.33. Its list of commands is never complete, since any program named kubectl-NAME adds one."""

from __future__ import annotations

from doctorial.tools.grammar import Check, Command, Tool, flags, go_duration, integer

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
SELECT = "--all-namespaces|-A --filename|-f= --recursive|-R --selector|-l="
PRINT = "--output|-o= --allow-missing-template-keys --show-managed-fields --template="


def command(words: str, arguments: str = "[RESOURCE...]") -> Command:
    return Command(flags(words, CHECKS, DEFAULTS), arguments=arguments, complete=True)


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
    "apply": Command(  # not complete, since it has commands of its own too
        flags(
            f"""{PRINT} --filename|-f= --recursive|-R --selector|-l= --all --cascade --dry-run --field-manager= --force
            --force-conflicts --grace-period= --kustomize|-k= --openapi-patch --overwrite --prune --prune-allowlist=
            --record --server-side --subresource= --timeout= --validate --wait""",
            CHECKS,
            DEFAULTS | {"--validate": "strict"},
        ),
        arguments="[COMMAND...]",
    ),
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

KUBECTL = Tool("kubectl", "cobra", Command(commands=TOP), usage_status=1, everywhere=EVERYWHERE)
