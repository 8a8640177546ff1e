"""What all of `xpk workload` shares: its voice, its prompts, and finding the cluster."""

from doctorial.emulator.failures import Failure
from doctorial.emulator.gcloud.config import gcloud_property
from doctorial.emulator.gke.clusters import store_credentials
from doctorial.emulator.stand_ins.call import Call


def say(call: Call, text: str) -> None:
    call.say(f"[XPK] {text}")


def connect(call: Call) -> None:
    """Like the real one, this leaves kubectl with the cluster's credentials."""
    found = {}
    for flag, name, setting in (("project", "core/project", "project"), ("zone", "compute/zone", "compute/zone")):
        found[flag] = call.parsed.value(f"--{flag}") or gcloud_property(call, name)
        if not found[flag]:
            raise Failure(f"No {flag} is given or set.", f"Pass --{flag}, or run: gcloud config set {setting} VALUE")
    say(call, f"Working on {found['project']} and {found['zone']}")
    store_credentials(call, found["project"], found["zone"], call.parsed.value("--cluster"))
    if (namespace := call.parsed.value("--namespace")) not in ("", "default"):
        raise Failure(f'namespaces "{namespace}" not found')


def consent(call: Call, question: str) -> bool:
    if call.parsed.on("--quiet") or call.parsed.on("--force"):
        return True
    while (answer := call.ask(f"[XPK] {question} (y/N): ", stream=b"1")) is not None:
        if answer.lower() in ("y", "yes", "n", "no", ""):
            return answer.lower().startswith("y")
        say(call, "Invalid input. Please enter: yes/no/y/n.")
    raise Failure("EOFError: nobody answered the question.", "Pass --quiet to answer yes.")


def finish(call: Call) -> None:
    say(call, "Exiting XPK cleanly")
