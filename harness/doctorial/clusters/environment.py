"""The clean environment that a page starts from, so that a variable which it forgets to set is missing."""

import re
from collections.abc import Mapping

from doctorial.secrets import is_secret

PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|XDG_\w+|(DY)?LD_LIBRARY_PATH|OPENBLAS_\w+"
    r"|(?i:(https?|ftp|all|no)_proxy)|SSL_CERT_\w+|\w+_CA_BUNDLE|\w+_CA_CERTS(_FILE)?|GIT_SSL_CAINFO"
    r"|VIRTUAL_ENV|CONDA_(PREFIX|EXE|PKGS_DIRS)|PYENV_(ROOT|VERSION)|JAVA_HOME|CARGO_HOME|RUSTUP_HOME|GOPROXY"
    r"|PIP_\w+|UV_\w+|(?i:npm_config_\w+)|HF_(HOME|ENDPOINT|HUB_\w+|DATASETS_CACHE)|TORCH_HOME"
    r"|DOCTORIAL_LOG_DELAY"
)
# A pager would wait for a key that a reader presses without thinking.
FIXED = {"TERM": "xterm", "PAGER": "cat", "GIT_PAGER": "cat"}


def clean_environment(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {name: text for name, text in environment.items() if PASSED_ON.fullmatch(name) and not is_secret(name, text)}
    return kept | FIXED
