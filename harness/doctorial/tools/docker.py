"""Docker 28's commands for images, and the form of an image's name. Plugins add commands, so the list is partial."""

import re

from doctorial.tools.grammar import Command, flags
from doctorial.tools.tool import INTERACTIVE, Tool

LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
REFERENCE = re.compile(
    rf"(?:(?P<registry>(?:{LABEL}(?:\.{LABEL})+|localhost|{LABEL}(?=:))(?::\d+)?)/)?"
    rf"(?P<path>{COMPONENT}(?:/{COMPONENT})*)(?::(?P<tag>\w[\w.-]{{0,127}}))?(?:@(?P<digest>sha256:[0-9a-f]{{64}}))?",
    re.ASCII,
)


def reference(value: str) -> str | None:
    if REFERENCE.fullmatch(value):
        return None
    reason = ": repository name must be lowercase" if REFERENCE.fullmatch(value.lower()) else ""
    return f"invalid reference format in {value!r}{reason}"


# Not complete: the flags of `build` depend on the builder that is installed.
BUILD = Command(
    flags(
        """--tag|-t= --file|-f= --build-arg= --target= --platform= --no-cache --pull --quiet|-q --progress= --network=
        --label= --rm --load --push""",
        {"--tag": reference},
    ),
    arguments="PATH",
)
TAG = Command(arguments="SOURCE_IMAGE TARGET_IMAGE", complete=True, check_argument=reference)
TRANSFER = Command(
    flags("--all-tags|-a --disable-content-trust --platform= --quiet|-q"),
    arguments="NAME",
    complete=True,
    check_argument=reference,
)
LIST = Command(flags("--quiet|-q --format="), arguments="[REPOSITORY]")
REMOVE = Command(flags("--force|-f"), arguments="IMAGE...")
INSPECT = Command(arguments="IMAGE...")
BOTH = {"build": BUILD, "tag": TAG, "push": TRANSFER, "pull": TRANSFER, "inspect": INSPECT}
TOP = BOTH | {
    "images": LIST,
    "rmi": REMOVE,
    "image": Command(commands=BOTH | {"ls": LIST, "rm": REMOVE}),
    "buildx": Command(commands={"build": BUILD}),
    "version": Command(),
}

TOOL = Tool(
    "docker",
    "cobra",
    Command(flags("--version|-v"), TOP),
    usage_status=1,
    flag_status=125,
    everywhere=flags("--help|-h"),
    remote=INTERACTIVE,
)
