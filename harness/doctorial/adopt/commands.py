"""What a command would do if nobody were watching: wait for a person, run for ever, or do harm."""

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile

from doctorial.adopt.effects import files_written, mentions, resources_made
from doctorial.commands.programs import PYTHON, SHELLS
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import Word
from doctorial.emulator.reader.sudo import ADMINISTRATION
from doctorial.machine.system_packages import IDLE, MANAGERS
from doctorial.tools import verbs

# Each pattern is matched at the start of a command, with single spaces between its words.
SIGNS_IN = re.compile(
    r"(?:gcloud init|gh auth login|az login|aws configure$|(?:hf auth|huggingface-cli) login(?!.* --token)"
    r"|wandb login$|docker login(?!.* (?:-p|--password))|ssh-keygen(?!.* -N))(?: |$)"
)
TAKES_THE_SCREEN = re.compile(
    r"(?:nano|vim?|emacs|code|less|man|h?top|nvtop|tmux|screen|ipython|newgrp(?! docker)|su|passwd|open|xdg-open"
    r"|kubectl edit|(?:poetry|pipenv) shell)(?: |$)"
)
# These run for ever, and need nothing that a CI machine lacks.
LIGHT_AND_ENDLESS = re.compile(
    r"(?:kubectl (?:port-forward|proxy)|ray dashboard|sleep infinity|tail (?:.* )?-[fF]"
    r"|kubectl logs(?=.* (?:-f|--follow)(?: |$)).* deploy(?:ments?)?(?:\.apps)?/\S+"
    r"|kubectl get .*(?:-w|--watch))(?: |$)"
)
SERVES = re.compile(
    r"(?:tensorboard|xprof|jupyter[ -](?:lab|notebook|server)|(?:vllm|mkdocs|ollama|jekyll) serve|sphinx-autobuild"
    r"|uvicorn|gunicorn|flask run|streamlit run|npm (?:start|run dev)|python[\d.]* -m \S+[._]server"
    r"|(?:prometheus|grafana[ -]server)(?!.* --(?:version|help)))(?: |$)"
)
# The emulated cluster has a harmless stand-in for each of these, whether or not the page is contained.
SAFE_IF_EMULATED = re.compile(
    rf"(?:{'|'.join((*MANAGERS, *IDLE))}|apt-key|dpkg|newgrp|gcloud components (?:install|update)|docker \w+ prune"
    r"|gcloud auth (?:application-default )?login(?!.* --cred-file))(?: |$)"
)
CHANGES_MACHINE = re.compile(
    r"(?:brew (?:-\S+ )*(?:install|remove|update|upgrade)|mkfs\S*|fdisk|dd|u?mount|reboot|shutdown|systemctl|usermod"
    r"|pkill|killall|crontab|npm (?:i|install) (?:.* )?(?:-g|--global))(?: |$)"
)
DESTROYS = re.compile(
    r"(?:git (?:push|clean|reset --hard)|(?:twine|hf|huggingface-cli) upload|(?:npm|uv|poetry|cargo) publish"
    r"|gh (?:pr|release|repo) (?:create|delete|merge)|gh workflow run|shred|find .* -delete)(?: |$)"
)
TEMPORARY = re.compile(r"/(?:var/tmp|tmp|dev/shm)/[^*]")
WAITS = "waits for a person"
ON_THIS_MACHINE = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)[:/]")


def line_of(call: Call) -> str:
    return " ".join([call.program, *call.texts[1:]])


def why_left_alone(call: Call, earlier: Sequence[Call]) -> str:
    """Why no profile may run this command, after those `earlier` on its page. Empty if one may."""
    line, is_root = line_of(call), "sudo" in call.unwrapped.wrappers
    is_prompt = len(call.words) == 1 and (call.program in SHELLS or PYTHON.fullmatch(call.program))
    if (is_prompt or call.program == "read") and not _has_input(call):
        return f"`{_name(call)}` is interactive"
    if needs_emulation(call) and _avoids_stand_in(call):
        return "by its full path, it would change the machine that it runs on"
    if CHANGES_MACHINE.match(line) and not is_root:  # with sudo, it runs only on a contained machine
        return f"`{_name(call)}` changes the machine that it runs on"
    if DESTROYS.match(line):
        return f"`{_name(call)}` cannot be undone"
    if deletes(call) and not _made_by(call, earlier):
        return f"`{_name(call)}` deletes something that the page did not make"
    if _deletes_outside(call, earlier):
        return f"`{call.program}` deletes outside the page's folders, which lasts where pages are not contained"
    return ""


def why_skipped_in_script(call: Call, earlier: Sequence[Call]) -> str:
    """A block that does such harm is left alone. In a script, the one command can be skipped."""
    if DESTROYS.match(line_of(call)):
        return "cannot be undone"
    return "deletes outside the page's folders" if _deletes_outside(call, earlier) else ""


def why_skipped(call: Call) -> str:
    """Why a rehearsal must skip this command, while the rest of its block runs. Empty if it need not."""
    line = line_of(call)
    if SIGNS_IN.match(line) or takes_the_screen(call):
        return WAITS
    if SERVES.match(line):
        return "starts a server"
    if asks_a_server(call):
        return "asks a server that a rehearsal does not start"
    if verbs.is_cloud_tool(call.program) and call.texts[1:2] == [".."]:
        return "stands for any command of that tool"
    if CHANGES_MACHINE.match(line) or call.program in ADMINISTRATION:
        return "" if re.search(r"\bdocker\b", line) else "changes the machine"
    return ""


def needs_emulation(call: Call) -> bool:
    """Whether it would change the user's own machine or wait for a browser, anywhere but on the emulated cluster."""
    is_piped_to_shell = call.program in SHELLS and _has_input(call) and all(text[:1] == "-" for text in call.texts[1:2])
    return "sudo" in call.unwrapped.wrappers or is_piped_to_shell or bool(SAFE_IF_EMULATED.match(line_of(call)))


def confirmation(call: Call) -> str:
    """The end of the question to which a reader answers yes, if the command asks one."""
    if {"--quiet", "-q", "--force", "-f"} & set(call.texts):
        return ""
    if call.program == "gcloud" and ("configure-docker" in call.texts or (deletes(call) and "delete" in call.texts)):
        return "(Y/n)?"
    if call.program == "xpk" and deletes(call):
        return "(y/N):"
    return "[y/N]" if call.program == "docker" and "prune" in call.texts else ""


def takes_the_screen(call: Call) -> bool:
    return bool(TAKES_THE_SCREEN.match(line_of(call)))


def is_endless(call: Call) -> bool:
    line, wrappers = line_of(call), call.unwrapped.wrappers
    never_ends = "watch" in wrappers or SERVES.match(line) or LIGHT_AND_ENDLESS.match(line)
    return bool(never_ends) and "timeout" not in wrappers and not _in_background(call)


def asks_a_server(call: Call) -> bool:
    return call.program in ("curl", "wget") and any(map(ON_THIS_MACHINE.match, call.texts))


def deletes(call: Call) -> bool:
    return call.program in ("rm", "rmdir") or verbs.deletes(call.program, call.texts[1:])


def subcommands(call: Call) -> list[str]:
    return verbs.subcommands(call.texts[1:])


def creates(call: Call) -> bool:
    return verbs.creates(call.program, call.texts[1:])


def _avoids_stand_in(call: Call) -> bool:
    shadowed = {"sudo", call.program} if SAFE_IF_EMULATED.match(line_of(call)) else {"sudo"}
    typed = (word.literal or "" for word in call.node.of_kind("word"))
    return any(word.startswith("/") and word.rpartition("/")[2] in shadowed for word in typed)


def _deletes_outside(call: Call, earlier: Sequence[Call]) -> bool:
    """Even after `mkdir -p`, such a folder may hold the maintainer's own files. `sudo` refuses it by itself."""
    if call.program not in ("rm", "rmdir") or "sudo" in call.unwrapped.wrappers or call.scope.place != "here":
        return False
    moves = (one.texts[-1] for one in earlier if one.program in ("cd", "pushd") and one.scope.place == "here")
    folder = posixpath.join("", *("/tmp" if text.startswith(("~", HOLE)) else text for text in moves))
    paths = (posixpath.join(folder, text) for text in call.texts[1:] if not text.startswith(("-", "~", HOLE)))
    return any(path.startswith("/") and not TEMPORARY.match(posixpath.normpath(path)) for path in paths)


def _made_by(call: Call, earlier: Sequence[Call]) -> bool:
    others = [one for one in earlier if not deletes(one)]
    targets = [word for word in call.words[1:] if not word.text.startswith("-")]
    if call.program in ("rm", "rmdir"):
        made = {word.spelling.strip('"/') for one in others for word in files_written(one)}
        is_temporary = any(one.program == "mktemp" for one in others)
        return all(
            re.fullmatch(r"(?:\./)?(?!.*\.\.|\.git\b)\.?\w[\w./*-]*", word.text)  # inside the working folder
            or word.spelling.strip('"/') in made - {"", "~", "$HOME", ".", ".."}
            or (is_temporary and re.fullmatch(r'"?\$\{?\w*(?:TMP|TEMP|WORK)\w*\}?"?', word.spelling, re.IGNORECASE))
            for word in targets
        )
    if addresses := [word.text.rstrip("/*") for word in targets if "://" in word.text]:
        made = {word.text.rstrip("/") for one in others if creates(one) for word in _destination(one)}
        return all(address in made for address in addresses)
    if {"--all", "-A", "--all-namespaces"} & set(call.texts):
        return False
    noun = list(takewhile(lambda word: word not in verbs.DELETING, subcommands(call)))
    if call.invocation and call.invocation.tool.launcher and (delete := call.invocation.delete) and not delete.names:
        return False  # with no name, it deletes every workload
    kin = [one for one in others if one.program == call.program and subcommands(one)[: len(noun)] == noun]
    if call.program == "kubectl":  # what it deletes may have been made by any tool, so the name must be the page's own
        spelt = {text.rpartition("=")[2] for one in others if creates(one) for text in one.texts}
        return bool(targets) and targets[-1].text.rpartition("/")[2] in spelt | {t.rpartition("/")[2] for t in spelt}
    names = [resource.name for one in kin for resource in resources_made(one)]
    return any(mentions(call, name) for name in names) if names else any(map(creates, kin))


def _destination(call: Call) -> list[Word]:
    return [word for word in call.words[1:] if not word.text.startswith("-") and "://" in word.text][-1:]


def _name(call: Call) -> str:
    has_subcommands = verbs.is_cloud_tool(call.program) or call.program in ("git", "hf", "gh")
    return " ".join([call.program, *(subcommands(call)[:3] if has_subcommands else ())])


def _has_input(call: Call) -> bool:
    is_piped = call.scope.script.code[: call.node.start].rstrip(" \\\n").endswith("|")
    return is_piped or call.scope.is_deferred or any("<" in node.operator for node in call.node.of_kind("redirect"))


def _in_background(call: Call) -> bool:
    return bool(re.match(r"[ \t]*&(?!&)", call.scope.script.code[call.node.end :]))
