"""The part of gcloud 528 that tutorials type. It gains flags weekly, so only settled commands are marked complete."""

from __future__ import annotations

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
TOP = {
    "config": Command(commands=CONFIG),
    "auth": Command(commands=AUTH),
    "container": Command(commands={"clusters": Command(commands=CLUSTERS), "images": Command(commands=IMAGES)}),
    "artifacts": Command(commands={"repositories": Command(commands=REPOSITORIES)}),
    "storage": Command(commands=STORAGE),
    "version": Command(complete=True),
}

GCLOUD = Tool("gcloud", "gcloud", Command(commands=TOP), usage_status=2, everywhere=EVERYWHERE)
