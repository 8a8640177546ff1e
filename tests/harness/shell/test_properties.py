"""Generated scripts, values and pages."""

import subprocess

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


SLOT = "echo slot"
HARMLESS = [
    SLOT,
    SLOT,
    'echo "$A ${B:-none}"',
    "A=$(echo changed | tr a-z A-Z)",
    "false || echo handled",
    "false && echo no || echo or",
    "yes | head -1",
    "[ -f missing ] && echo no\necho guarded",
    "! false",
    "if grep -q a <<< b; then echo a; else echo b; fi",
    "echo one \\\n  two",
    'echo "quoted\ntext" # note',
    "cat <<END | sort\nb $A\na\nEND",
    "true && echo and | cat",
    "echo a | cat | cat\necho b > /dev/null",
]
NESTS = [
    "for i in 1 2; do\n{}\ndone",
    "if true; then\n{}\nfi",
    "if false; then :; else\n{}\nfi",
    "(\n{}\n)",
    "{{\n{}\n}}",
    "{{\n{}\n}} | cat",
    "{{\n{}\n}} && echo after",
    "case x in\nx)\n{}\n;;\nesac",
    "echo x | while read -r line; do\n{}\ndone",
    "f() {{\n{}\n}}\nf",
    'export OUT="$(\n{}\n)"\necho "$OUT"',
    "true && {{\n{}\n}}",
]
FAILURES = [
    "ls missing",
    "ls missing | sort",
    "ls missing && echo no",
    "export C=$(ls missing)",
    'echo "$NEVER_SET"',
    "true | ls missing",
    "set +e; ls missing; true",
]
scripts = st.recursive(
    st.sampled_from(HARMLESS),
    lambda inner: st.builds(
        lambda nest, parts: nest.format("\n".join(parts)),
        st.sampled_from(NESTS),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=8,
)
blocks = st.lists(scripts, min_size=1, max_size=3).map(lambda parts: ["A=first", *parts, SLOT])


def write(site, parts):
    (site.root / "page.md").write_text("".join(f"```bash {{.test}}\n{part}\n```\n\n" for part in parts))


@seeded(80)
@given(blocks)
def test_a_script_without_a_failure_passes_and_prints_what_bash_prints(site, parts):
    write(site, parts)
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    plain = subprocess.run(["bash", "-c", "\n".join(parts)], capture_output=True, text=True)
    assert "".join(map(outcome.log, range(len(parts)))) == plain.stdout


@seeded(120)
@given(blocks, st.sampled_from(FAILURES), st.integers(0, 20))
def test_one_planted_failure_is_blamed_on_its_line(site, parts, failure, choice):
    pieces = "\0".join(parts).split(SLOT)
    place = choice % (len(pieces) - 1) + 1
    write(site, (SLOT.join(pieces[:place]) + f"{failure} # here" + SLOT.join(pieces[place:])).split("\0"))
    assert site.blames(site.run())


PLACES = """\
```bash {.test}
export VALUE=<any words>
printf %s "$VALUE" > exported
printf %s <VALUE>>bare
printf %s "[<VALUE>]" > double
printf %s '[<VALUE>]' > single
printf %s $'[<VALUE>]' > ansi
printf %s "${UNSET:-<VALUE>}" > default
A=a; printf %s "$A<VALUE>" > joined
printf %s "$(printf '%s.' <VALUE>)" > substituted
cat <<END > heredoc
<VALUE>
END
cat <<'END' > literal
$A \\ `x` <VALUE>
END
export OTHER="old text"
printf %s "$OTHER" > replaced
```

```yaml {.test file="block"}
$A: '<VALUE>'
```
"""
SHAPES = {
    **dict.fromkeys(["exported", "bare", "default", "replaced"], "{}"),
    **dict.fromkeys(["double", "single", "ansi"], "[{}]"),
    **{"joined": "a{}", "substituted": "{}.", "heredoc": "{}\n", "literal": "$A \\ `x` {}\n", "block": "$A: '{}'\n"},
}
SHARP = [
    "'",
    '"',
    "$(touch ran)",
    "`touch ran`",
    "$A",
    "\\",
    "\n",
    "END",
    " ",
    "*",
    "~",
    "!x",
    ";",
    "#",
    "2",
    "<VALUE>",
]
values = st.lists(st.sampled_from(SHARP) | st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=5)


@seeded(80)
@given(values.map("".join))
def test_any_value_comes_through_unchanged(site, value):
    (site.root / "page.md").write_text(PLACES)
    outcome = site.run("page.md", f"--set=VALUE={value}", f"--set=OTHER={value}")
    assert outcome.status == 0, outcome.said
    assert {name: (site.root / name).read_bytes().decode() for name in SHAPES} == {
        name: shape.format(value) for name, shape in SHAPES.items()
    }
    assert not (site.root / "ran").exists()


MARKUP = [
    *[
        "```",
        "````",
        "~~~",
        "```bash {.test}",
        "```console {.test}",
        "```text {.expect}",
        "```sh {.cleanup}",
        "```{note}",
    ],
    *[
        "```bash {.test",
        "```x {.test file=a}",
        "```bash {.test exit=1 #a}",
        "```bash {.test timeout=}",
        "```{include} x",
    ],
    *["---", "tutorial:", "  vars: {A: {}}", "  requires: [page.md]", "a: &a [*a]", "# Title", "", "- ", "1. ", "> "],
    *['=== "A"', '=== "B"', "!!! note", ":::{tab-item} A", ":::", "/// tab | A", "///", ": x", "    ", "\t", "[^a]: "],
    *["<!-- test", "<!-- test: retry=1s -->", "-->", "<!--", '--8<-- "page.md"', "--8<--", '--8<-- "page.md:1:2,x"'],
]
BASH = [
    "true",
    "$ ",
    "export A=<b c>",
    "<A>",
    "$(",
    ")",
    "((",
    "'",
    '"',
    "`",
    "\\",
    "<<E",
    "E",
    "|",
    "&&",
    "&",
    "${",
    "}",
]
BASH += [
    "if",
    "then",
    "fi",
    "case",
    "in",
    ";;",
    "for",
    "do",
    "done",
    "{",
    "[[",
    "]]",
    "=(",
    "f()",
    "!",
    "time",
    "<",
    "$",
]
pieces = st.lists(st.sampled_from(MARKUP + BASH) | st.text(max_size=3), max_size=3).map("".join)
commands = st.lists(st.sampled_from([*BASH, " ", " ", "\n"]), max_size=12).map("".join)
pages = st.lists(pieces | commands.map("```bash {{.test}}\n{}\n```".format), max_size=10).map("\n".join)


@seeded(600)
@given(pages)
def test_no_page_yields_a_traceback_when_planned(site, text):
    (site.root / "page.md").write_bytes(text.encode(errors="replace"))
    outcome = site.command("plan", "page.md", "--cluster", "local", "--script")
    assert outcome.status == 0 or (outcome.status == 2 and outcome.said.startswith("page.md:"))


@seeded(80)
@given(commands)
def test_no_command_yields_a_traceback_when_run_and_none_that_bash_refuses_passes(site, text):
    (site.root / "page.md").write_text(f"```bash {{.test timeout=0.5s}}\ntrue\n{text}\n```\n")
    status = site.run("page.md", "--set", "A=1").status
    is_valid = subprocess.run(["bash", "-n"], input=text, capture_output=True, text=True).returncode == 0
    assert status in ((0, 1, 2) if is_valid or "<" in text else (1, 2))
