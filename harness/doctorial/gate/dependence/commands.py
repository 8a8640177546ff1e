"""What shell commands need: those of a page, of a script, or of a string that a program runs."""

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

from doctorial.commands.programs import PYTHON, SHELLS
from doctorial.commands.script import HOLE, Script, read_script
from doctorial.commands.shell import Call, Scope, Shell
from doctorial.commands.words import flag_values, without_holes
from doctorial.gate.dependence import images, mentions, modules, packages, programs
from doctorial.gate.dependence.calls import (
    HERE,
    code_of,
    first_operand,
    input_of,
    is_interpreter,
    searches_its_folder,
    text_of,
)
from doctorial.gate.dependence.needs import File, Folder, Folders, Need, Unknown, Use
from doctorial.gate.dependence.python import python_needs
from doctorial.gate.dependence.tree import Tree
from doctorial.gate.dependence.working_folder import WorkingFolder
from doctorial.syntax import Node
from doctorial.tools import TOOLS

SETS_UP_A_SHELL = re.compile(r"(?:^|/)(?:activate|\.bashrc|\.profile|\.bash_profile|conda\.sh|os-release)$|/bin/env$")
DEEPEST = 6  # scripts that write or start scripts


def text_needs(tree: Tree, text: str, folders: Folders, path: str, use: Use, depth: int = 0) -> Iterator[Need]:
    """What the text of a file needs. A file that a page writes has a path that is not in the tree."""
    own = path if path in tree.files else ""
    if depth > DEEPEST:
        yield Unknown("scripts are nested too deeply")
    elif (use := _language(path, text) if use == "by-name" else use) in ("python", "module"):
        yield from packages.package_files(tree, dirname(own) if own else (*folders, tree.root)[0])
        yield from python_needs(
            tree,
            text,
            File(own, folders, use),
            lambda command, at: text_needs(tree, command, at, path, "shell", depth + 1),
        )
    elif use == "shell":
        shell = Shell()
        shell.follow(Scope(read_script(text, range(len(text) + 1), is_exact=True)))
        yield from CommandReader(tree, folders, lambda _: path or "a script", own, depth=depth).needs(shell)
    elif use == "requirements":
        yield from packages.requirements_needs(tree, text, dirname(own) if own else (*folders, tree.root)[0])
    elif use == "by-name" and (not own or own.endswith(mentions.CONFIG_SUFFIXES)):
        yield from mentions.config_needs(tree, text, folders, own)
    elif use == "by-name":
        yield from mentions.listed_in(tree, text, folders, own)


def _language(path: str, text: str) -> Use:
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    if path.endswith(".py") or "python" in first or "uv run" in first:
        return "python"
    if path.endswith((".sh", ".bash", ".sbatch", ".slurm", ".env")) or re.search(r"\b(?:ba|z|da)?sh\b", first):
        return "shell"
    return "requirements" if packages.REQUIREMENTS.fullmatch(basename(path)) else "by-name"


@dataclass
class CommandReader:
    tree: Tree
    start: Folders
    place_of: Callable[[int], str]  # where the command at an offset is written, for people
    path: str = ""  # of the script, if it is one of the project's
    written: dict[str, str] = field(default_factory=dict)  # the text of each file that the commands write, by its name
    depth: int = 0

    def needs(self, shell: Shell) -> Iterator[Need]:
        self.shell, self.read_names = shell, {read.name for read in shell.reads}
        self.beside = (dirname(self.path),) if self.path else ()
        working = WorkingFolder(self.tree, self.start, self.beside)
        calls = [(call, working.follow(call)) for call in shell.calls]
        for call, _ in calls:
            self._note_written(call)
        for call, folders in calls:
            yield from self._call(call, folders)
        yield from (Folder(folder, "presence") for folder in working.visited if folder in self.tree.folders)
        everywhere = () if any(not folders for _, folders in calls) else tuple(working.visited)
        for script in shell.scripts:
            yield from self._outside_commands(script, everywhere)
        for name, text in self.written.items():
            if "dockerfile" not in name.lower():
                yield from self._text(text, everywhere, "by-name", f"./{name}")

    def _text(self, text: str, folders: Folders, use: Use, name: str = "") -> Iterator[Need]:
        return text_needs(self.tree, text, folders, name, use, self.depth + 1)

    def _unknown(self, call: Call, what: str) -> Unknown:
        return Unknown(f"{self.place_of(call.at).strip()} {textwrap.shorten(what, 80, placeholder='...')}")

    def _note_written(self, call: Call) -> None:
        if call.program in ("cat", "tee") and (text := input_of(call)) is not None:
            targets = [word.text for word in (*call.outputs, *call.words[1:]) if not word.text.startswith("-")]
            self.written |= {name: self.written.get(name, "") + text for name in map(basename, targets)}

    def _outside_commands(self, script: Script, folders: Folders) -> Iterator[Need]:
        """The words of `for` and `[[ ]]`, and the input of a loop."""
        if script.unreadable:
            yield Unknown(f"{self.place_of(script.at(script.unreadable[0].start))} cannot be parsed")
        for node in script.tree.walk():
            if node.kind in ("for", "test", "array"):
                for text in (text_of(word, script) for word in node.of_kind("word")):
                    yield from mentions.named(self.tree, text.rpartition("=")[2], folders, self.beside)
            elif node.kind in ("while", "if", "group", "subshell"):
                yield from self._redirected(node, script, folders)

    def _redirected(self, node: Node, script: Script, folders: Folders) -> Iterator[Need]:
        for redirect in node.of_kind("redirect"):
            for word in redirect.of_kind("word") if redirect.operator.endswith(("<", "<>", ">>")) else ():
                yield from mentions.named(self.tree, text_of(word, script), folders, self.beside)

    def _call(self, call: Call, folders: Folders) -> Iterator[Need]:
        yield from self._around(call, folders)
        program, texts = call.program, call.texts
        if not program or program in ("cd", "pushd", "popd"):
            return
        if program in programs.NAME_NOTHING and program not in self.shell.functions:
            if call.outputs or call.scope.subshells:  # what it prints may be used as a path
                yield from mentions.mentioned(self.tree, " ".join(texts[1:]), folders, self.beside)
        elif program in programs.LOOK_AT_NAMES:
            yield from self._looked_at(call, folders)
        elif program in programs.INSTALLERS and {"run", "tool"} & set(texts[1:3]):  # which `unwrap` did not see through
            yield self._unknown(call, f"runs `{' '.join(texts[:2])}`")
        elif program in programs.INSTALLERS or (PYTHON.fullmatch(program) and texts[1:3] == ["-m", "build"]):
            yield from packages.install_needs(self.tree, call, folders)
        elif program in ("docker", "podman") and "build" in texts[1:3] and "compose" not in texts[1:2]:
            yield from images.build_needs(self.tree, call, folders, self.written)
        else:
            yield from self._arguments(call, folders)
            yield from self._program(call, folders)

    def _around(self, call: Call, folders: Folders) -> Iterator[Need]:
        """What a command names outside its arguments: in variables, defaults, its input and its wrappers' flags."""
        script, tree = call.scope.script, self.tree
        yield from self._redirected(call.node, script, folders)
        if (text := input_of(call)) is not None and not call.outputs:
            yield from mentions.mentioned(tree, text, folders, self.beside) if not is_interpreter(call) else ()
        for node, value in zip(call.node.of_kind("assignment"), call.environment, strict=False):
            found = list(mentions.mentioned(tree, value.text, folders, self.beside))
            if mentions.HOLDS_PATH.search(node.value) and value.text != ".":
                found += mentions.named(tree, value.text, folders)
            if node.value == "PYTHONPATH":
                on_path = tuple(path for name in value.text.split(":") for path in tree.find(name, folders))
                yield from modules.put_on_path(tree, on_path, folders)
            # A folder counts where the commands use it, or here if only a program can.
            is_for_program = node.value not in self.read_names or call.scope.is_guarded
            is_input = not (re.search("^(?:PYTHON)?PATH$", node.value) or mentions.HOLDS_OUTPUT.search(node.value))
            yield from (need for need in found if isinstance(need, File) or (is_for_program and is_input))
        for node in call.node.walk():
            if node.kind == "parameter" and node.operator.endswith(("-", "=")):
                yield from mentions.named(tree, text_of(node, script), folders, self.beside)
        for word in call.node.of_kind("word")[: call.unwrapped.start + 1] if call.unwrapped.wrappers else ():
            yield from mentions.mentioned(tree, text_of(word, script), folders) if word.literal else ()
        if set(call.unwrapped.wrappers) & programs.INSTALLERS:
            for folder in folders or (tree.root,):
                yield from packages.installed(tree, folder)

    def _arguments(self, call: Call, folders: Folders) -> Iterator[Need]:
        texts, tree = call.texts, self.tree
        is_tool = call.program in TOOLS or call.program in programs.CLOUD_TOOLS
        takes_bare_words = not is_tool or not programs.TAKE_FOLDERS.isdisjoint(texts)
        is_copy = bool({"cp", "mv", "rsync", "scp"} & set(texts[:4])) and not {"-t", "--target-directory"} & set(texts)
        last = max((index for index, text in enumerate(texts) if not text.startswith("-")), default=0)
        code = code_of(call)
        scripts = {script.text for script in self.shell.scripts if script.is_quoted}
        for index, word in enumerate(call.words[1:], 1):
            flag, _, value = word.text.partition("=") if "=" in word.text else (texts[index - 1], "", word.text)
            if word.text == code or value in scripts or word.text in scripts:
                continue  # it is read as code
            is_output = (is_copy and index == last) or bool(mentions.HOLDS_OUTPUT.search(flag) and flag != texts[0])
            names = dict.fromkeys([value, *mentions.tokens(value), *(["."] if HERE.search(word.spelling) else [])])
            for name in names:
                if mentions.looks_like_path(name) or name in (".", "./", "..") or (takes_bare_words and name == value):
                    found = mentions.named(tree, name, folders, self.beside if HOLE in name else ())
                    yield from (need for need in found if isinstance(need, File) or not is_output)
        if call.program not in programs.READ_THEIR_ARGUMENTS or call.program in ("ssh", "flock", "setsid"):
            rest = (text for text in texts[1:] if text != code and text not in scripts)
            yield from mentions.mentioned_modules(tree, " ".join(rest), folders)
        if call.program in ("docker", "podman", "kubectl") and {"run", "exec"} & set(texts[1:4]):
            yield from mentions.console_scripts(tree, " ".join(texts[2:]), folders)

    def _program(self, call: Call, folders: Folders) -> Iterator[Need]:
        program, texts, tree = call.program, call.texts, self.tree
        if module := tree.repository.console_scripts.get(program):
            yield from packages.package_files(tree, tree.root)
            yield from (found := list(modules.imported(tree, module, folders)))
            if found and program not in TOOLS:
                return
        is_ours = "/" in texts[0] and any(path in tree.files for path in tree.at(texts[0], folders))
        if program in self.shell.functions:
            return
        if PYTHON.fullmatch(program):
            yield from self._python(call, folders)
        elif program in SHELLS or program in ("source", ".", "eval", "trap"):
            yield from self._shell(call, folders)
        elif program in TOOLS:
            yield from self._tool(call, folders)
        elif program in programs.LAUNCHERS:
            yield from self._launched(call, folders)
        elif is_ours or not (program in programs.READ_THEIR_ARGUMENTS or program in programs.CLOUD_TOOLS):
            yield from self._script(call, texts[0], folders, "by-name")
        elif searches_its_folder(call):
            yield from mentions.named(tree, ".", folders)
        elif program in ("flock", "setsid") or (program == "find" and {"-exec", "-execdir"} & set(texts)):
            yield self._unknown(call, f"starts a command with {program}")

    def _script(self, call: Call, name: str, folders: Folders, use: Use) -> Iterator[Need]:
        """A file that is run. Unless it is the project's, or written here, what it reads is not known."""
        tree = self.tree
        is_on_path = use == "by-name" and "/" not in name and not name.endswith(".py")
        found = [] if is_on_path else tree.find(name, (*folders, *self.beside) if folders else ())
        found = [f"{path}/__main__.py" if path in tree.folders else path for path in found]
        yield from (File(path, folders, use) for path in found)
        if (text := self.written.get(basename(name))) is not None:
            yield from self._text(text, folders, "shell" if _language(name, text) == use == "by-name" else use, name)
        elif use == "by-name" and found:
            for path in found:
                if _language(path, tree.text(path)) == "by-name" and (tree.top / path).exists():
                    yield self._unknown(call, f"runs {path}, which is neither shell nor Python")
        elif not found and not SETS_UP_A_SHELL.search(name):
            yield self._unknown(call, f"runs `{without_holes(name)}`")

    def _python(self, call: Call, folders: Folders) -> Iterator[Need]:
        texts, tree = call.texts, self.tree
        index = first_operand(texts, ("-W", "-X"), "cm")
        operand = texts[index] if index < len(texts) else "-"
        if (code := code_of(call)) is not None:
            yield from self._code(call, code, folders, "python")
        elif re.fullmatch(r"-[A-Za-z]*m.*|--module", operand):
            module = (operand != "--module" and operand.partition("m")[2]) or "".join(texts[index + 1 : index + 2])
            yield from modules.shadows(tree, folders)
            yield from (found := list(modules.imported(tree, f"{module}.__main__", folders, folders)))
            if module in programs.INSTALLERS and not {"run", "tool"} & set(texts[index : index + 4]):
                yield from packages.install_needs(self.tree, replace(call, words=call.words[index + 1 :]), folders)
            elif module in programs.LAUNCHER_MODULES:
                yield from self._launched(call, folders, index + 2)
            elif HOLE in module or not (found or module in programs.QUIET_MODULES):
                yield self._unknown(call, f"runs `python -m {without_holes(module)}`")
        elif operand != "-":
            yield from self._script(call, operand, folders, "python")
        elif not {"-V", "--version", "-h", "--help"} & set(texts):
            yield from self._code(call, input_of(call) or HOLE, folders, "python")
        yield from packages.package_files(tree, tree.root)

    def _shell(self, call: Call, folders: Folders) -> Iterator[Need]:
        texts = call.texts
        index = first_operand(texts, ("-o", "-eo", "-euo", "-euxo", "-O"), "c")
        if call.program in ("eval", "trap"):
            code = " ".join(texts[1:] if call.program == "eval" else texts[1:2])
            yield from self._code(call, code, folders, "shell") if code.strip("- ") else ()
        elif (script := code_of(call)) is not None:
            is_followed = any(one.scope.launcher is call for one in self.shell.calls)
            yield from () if is_followed else self._code(call, script, folders, "shell")
        elif index < len(texts) and "-s" not in texts[:index] and texts[index] not in ("-", "/dev/stdin"):
            yield from self._script(call, texts[index], folders, "shell")
        elif "--version" not in texts:
            yield from self._code(call, input_of(call) or HOLE, folders, "shell")

    def _code(self, call: Call, code: str, folders: Folders, use: Use) -> Iterator[Need]:
        if code.strip(f"{HOLE} \n"):
            yield from self._text(code, folders, use, f"{self.place_of(call.at)} ")  # the space makes it no file's path
        else:
            yield self._unknown(call, f"gives {call.program} code that is not written there")

    def _launched(self, call: Call, folders: Folders, start: int = 1) -> Iterator[Need]:
        """Its script or module is among its arguments, which are already followed."""
        rest = call.texts[start:]
        scripts = [text for text in rest if text.endswith((".py", ".sh", ".sbatch", ".slurm"))]
        if scripts:
            yield from self._script(call, scripts[0], folders, "by-name" if "/" in scripts[0] else _use_of(scripts[0]))
        elif not any(mentions.mentioned_modules(self.tree, " ".join(rest), folders)):
            yield self._unknown(call, f"runs `{call.program}`")

    def _tool(self, call: Call, folders: Folders) -> Iterator[Need]:
        invocation, launcher = call.invocation, TOOLS[call.program].launcher
        if "compose" in call.texts[1:2] or "bake" in call.texts[1:3]:
            yield self._unknown(call, f"runs `{' '.join(call.texts[:2])}`")
        if call.texts[:3] == ["gcloud", "builds", "submit"]:
            yield from mentions.named(self.tree, ".", folders)
        if not (launcher and invocation and invocation.subcommand in launcher.submits):
            return
        if not invocation.value(launcher.command).strip(f"{HOLE} \n"):
            yield self._unknown(call, "submits a command that is not written there")
        given = [word.text for word in flag_values(call.words, *launcher.context.split())]
        has_image = any(flag_values(call.words, *launcher.image.split()))
        for name in given or ([] if has_image else ["."]):
            for context in images.folders_named(self.tree, name, folders):
                yield from images.whole_context(self.tree, context)

    def _looked_at(self, call: Call, folders: Folders) -> Iterator[Need]:
        names = [text for text in call.texts[1:] if not text.startswith("-")]
        is_ls = call.program == "ls"
        is_used = is_ls and (call.scope.subshells or any(re.match(r"-\w*R", text) for text in call.texts))
        for name in names or ["."] * is_ls:
            for need in mentions.named(self.tree, name, folders):
                if is_used or isinstance(need, Unknown):
                    yield need
                elif isinstance(need, File):
                    yield File(need.path, use="presence" if is_ls else "bytes")
                else:
                    yield Folder(need.path, "names" if is_ls else "presence")


def _use_of(name: str) -> Use:
    return "python" if name.endswith(".py") else "shell"
