"""The text that readers see in a parsed literal, or in a block with `:substitutions:`."""

import re
from collections.abc import Mapping

NAME = r"\|(?P<name>[^|\s](?:[^|\n]{0,100}[^|\s])?)\|"
STARTS, ENDS = r"""(?<![^\s\-:/'"<(\[{])""", r"""(?![^\s\-.,:;!?\\/'")\]}>])"""
MARKUP = re.compile(
    rf"\\(?P<escaped>.)|{STARTS}(?:{NAME}_{{0,2}}|(?P<mark>\*\*?|``)(?P<marked>[^\s*`/'\"].{{0,200}}?)(?<!\s)(?P=mark)"
    rf"|(?::[\w:-]+:)?`(?P<label>[^`<]+?)(?: <[^`]*>)?`_{{0,2}}){ENDS}"
)
UNKNOWN = re.compile(r"\{\{\|(.+?)\|\}\}")


def substituted(text: str, definitions: Mapping[str, str], *, is_parsed: bool) -> str:
    """A name that the page does not define, such as conf.py's |release|, becomes a blank that `UNKNOWN` finds."""

    def shown(found: re.Match[str]) -> str:
        if name := found["name"]:
            return definitions.get(name.lower(), f"{{{{|{name}|}}}}")
        return found["marked"] or found["label"] or found["escaped"].strip()

    return (MARKUP if is_parsed else re.compile(NAME)).sub(shown, text)
