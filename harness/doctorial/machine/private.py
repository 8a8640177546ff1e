"""The files of this computer that no machine sees: credentials, keys, and other runs' folders."""

import contextlib
import os
import pwd
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from doctorial.machine.layout import SYSTEM_FOLDERS
from doctorial.machine.links import is_within, spellings

RUN_PREFIX = "doctorial-run-"
# The only entries of a home that begin with a dot and stay in view.
TOOLS = """.asdf .bun .cache .cargo .conda .deno .goenv .juliaup .linuxbrew .local .mamba .micromamba .miniconda
    .miniconda3 .nix-profile .nvm .pixi .pyenv .rbenv .rustup .rye .sdkman .venv .virtualenvs .volta""".split()  # noqa: SIM905
WITHIN_TOOLS = {
    ".local": ("bin", "include", "lib", "pipx", "share"),
    ".local/share": ("fnm", "mamba", "mise", "pipx", "pnpm", "uv", "virtualenvs"),
}
# Where one of these is a link, as into a folder of dotfiles, what it leads to is hidden too.
IN_A_HOME = """.aws .azure .boto .config/gcloud .config/gh .docker .git-credentials .gnupg .kube .netrc .npmrc .pypirc
    .ssh .cache/huggingface/token .cache/huggingface/stored_tokens .cargo/credentials .cargo/credentials.toml
    .local/share/uv/credentials snap""".split()  # noqa: SIM905
IN_THE_SYSTEM = """/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/boto.cfg /etc/krb5.keytab
    /etc/kubernetes /etc/rancher /etc/wireguard /etc/NetworkManager/system-connections /var/backups
    /var/lib/docker /var/lib/containerd /var/lib/containers /var/lib/kubelet /var/lib/cloud""".split()  # noqa: SIM905
NAMED_BY = """GOOGLE_APPLICATION_CREDENTIALS GOOGLE_GHA_CREDS_PATH CLOUDSDK_CONFIG CLOUDSDK_AUTH_ACCESS_TOKEN_FILE
    CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE BOTO_CONFIG BOTO_PATH KUBECONFIG DOCKER_CONFIG DOCKER_CERT_PATH
    REGISTRY_AUTH_FILE AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR
    GH_CONFIG_DIR GNUPGHOME NETRC HF_TOKEN_PATH KAGGLE_CONFIG_DIR SSH_AUTH_SOCK XAUTHORITY""".split()  # noqa: SIM905
BELOW_NAMED = {
    "HF_HOME": ("token", "stored_tokens"),
    "XDG_CACHE_HOME": ("huggingface/token", "huggingface/stored_tokens"),
    "XDG_CONFIG_HOME": ("",),
    "XDG_STATE_HOME": ("doctorial",),
    "XDG_RUNTIME_DIR": ("",),
}


def credentials() -> list[str]:
    """Real paths that exist."""
    homes = _homes()
    paths = [*IN_THE_SYSTEM, *map(str, Path("/etc/ssh").glob("ssh_host_*_key"))]
    paths += [f"{home}/{name}" for home in homes for name in IN_A_HOME]
    paths += [path for name in NAMED_BY for path in os.environ.get(name, "").split(os.pathsep) if path]
    for variable, names in BELOW_NAMED.items():
        paths += [f"{os.environ[variable]}/{name}" for name in names if os.environ.get(variable)]
    found = {os.path.realpath(path) for path in paths if os.path.exists(path)}  # noqa: PTH110 (pathlib may raise)
    too_wide = {*SYSTEM_FOLDERS, *homes, str(Path.cwd()), "/dev/null"}
    return sorted(found - too_wide)


def personal() -> Iterator[str]:
    """Settings and histories, any of which may hold a secret, and the folders of runs."""
    for home in _homes():
        yield from (f"{home}/{name}" for name in entries(home) if name.startswith(".") and name not in TOOLS)
        for folder, kept in WITHIN_TOOLS.items():
            real = os.path.realpath(f"{home}/{folder}")
            yield from (f"{real}/{name}" for name in entries(real) if name not in kept)
    for folder in temporary_folders():
        yield from (f"{folder}/{name}" for name in entries(folder) if name.startswith(RUN_PREFIX))


def around(hidden: Iterable[str], spared: Iterable[Path]) -> Iterator[str]:
    """All of `hidden` but the way to each spared path, as to a project in ~/.work."""
    ends = spellings(spared)
    left = list(hidden)
    for path in left:
        if not any(is_within(end, path) for end in ends):
            yield path
        elif path not in ends and not os.path.islink(path):  # noqa: PTH114 (pathlib may raise)
            left += (f"{path}/{name}" for name in entries(path))


def programs_among(hidden: list[str]) -> list[Path]:
    """The folders on PATH that would be hidden with a tool's settings, such as ~/.docker/bin."""
    folders = (os.path.realpath(folder) for folder in os.get_exec_path() if folder.startswith("/"))
    return [Path(folder) for folder in folders if any(is_within(folder, path) and folder != path for path in hidden)]


def temporary_folders() -> set[str]:
    return {os.path.realpath(folder) for folder in (tempfile.gettempdir(), "/tmp")}


def entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _homes() -> set[str]:
    """Other users' too, for root can read them."""
    homes = [os.environ.get("HOME", ""), "/root", *(f"/home/{name}" for name in entries("/home") if os.getuid() == 0)]
    with contextlib.suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return {os.path.realpath(home).rstrip("/") for home in homes if home}
