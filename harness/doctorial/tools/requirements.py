"""The ways in which pages get a requirement wrong for pip or uv. Any form that is not listed here is left alone."""

import re
from collections.abc import Sequence

from doctorial.tools.listed import Slip

NAME = r"[A-Za-z\d][\w.-]*"
PACKAGE = rf"{NAME}(?:\[[\w,. -]*\])?"
VERSION = r"\d[\w.+*]*"
FORGE = r"(?:www\.)?(?:github|gitlab)\.com"
REPOSITORY = r"[\w.-]+/[\w.-]+"
ONE_WORD = "Write the requirement with no spaces, or put it in quotes."
# Each pattern matches a whole word. A fix may name the pattern's groups.
MALFORMED = {
    rf"({PACKAGE})=({VERSION})": r"Write \1==\2.",
    rf"({PACKAGE})=([<>])({VERSION})": r"Write '\1\2=\3'.",
    rf"({NAME})([=<>~!]=?{VERSION})(\[[\w,-]+\])": r"Write '\1\3\2'.",
    rf"{PACKAGE}(?:,|[=<>~!]={VERSION},(?=[A-Za-z]))[\w.,=<>\[\]-]*|,": "Put spaces between packages, and no commas.",
    rf"({PACKAGE}[<>]=?\d[\d.]*)\.\*": r"Only == and != take a star. Write '\1'.",
    rf"({PACKAGE})(?:==|@)latest": r"Write --upgrade \1.",
    r"[\w./-]+\[[\w,-]+,": ONE_WORD,
    rf"(?:==|~=|!=)(?:{VERSION})?|@": ONE_WORD,
    rf"git@({FORGE}):({REPOSITORY})": r"Write git+https://\1/\2.",
    rf"(git\+https://{FORGE}/{REPOSITORY})/tree/([\w.-]+)/?": r"Write \1@\2.",
}
# Any of the above has one of these marks, and most words have none, so they need no other pattern to be compiled.
SUSPECT = re.compile(r"(?<![=<>~!])=(?!=)|[,@*]|/tree/|latest|^[=~!]|\d\[")
BARE_REPOSITORY = rf"https://{FORGE}/{REPOSITORY}(?:@[\w./-]+|/)?"
REQUIREMENTS_FILE = r"(?:[\w./-]*/)?[\w.-]*requirements[\w./-]*\.(?:txt|in)"
REFUSE_TO_INSTALL = {"sklearn": "scikit-learn", "tensorflow-gpu": "tensorflow"}


def requirement_slip(tool: str, words: Sequence[str], *, has_own_index: bool = False) -> Slip | None:
    """The first fault among the requirements of one command."""
    for index, word in enumerate(words):
        before, after = words[index - 1] if index else "", "".join(words[index + 1 : index + 2])
        if fix := _fix_for_form(before, word, after):
            return Slip("invalid-value", index, f"{word} is not a requirement", fix, is_sure=True)
        if "requirements" in word and re.fullmatch(REQUIREMENTS_FILE, word):
            message = f"{word} is taken for a package"  # in a terminal, uv asks whether -r was meant
            return Slip("invalid-value", index, message, f"Write -r {word}.", is_sure=tool == "pip")
        if tool == "pip" and word.startswith("https://") and re.fullmatch(BARE_REPOSITORY, word):
            return Slip("invalid-value", index, f"{word} is a web page", f"Write git+{word}.", is_sure=True)
        if word in REFUSE_TO_INSTALL and not has_own_index:
            message = f"the package {word} is retired, and refuses to be installed"
            return Slip("invalid-value", index, message, f"Install {REFUSE_TO_INSTALL[word]}.", is_sure=True)
    return None


def _fix_for_form(before: str, word: str, after: str) -> str:
    if word.endswith("==") and after[:1].isdigit():
        return ONE_WORD
    if before == "." and re.fullmatch(r"\[[a-z][\w,-]*\]", word):  # after a name, it may be a usage line's [options]
        return f"Write '.{word}'."
    for pattern, fix in MALFORMED.items() if SUSPECT.search(word) else ():
        if match := re.fullmatch(pattern, word):
            return match.expand(fix)
    return ""
