"""A machine's `sudo`: root within the machine, with no password.

This is a program: `python -I -S sudo.py PATH KEPT_NAMES ARGUMENT...`. Root is the same user with all rights over the
machine's files, in a user namespace of its own.
"""

# pathlib is slow to import.
# ruff: noqa: PTH120

import getopt
import os
import pwd
import re
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from doctorial.processes import namespaces
else:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)) + "/processes")
    import namespaces

SHORT = "ABbC:D:EHg:iKklnPp:SsT:u:Vv"
LONG = {
    **{"askpass": "A", "background": "b", "bell": "B", "chdir=": "D", "close-from=": "C", "command-timeout=": "T"},
    **{"group=": "g", "list": "l", "login": "i", "non-interactive": "n", "preserve-env=": "E", "prompt=": "p"},
    **{"preserve-groups": "P", "remove-timestamp": "K", "reset-timestamp": "k", "set-home": "H", "shell": "s"},
    **{"stdin": "S", "user=": "u", "validate": "v", "version": "V"},
}
KEPT = re.compile(r"(COLORTERM|DISPLAY|HOSTNAME|LANG|LANGUAGE|LS_COLORS|PS1|PS2|TERM|TZ|LC_\w+|DOCTORIAL_\w+)")
# The machine's user may look into all its processes, and a root in another namespace may not.
LOOKS_AT_PROCESSES = re.compile(r"(\S*/)?(fuser|gdb|lsof|netstat|py-spy|ss|strace)( |$)|.* /proc/[\d[*]")


def fail(message: str) -> NoReturn:
    sys.exit(f"sudo: {message}")


def parse(words: list[str]) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """The flags by their letters, the variables that are set, and the command."""
    flags: dict[str, str] = {}
    assigned: dict[str, str] = {}
    letters = {f"--{name.rstrip('=')}": letter for name, letter in LONG.items()}
    while True:
        bare = words.index("--preserve-env") if "--preserve-env" in words else len(words)
        try:
            if bare < len(words) and not getopt.getopt(words[:bare], SHORT, list(LONG))[1]:
                words[bare] = "-E"  # its value is optional, which getopt cannot say
            found, words = getopt.getopt(words, SHORT, list(LONG))
        except getopt.GetoptError as error:
            fail(str(error))
        flags |= {letters.get(flag, flag[1]): value for flag, value in found}
        if not words or not re.match(r"\w+=", words[0]):
            return flags, assigned, words
        name, _, assigned[name] = words.pop(0).partition("=")


def find_user(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(int(name[1:])) if re.fullmatch(r"#\d+", name) else pwd.getpwnam(name)
    except KeyError:
        fail(f"unknown user {name}")


def variables(flags: dict[str, str], user: pwd.struct_passwd, kept: list[str]) -> dict[str, str]:
    keeps_all = flags.get("E") == ""
    kept = [*kept, *flags.get("E", "").split(",")]
    found = {name: value for name, value in os.environ.items() if keeps_all or name in kept or KEPT.fullmatch(name)}
    if "H" in flags or "i" in flags or "HOME" not in found:
        found["HOME"] = user.pw_dir
    found.setdefault("SHELL", user.pw_shell)
    caller = find_user(f"#{os.getuid()}")
    found |= {"SUDO_USER": caller.pw_name, "SUDO_UID": str(caller.pw_uid), "SUDO_GID": str(caller.pw_gid)}
    return found | {"USER": user.pw_name, "LOGNAME": user.pw_name}


def main() -> None:
    path, kept, *words = sys.argv[1:]
    flags, assigned, command = parse(words)
    user = find_user(flags.get("u", "root"))
    environment = variables(flags, user, kept.split()) | {"PATH": path, "SUDO_COMMAND": " ".join(command)} | assigned
    if "V" in flags or "l" in flags:
        print("Sudo version 1.9" if "V" in flags else " ".join(command) or "    (ALL : ALL) NOPASSWD: ALL")
        return
    if "i" in flags or "s" in flags:
        line = " ".join(re.sub(r"[^\w$-]", r"\\\g<0>", word) for word in command)
        shell = user.pw_shell if "i" in flags else os.environ.get("SHELL", user.pw_shell)
        command = [shell, *["-l"] * ("i" in flags), *["-c", line] * bool(command)]
    if not command:
        return None if flags.keys() & set("vkK") else fail("a command is required")
    if "b" in flags and os.fork():
        return
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        if user.pw_uid != os.getuid() and not LOOKS_AT_PROCESSES.match(environment["SUDO_COMMAND"]):
            namespaces.become(user.pw_uid)
            namespaces.ignore_chown()
        if folder := flags.get("D", user.pw_dir if "i" in flags else ""):
            os.chdir(folder)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}")
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        fail(f"{command[0]}: command not found" if is_missing else f"unable to execute {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
