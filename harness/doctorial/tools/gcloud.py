"""The part of gcloud 528 that tutorials type. It gains flags weekly, so only settled commands are marked complete."""

from doctorial.tools.gcloud_compute import ALPHA_COMPUTE, BETA_COMPUTE, COMPUTE
from doctorial.tools.gcloud_container import GKE
from doctorial.tools.gcloud_values import duration, limit
from doctorial.tools.grammar import Command, choice, flags, integer, named
from doctorial.tools.tool import Remote, Tool

EVERYWHERE = flags(
    """--access-token-file= --account= --billing-project= --configuration= --flags-file= --flatten= --format=
    --help|-h --impersonate-service-account= --[no-]log-http --project= --quiet|-q --trace-token=
    --[no-]user-output-enabled --verbosity= --version|-v""",
    {"--verbosity": choice("debug info warning error critical none")},
)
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
    "application-default": Command(commands={"login": Command(flags(LOGIN)), "print-access-token": Command()}),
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
    "packages": Command(commands={"delete": Command(flags("--repository= --location= --async"), arguments="PACKAGE")}),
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
BINDING = Command(flags("--member=! --role=! --condition="), arguments="RESOURCE")
BINDINGS = dict.fromkeys(["add-iam-policy-binding", "remove-iam-policy-binding"], BINDING)
SERVICE_ACCOUNTS = {
    "create": Command(flags("--display-name= --description="), arguments="NAME", complete=True),
    "describe": Command(arguments="SERVICE_ACCOUNT", complete=True),
    "delete": Command(arguments="SERVICE_ACCOUNT", complete=True),
    **BINDINGS,
}
PROJECTS = {
    "describe": Command(arguments="PROJECT_ID"),
    "get-iam-policy": Command(flags("--filter="), arguments="PROJECT_ID"),
    **BINDINGS,
}
CONNECT = Command(
    flags("--network=! --ranges=! --service=", defaults={"--service": "servicenetworking.googleapis.com"})
)
SERVICES = {"enable": Command(arguments="SERVICE..."), "vpc-peerings": Command(commands={"connect": CONNECT})}
LUSTRE = {
    "create": Command(
        flags(
            """--location= --network=! --filesystem=! --capacity-gib=! --per-unit-storage-throughput= --description=
            --labels= --gke-support-enabled""",
            dict.fromkeys(["--capacity-gib", "--per-unit-storage-throughput"], integer),
        ),
        arguments="INSTANCE",
    ),
    **dict.fromkeys(["describe", "delete"], Command(flags("--location="), arguments="INSTANCE")),
    "list": Command(flags("--location=!")),
}
COMPONENTS = {"install": Command(arguments="COMPONENT_ID..."), "update": Command()}
BUCKETS = {
    "create": Command(
        flags(
            """--location|-l= --default-storage-class|-c|-s= --[no-]uniform-bucket-level-access|-b
            --enable-hierarchical-namespace"""
        ),
        arguments="URL...",
    ),
    **BINDINGS,
    "delete": Command(arguments="URL..."),
    "describe": Command(arguments="URL"),
    "list": Command(),
}
COPY = "--no-clobber|-n --content-type="
STORAGE = {
    "cp": Command(flags(f"{RECURSIVE} {COPY}"), arguments="[SOURCE...] DESTINATION"),
    "mv": Command(flags(COPY), arguments="[SOURCE...] DESTINATION"),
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


def override_name(api: str) -> str:
    """The variable that gives gcloud another address for an API, such as "tpu"."""
    return f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{api.upper()}"


TOP = {
    "alpha": Command(commands={"compute": ALPHA_COMPUTE, "container": Command(commands=GKE)}),
    "beta": Command(commands={"compute": BETA_COMPUTE, "container": Command(commands=GKE)}),
    "iam": Command(commands={"service-accounts": Command(commands=SERVICE_ACCOUNTS)}),
    "projects": Command(commands=PROJECTS),
    "components": Command(commands=COMPONENTS),
    "secrets": Command(commands=SECRETS),
    "services": Command(commands=SERVICES),
    "lustre": Command(commands={"instances": Command(commands=LUSTRE)}),
    "config": Command(commands=CONFIG),
    "auth": Command(commands=AUTH),
    "container": Command(commands={**GKE, "images": Command(commands=IMAGES)}),
    "artifacts": Command(commands=ARTIFACTS),
    "compute": COMPUTE,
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
    billed=r"(alpha |beta )?(compute (disks|reservations)|(filestore|lustre) instances) (create|delete)\b",
    remote=Remote(script_flag="--command", opens_shell=r"^(\S+ ){0,4}ssh( |$)"),
)
