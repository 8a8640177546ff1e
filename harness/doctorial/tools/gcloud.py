"""The part of gcloud 528 that tutorials type. It gains flags weekly, so only settled commands are marked complete."""

import re

from doctorial.tools.grammar import Command, OneOf, choice, flags, integer, named
from doctorial.tools.tool import Remote, Tool

EVERYWHERE = flags(
    """--access-token-file= --account= --billing-project= --configuration= --flags-file= --flatten= --format=
    --help|-h --impersonate-service-account= --[no-]log-http --project= --quiet|-q --trace-token=
    --[no-]user-output-enabled --verbosity= --version|-v""",
    {"--verbosity": choice("debug info warning error critical none")},
)
PLACE = "--location= --region= --zone|-z="
ONE_PLACE = (OneOf(("--location", "--region", "--zone")),)
RECURSIVE = "--recursive|-r|-R"
DURATION = re.compile(r"p?t?((\d+\.?\d*[wdhms]t?)+|\d+)", re.IGNORECASE)
UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}


def duration(value: str) -> str | None:
    return None if DURATION.fullmatch(value) else f"Failed to parse duration: {value!r}. Write it as 30m, 2h or 1d."


def duration_seconds(value: str) -> float:
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+)([wdhms]?)", value.lower()))


def limit(value: str) -> str | None:
    is_valid = value == "unlimited" or (value.isdecimal() and int(value) > 0)
    return None if is_valid else f"Value must be greater than or equal to 1; received: {value}"


CONFIG = {
    "set": Command(flags("--installation"), arguments="PROPERTY VALUE", complete=True),
    "unset": Command(flags("--installation"), arguments="PROPERTY", complete=True),
    "get": Command(arguments="PROPERTY", complete=True),
    "get-value": Command(arguments="PROPERTY", complete=True),
    "list": Command(arguments="[PROPERTY]"),
    **named("configurations"),
}
LOGIN = "--[no-]launch-browser --[no-]browser"
AUTH = {
    "login": Command(flags(f"{LOGIN} --update-adc --brief --force"), arguments="[ACCOUNT]"),
    "list": Command(flags("--filter=")),
    "configure-docker": Command(flags("--include-artifact-registry"), arguments="[REGISTRIES]", complete=True),
    "print-access-token": Command(),
    "application-default": Command(commands={"login": Command(flags(LOGIN)), "print-access-token": Command()}),
}
CLUSTERS = {
    "get-credentials": Command(flags(f"{PLACE} --dns-endpoint --internal-ip"), arguments="NAME", one_of=ONE_PLACE),
    "describe": Command(flags(PLACE), arguments="NAME", one_of=ONE_PLACE, complete=True),
    "list": Command(flags(PLACE), one_of=ONE_PLACE),
}
IMAGES = {
    "delete": Command(flags("--force-delete-tags"), arguments="IMAGE...", complete=True),
    "describe": Command(arguments="IMAGE"),
    "list": Command(flags("--repository=")),
}
REPOSITORIES = {
    "create": Command(flags("--repository-format=! --location= --description="), arguments="REPOSITORY"),
    "describe": Command(flags("--location="), arguments="REPOSITORY", complete=True),
    "delete": Command(flags("--location= --async"), arguments="REPOSITORY", complete=True),
    "list": Command(flags("--location=")),
}
ARTIFACTS = {
    "repositories": Command(commands=REPOSITORIES),
    "docker": Command(commands={"images": Command(commands={"describe": Command(arguments="IMAGE")})}),
}
SECRET_VERSIONS = {
    "add": Command(flags("--data-file=!"), arguments="SECRET"),
    "access": Command(flags("--secret= --out-file="), arguments="VERSION"),
}
SECRETS = {
    "create": Command(flags("--data-file= --replication-policy= --labels="), arguments="SECRET"),
    "describe": Command(arguments="SECRET"),
    "delete": Command(arguments="SECRET"),
    "list": Command(),
    "versions": Command(commands=SECRET_VERSIONS),
}
SERVICE_ACCOUNTS = {
    "create": Command(flags("--display-name= --description="), arguments="NAME", complete=True),
    "describe": Command(arguments="SERVICE_ACCOUNT", complete=True),
    "delete": Command(arguments="SERVICE_ACCOUNT", complete=True),
}
BINDING = Command(flags("--member=! --role=! --condition="), arguments="PROJECT_ID")
INSTANCES = {
    "list": Command(flags("--zones= --filter=")),
    "describe": Command(flags("--zone="), arguments="INSTANCE_NAME"),
    "delete": Command(flags("--zone="), arguments="INSTANCE_NAMES..."),
}
BUCKETS = {
    "create": Command(
        flags("--location|-l= --default-storage-class|-c|-s= --[no-]uniform-bucket-level-access|-b"), arguments="URL..."
    ),
    "delete": Command(arguments="URL..."),
    "describe": Command(arguments="URL"),
    "list": Command(),
}
COPY = Command(flags(f"{RECURSIVE} --no-clobber|-n --content-type="), arguments="[SOURCE...] DESTINATION")
STORAGE = {
    "cp": COPY,
    "mv": COPY,
    "ls": Command(flags(f"{RECURSIVE} --long|-l --buckets|-b"), arguments="[URL...]"),
    "cat": Command(arguments="URL..."),
    "rm": Command(flags(RECURSIVE), arguments="[URL...]"),
    "rsync": Command(
        flags(f"{RECURSIVE} --delete-unmatched-destination-objects --exclude|-x= --checksums-only --dry-run"),
        arguments="SOURCE DESTINATION",
    ),
    "buckets": Command(commands=BUCKETS),
}
READ_LOGS = Command(
    flags(
        """--freshness= --limit= --order= --resource-names= --bucket= --location= --view= --billing-account= --folder=
        --organization=""",
        {"--freshness": duration, "--limit": limit, "--order": choice("desc asc")},
        {"--freshness": "1d", "--order": "desc"},
    ),
    arguments="[LOG_FILTER]",
    complete=True,
)
SSH = "--zone= --worker= --internal-ip --ssh-key-file= --strict-host-key-checking="
TPU_VM = {
    "create": Command(
        flags(
            """--zone= --accelerator-type= --version=! --spot --preemptible --reserved --network= --subnetwork=
            --service-account= --scopes= --labels= --description= --async""",
            defaults={"--accelerator-type": "v2-8"},
        ),
        arguments="TPU",
    ),
    "describe": Command(flags("--zone="), arguments="TPU", complete=True),
    "list": Command(flags("--zone= --filter=")),
    "delete": Command(flags("--zone= --async"), arguments="TPU", complete=True),
    "ssh": Command(flags(f"{SSH} --command=", defaults={"--worker": "0"}), arguments="TPU [SSH_ARGS...]"),
    "scp": Command(flags(f"{SSH} --recurse --compress", defaults={"--worker": "0"}), arguments="SOURCE... DESTINATION"),
}
ALPHA_TPU_VM = {
    **{name: Command(command.flags, arguments=command.arguments) for name, command in TPU_VM.items()},
    "simulate-maintenance-event": Command(flags("--zone= --workers= --async"), arguments="TPU"),
}
QUEUED_RESOURCES = {
    "create": Command(
        flags(
            """--zone= --accelerator-type= --runtime-version= --node-id= --node-count= --node-prefix= --labels= --spot
            --valid-after-duration= --valid-until-duration= --async""",
            {"--node-count": integer},
        ),
        arguments="QUEUED_RESOURCE",
    ),
    "describe": Command(flags("--zone="), arguments="QUEUED_RESOURCE"),
    "list": Command(flags("--zone=")),
    "delete": Command(flags("--zone= --force --async"), arguments="QUEUED_RESOURCE"),
}


def override_name(api: str) -> str:
    """The variable that gives gcloud another address for an API, such as "tpu"."""
    return f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{api.upper()}"


def tpus(commands: dict[str, Command]) -> dict[str, Command]:
    groups = {"tpu-vm": Command(commands=commands), "queued-resources": Command(commands=QUEUED_RESOURCES)}
    return {"tpus": Command(commands=groups)}


TOP = {
    "alpha": Command(commands={"compute": Command(commands=tpus(ALPHA_TPU_VM))}),
    "iam": Command(commands={"service-accounts": Command(commands=SERVICE_ACCOUNTS)}),
    "projects": Command(commands={"add-iam-policy-binding": BINDING}),
    "secrets": Command(commands=SECRETS),
    "services": Command(commands={"enable": Command(arguments="SERVICE...")}),
    "config": Command(commands=CONFIG),
    "auth": Command(commands=AUTH),
    "container": Command(commands={"clusters": Command(commands=CLUSTERS), "images": Command(commands=IMAGES)}),
    "artifacts": Command(commands=ARTIFACTS),
    "compute": Command(commands={"instances": Command(commands=INSTANCES), **tpus(TPU_VM)}),
    "logging": Command(commands={"read": READ_LOGS}),
    "storage": Command(commands=STORAGE),
    "version": Command(complete=True),
}

TOOL = Tool(
    "gcloud",
    "gcloud",
    Command(commands=TOP),
    usage_status=2,
    everywhere=EVERYWHERE,
    reports={"logging read": "logs"},
    machines=r"(alpha |beta )?(compute (tpus \S+|instances)|container (clusters|node-pools)) create\S*",
    remote=Remote(script_flag="--command", opens_shell=r"^(\S+ ){0,4}ssh( |$)"),
)
