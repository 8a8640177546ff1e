"""What is known about common programs and variables."""

import re

from doctorial.tools import TOOLS

PYTHON = re.compile(r"python[\d.]*")
PYTHON_SWITCH = re.compile(r"-[uBOEIsSq]+")
SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
FLAG = re.compile(r"--?[A-Za-z][\w.-]*(?:=|$)")
SETS_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*=")
KEY = re.compile(r"([A-Za-z_][\w.]*)=", re.ASCII)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A line that starts with one of these is a command, even in a block with no language.
COMMON = SHELLS | words(
    """accelerate apt apt-get aws brew cat cd chmod conda cp curl deepspeed docker echo env export gcloud gcluster
    gcsfuse git grep gsutil helm hf huggingface-cli jupyter kubectl ln ls make mamba mkdir mpirun mv nohup nox npm npx
    pip pip3 pipx poetry printf pytest ray rm rsync sbatch scp sed source srun ssh ssh-keygen sudo tar tensorboard
    terraform torchrun touch unset unzip uv uvx vllm wget xpk"""
)
# Set by the shell, the login, or the scheduler or CI system that starts the commands.
AMBIENT = re.compile(
    r"""HOME|USER|USERNAME|LOGNAME|PWD|OLDPWD|SHELL|SHLVL|TERM|LANG|TZ|HOSTNAME|HOSTTYPE|OSTYPE|MACHTYPE|E?UID|GROUPS
    |PPID|RANDOM|SRANDOM|SECONDS|EPOCH\w+|LINENO|REPLY|IFS|OPT(?:ARG|IND)|PIPESTATUS|FUNCNAME|PS\d|COLUMNS|LINES|EDITOR
    |PAGER|DISPLAY|TMPDIR|CI|_|VIRTUAL_ENV|CUDA_(?:HOME|VISIBLE_DEVICES)|JAVA_HOME|[CG]O?PATH|PATH|(?:PYTHON|MAN)PATH
    |\w*LIBRARY_PATH|PKG_CONFIG_PATH|LD_\w+|(?i:(?:https?|no|all)_proxy)|TPU_WORKER_\w+|JOB_COMPLETION_INDEX
    |(?:BASH|ZSH|COMP|LC|XDG|SSH|SUDO|CONDA|SLURM|PBS|LSB|OMPI|PMI|GITHUB|RUNNER|CI|DEVSHELL|KUBERNETES)_\w+|BASH\w*""",
    re.VERBOSE,
)
# Names that ask to be replaced, such as your-project, path/to/data, my_script.py and xxx.
STAND_IN = re.compile(
    r"(?:^|[\W_])(?:your|my(?=[\W_]|script|app|file|model|config|project|data)|path[/_-]to|x{3}|foo|some[_-])|\.\.\.|…",
    re.IGNORECASE,
)


def is_command(word: str) -> bool:
    return word in COMMON or word in TOOLS or bool(PYTHON.fullmatch(word)) or word.startswith("./")


def starts_like_command(text: str) -> bool:
    first, *rest = text.split(None, 2) or [""]
    return bool(SETS_VARIABLE.match(first)) or (is_command(first) and rest[:1] != ["="])
