"""What a page's prose says of a file: that the reader makes it, or that the project has it."""

import re
from itertools import pairwise

from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.source import typed_lines
from doctorial.pages.model import Page

SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n\s*(?:[-*|]|\d+\.) ")
FILE_NAME = re.compile(r"[\w-][\w.-]*\.\w+|Dockerfile")
MAKES_A_FILE = re.compile(
    r"\b(?:creat|sav|writ|generat|download|cop[yi]|produc|past|put\b|call\b|called|named)"
    r"|创建|新建|保存|编写|生成|下载|复制|命名|作成",
    re.IGNORECASE,
)
# The verb governs the name: "save it as x.py", but not "to save the model, run x.py".
WRITES = (
    r"\b(?:(?:create|save|write|generate|download|produce|paste|place|store|put)s?|(?:creat|sav|writ|past)ing|copy"
    r"|(?:name|call)(?= (?:it|th(?:e|is) file) ))\b"
    r"(?:(?: (?:an?|it|the|this|these|following|new|own|your|file|script|config\w*|python|ya?ml|shell|bash))*"
    r"|(?:(?!\b(?:run\w*|us(?:e|ing)|with|via|by|see|execut\w+|from|like)\b).){0,120}?"
    r"\b(?:as|to|into|called|named|file|(?:it|them|this|below|following|code|lines|contents?) (?:in|under|at)))"
    r"[\s`*\"'(:,]+(?:e\.g\.,? `*)?[\w./~-]*"
)
# These verbs also speak of files that exist, as in "add x.py to the list" or "we renamed it to x.py".
ADDS = (
    r"\b(?:add(?:ing)? (?:an?|the following)(?: (?:new|file|script|config\w*|called|named))*"
    r"|(?:rename|(?:(?:re)?named|saved|copied) (?:my|your))\b"
    r"(?:(?!\b(?:run\w*|us(?:e|ing)|with|see|pass)\b).){0,80}?\b(?:as|to))"
    r"[\s`*\"']+(?:[\w.~-]*/)*"
)
WRITES_IN_CHINESE = r"(?:创建|新建|编写|(?:保存|命名)[为到])(?:一个|新的|配置|脚本|文件|名为)*[\s`*]*[A-Za-z\d_./~-]*"
HAS = re.compile(
    r"\b(?:we(?: \w+)? (?:provide|ship|include)d?"
    r"|(?:project|repo|repository)(?: \w+)? (?:ships|provides|includes|contains|comes with|has)"
    r"|(?:provided|included|available|found|located|lives|kept) in (?:this|the|our) (?:repo|repository|project))\b",
    re.IGNORECASE,
)
# These say so only of the name that they stand beside.
HAS_BEFORE = r"\b(?:the|our) (?:bundled|supplied|provided|included|ready-made|checked-in)(?: \w+)?[\s`*\[,]+[\w./-]*"
HAS_AFTER = (
    r"[`*,]* (?:(?:file|script|which|that|is) )*(?:already (?:contains|holds|defines|exists)|checked in"
    r"|(?:from|in|(?:ships|comes) with) (?:this|our) (?:repo|project))"
)
# Any word that may leave a file to the reader. `x.yaml creates a pod` has none.
ASKS = re.compile(
    r"\b(?:(?:creat|sav|writ|past|generat|produc|defin|stor|plac|mak|prepar|nam)(?:e|ed|ing)|written|made|cop[yi]\w*"
    r"|download\w*|put|add|call(?:ed)?|your?|own|new|say|suppose|assum\w+|example|e\.g|such as"
    r"|(?<!looks )like|follow\w+)\b",
    re.IGNORECASE,
)
LISTED = ("py", "yaml", "yml", "json", "toml", "docker")
ADDRESS = re.compile(r"https?://\S+")


class ProseFiles:
    def __init__(self, page: Page, prose: Prose) -> None:
        self.page, self.prose = page, prose

    def _sentences(self, name: str) -> list[str]:
        passages = (passage for passage in self.prose.passages if name in passage)
        sentences = (" ".join(one.split()) for passage in passages for one in SENTENCE_END.split(passage))
        return [one for one in sentences if name in FILE_NAME.findall(one)]

    def is_written(self, name: str) -> bool:
        """Whether a sentence has the reader, or a step, make a file of this name."""
        written = f"(?:{WRITES}|{WRITES_IN_CHINESE}){re.escape(name)}"
        return any(re.search(written, one, re.IGNORECASE) for one in self._sentences(name))

    def is_added(self, name: str) -> bool:
        """Whether a sentence has the reader add a file of this name, or give it to one of their own."""
        return any(re.search(ADDS + re.escape(name), one, re.IGNORECASE) for one in self._sentences(name))

    def is_promised(self, name: str) -> bool:
        """Whether a sentence says that the project has a file of this name, and none has the reader make it."""
        # A sentence with an address may speak of another project.
        beside = f"(?i){HAS_BEFORE}{re.escape(name)}|{re.escape(name)}{HAS_AFTER}"
        sentences = (one for one in self._sentences(name) if not ADDRESS.search(one))
        is_said = any(HAS.search(one) or re.search(beside, one) for one in sentences)
        return is_said and not self.is_written(name)

    def is_only_described(self, name: str) -> bool:
        """Whether the prose names a file, and nothing near that or near its listing may ask the reader for it."""
        passages = [one for one in self.prose.passages if one not in self.prose.comments]
        places = [index for index, passage in enumerate(passages) if name in FILE_NAME.findall(passage)]
        near = (passage for index in places for passage in passages[max(index - 2, 0) : index + 2])
        is_in_a_sentence = any(len(passages[index].split()) > 2 for index in places)  # and no mere label
        return is_in_a_sentence and not any(ASKS.search(passage.replace(name, "")) for passage in near)

    def is_shown(self, name: str) -> bool:
        """Whether the page lists a file of this name, or speaks of making it, and so may mean it to be made."""
        passages = [one for one in self.prose.passages if name in one and MAKES_A_FILE.search(one)]
        listings = [block for block in self.page.blocks if not typed_lines(block)]
        passages += [block.opening.text for block in self.page.blocks]
        passages += [line.text for block in listings for line in block.lines[:1]]
        openings = {block.opening[1:] for block in listings if block.language.startswith(LISTED)}
        lines = [line for line in self.page.lines if line.text.strip()]
        passages += [above.text for above, line in pairwise(lines) if name in above.text and line[1:] in openings]
        is_named = any(name in FILE_NAME.findall(passage) for passage in passages if name in passage)
        return is_named and not self.is_promised(name)
