"""The flags of a shell script that takes no arguments, or whose loop over them refuses those that it does not list."""

import re

from doctorial.checks.programs.interface import FLAG, REST, Argument, Interface

COMMENT = re.compile(r"(?m)^[ \t]*#.*")
# A sourced file, `eval`, and a `for` with no `in` get the arguments too.
READS_ARGUMENTS = re.compile(
    r"\$\{?[#!]?[1-9@*]|\$#|\$\{[#!]|\b(?:shift|getopts|eval|source|BASH_ARG[VC]|argv|cmdline)\b"
    r"|(?:^|[\s;&|({])\.[ \t]|\b(?:for|select) +\w+\s*(?:;|do\b)"
)
LOOP = re.compile(
    r"""^while\ [\[( "]+(?:\$\#"?\ *(?:-gt\ 0|-ge\ 1|-ne\ 0|>\ 0|!=\ 0)?)[\]) ]+[;\s]\s*do\s+
    (?:(?P<key>\w+)="?\$\{?1\}?"?\s+)?
    case\ "?\$\{?(?:1|(?P=key))\}?"?\ in\s(?P<arms>.*?)\besac[;\s]+(?P<shift>shift(?:\ *\#[^\n]*)?[;\s]+)?done\b""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
ARM = re.compile(r"\s*(?:#.*\s*)?([-\w=*?|\"' ]+)\)((?s:.*))")
SAYS = re.compile(r"""(?:echo|printf)\b(?:"[^"]*"|'[^']*'|[^\n;&|"']|(?<=>)&)*|\w*(?:usage|help)\w*(?: >&2)?""")
TAKES_MORE = re.compile(r"\b(?:break|exec|exit|set|while|until|for|source|eval)\b|\$\{?[3-9@*]|shift +[^\s12;#]|;&")


def shell_interface(text: str) -> Interface | None:
    """None unless the script surely has no use for other flags."""
    code = COMMENT.sub("", text)
    if not (first := READS_ARGUMENTS.search(code)):
        return Interface() if code.strip() else None
    loop = LOOP.search(code)
    if not loop or first.start() < loop.start() or re.search(r"\bcase\b.* in\b", loop["arms"]):
        return None
    if _may_be_nested(code[: loop.start()]):
        return None
    interface, refuses_others = Interface(takes_dashed_values=True), False
    for text_of_arm in filter(str.strip, loop["arms"].split(";;")):
        if not (arm := ARM.fullmatch(text_of_arm)):
            return None
        for pattern in (one.strip(" \"'") for one in arm[1].split("|")):
            name = pattern.removesuffix("=*")
            if FLAG.fullmatch(name):
                argument = _argument(arm[2], loop["shift"] or "")
                interface.flags[name] = argument if interface.flags.get(name, argument) == argument else REST
            elif pattern in ("*", "-*", "--*") and _refuses(arm[2]):
                refuses_others |= pattern != "--*"
            elif pattern != "--":
                return None
    return interface if refuses_others else None


def _may_be_nested(before: str) -> bool:
    """Whether what follows may be in a function, a branch or a here-document, and so not see every call's words."""
    pairs = [(r"\{[ \t]*$", r"^[ \t]*\}"), (r"^[ \t]*if\b", r"\bfi\b"), (r"^[ \t]*case\b", r"\besac\b")]
    pairs += [(rf"<<-? *['\"]?{end}\b", rf"^\s*{end}$") for end in re.findall(r"<<-? *['\"]?(\w+)", before)]
    return any(len(re.findall(f"(?m){start}", before)) != len(re.findall(f"(?m){end}", before)) for start, end in pairs)


def _argument(body: str, loop_shift: str) -> Argument:
    """Each word that is shifted, after the flag itself, is a value."""
    count = sum(int(number or 1) for number in re.findall(r"\bshift\b *(\d)?", f"{body}\n{loop_shift}")) - 1
    return Argument(count, count) if count in (0, 1) and not TAKES_MORE.search(body) else REST


def _refuses(body: str) -> bool:
    return bool(re.fullmatch(r"[\s;]*exit [1-9]\d*[\s;]*", SAYS.sub("", body)))
