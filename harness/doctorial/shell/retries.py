"""Finds loops that try a command until it works: `for i in 1 2 3; do COMMAND && break; sleep 1; done`.

A try may fail, but the last one may not. Each keeps its status in a variable, which is checked after the loop.
"""

from doctorial.shell.guards import chain, is_guard, jump
from doctorial.syntax import Node

KEPT = "__doctorial_kept"


class Retries:
    """What goes around each try and each loop is plain sh, and leaves its status as it is."""

    def __init__(self, tree: Node) -> None:
        self.loop_of: dict[int, Node] = {}  # by the start of a try
        self.first_try: dict[int, Node] = {}  # by the start of a loop
        self._find(tree, None)

    def _find(self, node: Node, loop: Node | None) -> None:
        if node.kind in ("for", "while"):
            loop = node
        elif node.kind in ("function", "condition", "substitution", "subshell"):
            loop = None
        elif node.kind == "list" and loop:
            for pipeline in _tries(node):
                self.loop_of[pipeline.start] = loop
                self.first_try.setdefault(loop.start, pipeline)
        for child in node.children:
            self._find(child, loop)

    def around_try(self, pipeline: Node) -> tuple[str, str]:
        if not (loop := self.loop_of.get(pipeline.start)):
            return "", ""
        status = "${PIPESTATUS-$?}" if pipeline.children[-1].program == "tee" else "$?"
        return "{ ", f"; {{ {KEPT}=$? {_variable(loop)}={status}; (exit ${KEPT}); }} 2>/dev/null; }}"

    def around_loop(self, loop: Node, report: str) -> tuple[str, str]:
        """`report` runs if the last try failed, with that try's status as `$?`."""
        check = f"{KEPT}=$?; (exit ${_variable(loop)}) || {report}; (exit ${KEPT}) && :"
        return f"{{ {{ {_variable(loop)}=0; }} 2>/dev/null; ", f"; {{ {check}; }} 2>/dev/null; }}"


def _variable(loop: Node) -> str:
    return f"__doctorial_try_{loop.start}"


def _tries(commands: Node) -> list[Node]:
    *before, last = chain(commands)
    is_waived = any(part.program in ("true", ":") for part in commands.children[-1].children)
    if is_waived or jump(last) != "leaves":
        return []
    return [pipeline for pipeline in before if pipeline.children and not pipeline.operator and not is_guard(pipeline)]
