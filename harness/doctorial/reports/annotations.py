"""`--annotations`: the workflow commands that make GitHub show a problem on its line."""

from pathlib import Path

from doctorial.reports.problems import Problem
from doctorial.reports.text import CONTROL, printable

LONGEST = 4000
IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def to_annotation(problem: Problem, top: Path) -> str:
    """One line, whatever the page's text and name hold."""
    properties = {"file": path, "line": str(problem.line)} if (path := problem.path_from(top)) else {}
    properties["title"] = f"doctorial {problem.rule}"
    pairs = ",".join(f"{name}={text.translate(IN_PROPERTY)}" for name, text in properties.items())
    place = f"{problem.path}:{problem.line}: " if problem.path and not path else ""
    message = printable(place + problem.text)[:LONGEST].translate(IN_MESSAGE)
    return f"::{problem.severity} {CONTROL.sub('?', pairs)}::{message}"
