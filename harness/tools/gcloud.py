"""The part of gcloud 528 that tutorials type. It gains flags weekly, so only settled commands are marked complete."""

from __future__ import annotations

import re

from harness.tools.grammar import Command, OneOf, Tool, choice, flags, named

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
    "application-default": Command(commands={"login": Command(flags(LOGIN))}),
}
CLUSTERS = {
    "get-credentials": Command(flags(f"{PLACE} --dns-endpoint --internal-ip"), arguments="NAME", one_of=ONE_PLACE),
    "describe": Command(flags(PLACE), arguments="NAME", one_of=ONE_PLACE, complete=True),
    "list": Command(flags(PLACE), one_of=ONE_PLACE),
}
IMAGES = {"describe": Command(arguments="IMAGE"), "list": Command(flags("--repository="))}
REPOSITORIES = {
    "create": Command(flags("--repository-format=! --location= --description="), arguments="REPOSITORY"),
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
            --service-account= --scopes= --labels= --description=""",
            defaults={"--accelerator-type": "v2-8"},
        ),
        arguments="TPU",
    ),
    "describe": Command(flags("--zone="), arguments="TPU", complete=True),
    "list": Command(flags("--zone=")),
    "delete": Command(flags("--zone= --async"), arguments="TPU", complete=True),
    "ssh": Command(flags(f"{SSH} --command=", defaults={"--worker": "0"}), arguments="TPU [SSH_ARGS...]"),
    "scp": Command(flags(f"{SSH} --recurse --compress", defaults={"--worker": "0"}), arguments="SOURCE... DESTINATION"),
}
TOP = {
    "config": Command(commands=CONFIG),
    "auth": Command(commands=AUTH),
    "container": Command(commands={"clusters": Command(commands=CLUSTERS), "images": Command(commands=IMAGES)}),
    "artifacts": Command(commands={"repositories": Command(commands=REPOSITORIES)}),
    "compute": Command(commands={"tpus": Command(commands={"tpu-vm": Command(commands=TPU_VM)})}),
    "logging": Command(commands={"read": READ_LOGS}),
    "storage": Command(commands=STORAGE),
    "version": Command(complete=True),
}

GCLOUD = Tool("gcloud", "gcloud", Command(commands=TOP), usage_status=2, everywhere=EVERYWHERE)
