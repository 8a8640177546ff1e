"""IAM: service accounts, roles and enabled APIs. They are remembered or accepted, and never enforced."""

import re

from doctorial.emulator.failures import Failure
from doctorial.emulator.gcloud.config import confirm, existing_project
from doctorial.emulator.gcloud.output import print_resources
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.errors import suggest


class ServiceAccounts(list[str]):
    """Their email addresses."""


def create_account(call: Call) -> None:
    project = existing_project(call)
    if not re.fullmatch(r"[a-z][a-z0-9-]{4,28}[a-z0-9]", name := call.parsed.arguments[0]):
        raise Failure("argument NAME: use 6 to 30 lower-case letters, digits and dashes.", status=2)
    if (email := f"{name}@{project}.iam.gserviceaccount.com") in call.service(ServiceAccounts):
        raise Failure(f"Service account {name} already exists within project projects/{project}.")
    call.service(ServiceAccounts).append(email)
    call.complain(f"Created service account [{name}].")


def account(call: Call, email: str) -> str:
    if email not in (known := call.service(ServiceAccounts)):
        raise Failure(f"NOT_FOUND: Service account {email} does not exist.", suggest(email, known))
    return email


def describe_account(call: Call) -> None:
    print_resources(call, {"email": account(call, call.parsed.arguments[0])})


def delete_account(call: Call) -> None:
    email = account(call, call.parsed.arguments[0])
    confirm(call)
    call.service(ServiceAccounts).remove(email)
    call.complain(f"deleted service account [{email}]")


def bind_role(call: Call) -> None:
    call.cloud.project_names.require_project(project := call.parsed.arguments[0])
    kind, _, member = call.parsed.value("--member").partition(":")
    if kind not in ("user", "group", "serviceAccount", "domain") or not member:
        raise Failure("INVALID_ARGUMENT: The member is of an unknown type.", "Write it as serviceAccount:EMAIL.")
    if member.endswith(f"@{project}.iam.gserviceaccount.com"):
        account(call, member)
    if not re.fullmatch(r"((projects|organizations)/[^/]+/)?roles/[\w.]+", role := call.parsed.value("--role")):
        raise Failure(f"INVALID_ARGUMENT: The role name must be in the form roles/ROLE, not {role}.")
    call.ledger.note("not checked", f"the role {role}", "accepted, with no effect")
    call.complain(f"Updated IAM policy for project [{project}].")


def enable_services(call: Call) -> None:
    existing_project(call)
    for service in call.parsed.arguments:
        if not re.fullmatch(r"[a-z][a-z0-9-]*(\.googleapis\.com)?", service):
            raise Failure(f"Service {service} was not found or permission was denied.")
        call.ledger.note("not checked", f"enabling {service}", "accepted, with no effect")


HANDLERS = {
    "iam service-accounts create": Handler(create_account, ignored="--display-name --description"),
    "iam service-accounts describe": Handler(describe_account, "--format"),
    "iam service-accounts delete": Handler(delete_account),
    "projects add-iam-policy-binding": Handler(bind_role, "--member --role", ignored="--condition --format"),
    "services enable": Handler(enable_services),
}
