"""Keeps track of the shell that the reader types into, as a page logs in to other machines and leaves them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from doctorial.adopt.commands import line_of
from doctorial.adopt.context import Context
from doctorial.adopt.decision import Decision
from doctorial.adopt.unmodelled import words_to_unmodelled_flag
from doctorial.commands.logins import LEAVERS, login_tool, lone_command
from doctorial.commands.nested import opens_a_shell_elsewhere
from doctorial.commands.shell import Call

# What a reader can only mean for their own machine, where they are signed in.
AT_HOME = re.compile(r"gcloud (?:alpha |beta )?(?:compute|container) |xpk |gcluster |kubectl ")


class Login(NamedTuple):
    line: int
    tool: str  # empty if a run does not follow the reader there


@dataclass
class Logins:
    open: list[Login] = field(default_factory=list)  # outermost first

    def kept_for(self, decision: Decision, context: Context) -> list[Login]:
        """The shells that this block is typed in. A page seldom says `exit`, so its prose and commands tell."""
        calls = decision.calls
        if any(call.program in LEAVERS for call in calls[:1]):
            return self.open
        is_followed = all(login.tool for login in self.open)
        is_at_home = any(AT_HOME.match(line_of(call)) for call in calls if is_followed or "ssh" in call.texts)
        if is_at_home or context.changes_terminal:
            return []
        if decision.file:  # a reader saves it with an editor, which a pod lacks
            return [login for login in self.open if login.tool != "kubectl"]
        if any(call.program == "docker" for call in calls):
            return [login for login in self.open if login.tool != "docker"]
        return self.open

    def why_not_followed(self, decision: Decision, context: Context) -> str:
        kept = self.kept_for(decision, context)
        if lost := next((login for login in kept if not login.tool), None):
            return f"it is typed in the shell that line {lost.line} opens"
        depth = len(kept)
        for call in decision.shell.calls:
            if not call.words and "sudo" in call.unwrapped.wrappers:
                return "it opens root's shell, which a run cannot type into"
            if _logs_in(call) and not _tool(call):
                return f"`{call.program}` opens a shell that a run cannot type into"
            depth += _logs_in(call) - _leaves(call)
            if depth < 0:
                return f"`{call.program}` would end the page's shell"
        return ""

    def follow(self, decision: Decision, context: Context) -> None:
        """Take in a block that the reader types, whether or not it is tagged."""
        kept = self.kept_for(decision, context)
        if decision.reason:  # a run stays where it is, so only the shells that it never entered are left
            self.open = [login for login in self.open if login.tool or login in kept]
        else:
            decision.is_remote, self.open = bool(kept), list(kept)
        for call in decision.calls:
            if _logs_in(call):
                self.open.append(Login(decision.line, "" if decision.reason else _tool(call)))
            elif _leaves(call) and self.open and not (decision.reason and self.open[-1].tool):
                self.open.pop()

    def exits_before(self, decision: Decision, context: Context) -> int:
        kept = self.kept_for(decision, context)
        return sum(1 for login in self.open if login.tool and login not in kept)


def opens_a_shell(decision: Decision) -> bool:
    return any(map(_logs_in, decision.calls))


def _logs_in(call: Call) -> bool:
    if call.scope.place != "here" or call.node.of_kind("redirect") or not call.words:
        return False
    if call.program in ("docker", "kubectl"):  # `docker run -it IMAGE nvidia-smi` ends by itself
        has_shell = re.search(r"\b(?:ba)?sh$", call.texts[-1]) or login_tool([call.program, *call.texts[1:]])
        return bool(has_shell or _enters_the_image(call)) and opens_a_shell_elsewhere(call.program, call.texts)
    return opens_a_shell_elsewhere(call.program, call.texts)


def _enters_the_image(call: Call) -> bool:
    """`docker run IMAGE` with no command, where nothing says that the image's own is a server."""
    if call.program != "docker" or not call.invocation:
        return False
    parsed = call.invocation.parsed
    is_other = {"--detach", "--entrypoint", "--publish", "--publish-all"} & set(parsed.given)
    return parsed.path[-1:] == ("run",) and len(parsed.arguments) == 1 and not is_other


def _leaves(call: Call) -> bool:
    return call.program in LEAVERS and _stands_alone(call)


def _tool(call: Call) -> str:
    is_followed = _stands_alone(call) and not words_to_unmodelled_flag(call)
    return login_tool([call.program, *call.texts[1:]]) if is_followed else ""


def _stands_alone(call: Call) -> bool:
    statements = call.scope.script.tree.children
    return not call.scope.launcher and any(lone_command(statement) is call.node for statement in statements)
