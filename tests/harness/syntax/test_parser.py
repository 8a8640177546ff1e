import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.syntax import BashSyntaxError, parse, parse_until_error

WORDS = [
    "a",
    "a=1",
    "b=(1 2)",
    "|",
    "&&",
    "||",
    ";",
    "&",
    "\n",
    "(",
    ")",
    "{",
    "}",
    "if",
    "then",
    "else",
    "fi",
    "while",
]
WORDS += [
    "do",
    "done",
    "for x in",
    "case a in",
    "a)",
    ";;",
    "esac",
    "f()",
    ">",
    "2>&1",
    "'a b'",
    '"$a"',
    "$(",
    "!",
    "#",
]


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join))
def test_it_accepts_just_what_bash_accepts(text):
    verdict = subprocess.run(["bash", "-n"], input=f"{text}\n", capture_output=True, text=True)
    assert (parse_until_error(f"{text}\n")[1] is None) == (verdict.returncode == 0)


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ("a | b | c\nd > e\n", ["a", "b", "c", "d"]),
        ("a\n\\b c\n", ["a", "b"]),
        ("case $x in (a|b) c;; d) e;& *) f; esac", ["c", "e", "f"]),
        ("x=$(case a in a) b;; esac) y=`c`", [None, "b", "c"]),
        ("cat <<A <<'B'; d\n$(b)\nA\n$(c)\nB\n", ["cat", "b", "d"]),
        ("[[ $a =~ ^(b|c)$ && -f <(d) ]] && ((e++)); ( (f) )", ["d", "f"]),
        ("function g { time -p h; } 2>&1; coproc N { i; }; echo @(j|k) ${l:-$(m)}", ["h", "i", "echo", "m"]),
    ],
)
def test_it_finds_each_command(text, programs):
    assert [node.program for node in parse(text).walk() if node.kind == "command"] == programs


def test_only_whole_lines_before_an_error_are_kept():
    script, error = parse_until_error("a\nb; c )\nd\n")
    assert (len(script.children), error.offset, error.unfinished) == (1, 7, False)


@pytest.mark.parametrize("opener", ["$(", "( ", "{ ", '"${a:-', "$(( ", "if ", "a <("])
def test_nesting_past_the_limit_is_refused(opener):
    with pytest.raises(BashSyntaxError, match="limit"):
        parse(opener * 2000)
