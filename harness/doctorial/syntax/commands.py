"""The command level of bash's grammar: lists, pipelines, compound commands and redirections."""

import re
from functools import lru_cache

from doctorial.syntax.tree import BashSyntaxError, Node
from doctorial.syntax.words import METACHARACTERS, WordParser

BLANKS = re.compile(r"(?:[ \t]|\\\n(?!\Z))*+(?:#[^\n]*)?")
KEYWORD = re.compile(r"(?:[a-z]+|-p|[{}!]|\[\[|\]\])(?=[ \t\n;&|()<>]|\\\n|\Z)")
CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
OPENERS = frozenset({"{", "if", "while", "until", "for", "select", "case", "[["})
REDIRECT = re.compile(r"(?:\d+|\{\w+\})?(<<<|<<-|<<|<&|<>|>>|>&|>\||[<>](?!\())|(&>>?)")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[[^\]\n;&|]*\]+)?\+?=", re.ASCII)
DECLARERS = frozenset({"export", "declare", "local", "readonly", "typeset", "alias", "eval", "let"})
EMPTY_BRACKETS = re.compile(r"[ \t]*\([ \t]*\)")
NAMED_COPROC = re.compile(r"\w+[ \t]+(?=[{(])")
CASE_END = re.compile(r";;&|;;|;&")
TOKEN = re.compile(r"[;&|]+|[()<>]|[^\s;&|()<>]+")


def parse(text: str) -> Node:
    """The `script` node of the whole text. Raises BashSyntaxError."""
    script, error = parse_until_error(text)
    if error:
        raise error
    return script


@lru_cache(maxsize=512)  # each stage asks about the same text in turn; none may change the tree
def parse_until_error(text: str) -> tuple[Node, BashSyntaxError | None]:
    """The complete lines before the first error, which a terminal would run, and that error."""
    parser = Parser(text)
    script = Node("script", 0, len(text))
    try:
        parser.fill(script)
        if parser.peek():
            raise parser.unexpected()
        parser.read_heredocs()
    except BashSyntaxError as error:
        del script.children[parser.complete_lists :]
        return script, error
    return script, None


class Parser(WordParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.heredocs: list[tuple[Node, Node]] = []  # redirects that wait for the end of their line, with delimiters
        self.complete_lists = 0

    def skip_blanks(self) -> None:
        if blanks := self.match(BLANKS):
            self.at = blanks.end()

    def skip_lines(self) -> None:
        self.skip_blanks()
        while self.sees("\n"):
            self.at += 1
            self.read_heredocs()
            self.skip_blanks()

    def keyword(self) -> str:
        return word[0] if (word := self.match(KEYWORD)) else ""

    def takes(self, keyword: str) -> bool:
        if found := self.keyword() == keyword:
            self.at += len(keyword)
        return found

    def expect(self, keyword: str, opener: Node) -> None:
        if not self.takes(keyword):
            raise self.missing(keyword, opener)

    def missing(self, closer: str, opener: Node) -> BashSyntaxError:
        if self.peek():
            return self.unexpected()
        return BashSyntaxError(f"`{closer}` is missing", opener.start, unfinished=self.stop == len(self.text))

    def unexpected(self) -> BashSyntaxError:
        if not self.peek():
            return BashSyntaxError("the command is not finished", len(self.text[: self.at].rstrip()), unfinished=True)
        token = self.match(TOKEN)
        return BashSyntaxError(f"unexpected `{token[0]}`" if token else "unexpected end of the line", self.at)

    def inner_script(self) -> Node:
        outer_heredocs, self.heredocs = self.heredocs, []
        script = self.script(may_be_empty=True)
        self.heredocs = outer_heredocs + self.heredocs
        return script

    def script(self, kind: str = "script", *, may_be_empty: bool = False) -> Node:
        node = Node(kind, self.at)
        self.descend()
        self.fill(node)
        self.depth -= 1
        if not node.children and not may_be_empty and self.peek():
            raise self.unexpected()
        return self.finish(node)

    def at_closer(self) -> bool:
        return not self.peek() or self.sees((")", ";;", ";&")) or self.keyword() in CLOSERS

    def fill(self, script: Node) -> None:
        self.skip_lines()
        while not self.at_closer():
            script.children.append(commands := self.and_or_list())
            if self.sees("&"):
                commands.children.append(self.operator("&"))
                commands.end = self.at
            elif self.sees(";") and not self.at_closer():
                self.at += 1
            elif not self.sees("\n") and not self.at_closer():
                raise self.unexpected()
            self.skip_blanks()
            ends_line = self.sees("\n")
            self.skip_lines()
            if ends_line and self.depth == 0:
                self.complete_lists = len(script.children)

    def operator(self, text: str) -> Node:
        return self.finish(Node("operator", self.at, value=text), text)

    def and_or_list(self) -> Node:
        node = Node("list", self.at, children=[self.pipeline()])
        while self.sees(("&&", "||")):
            node.children.append(self.operator(self.peek() * 2))
            self.skip_lines()
            node.children.append(self.pipeline())
        node.end = node.children[-1].end
        return node

    def pipeline(self) -> Node:
        node, prefix = Node("pipeline", self.at, self.at), ""
        while (word := self.keyword()) in ("!", "time") or (word, prefix) == ("-p", "time"):
            self.takes(prefix := word)
            node.operator, node.end = "!" if word == "!" else node.operator, self.at
            self.skip_blanks()
        if prefix and self.peek() in ("", "\n", ";"):
            return node
        node.children.append(self.command())
        while self.sees("|") and not self.sees("||"):
            self.at += 2 if self.sees("|&") else 1
            self.skip_lines()
            node.children.append(self.command())
        node.end = node.children[-1].end
        return node

    def command(self) -> Node:
        """Read one command, and the blanks after it."""
        start, keyword = self.at, self.keyword()
        if keyword in CLOSERS or keyword in ("in", "]]", "!"):
            raise self.unexpected()
        if self.takes("function"):
            self.skip_blanks()
            return self.function(start, self.required_word())
        if self.takes("coproc"):
            self.skip_blanks()
            self.at = name.end() if (name := self.match(NAMED_COPROC)) else self.at
            self.descend()
            body = self.command()
            self.depth -= 1
            return Node("coproc", start, body.end, [body])
        if keyword not in OPENERS and not self.sees("("):
            return self.simple_command()
        node = self.finish(self.compound_command(keyword))
        self.skip_blanks()
        while self.match(REDIRECT):
            node.children.append(self.redirect())
            node.end = self.at
            self.skip_blanks()
        return node

    def simple_command(self) -> Node:
        node = Node("command", self.at)
        assigns, named = True, False
        while True:
            if self.match(REDIRECT):
                node.children.append(self.redirect())
            elif assigns and (head := self.match(ASSIGNMENT)):
                node.children.append(self.assignment(head))
            elif self.at_word():
                word = self.word()
                if not node.children and self.match(EMPTY_BRACKETS):
                    return self.function(node.start, word)
                assigns, named = assigns if named else word.literal in DECLARERS, True
                node.children.append(word)
            elif node.children and not self.sees("("):
                return node
            else:
                raise self.unexpected()
            node.end = self.at
            self.skip_blanks()

    def at_word(self) -> bool:
        return self.peek() not in METACHARACTERS or self.sees(("<(", ">("))

    def required_word(self) -> Node:
        if not self.at_word():
            raise self.unexpected() if self.peek() else BashSyntaxError("unexpected end of the line", self.at)
        return self.word()

    def assignment(self, head: re.Match[str]) -> Node:
        node = Node("assignment", self.at, value=head[1])
        self.at = head.end()
        if not self.sees("("):
            node.children.append(self.word())
            return self.finish(node)
        array = Node("array", self.at)
        self.at += 1
        self.skip_lines()
        while not self.sees(")"):
            if not self.peek():
                raise self.unclosed("(", array.start)
            array.children.append(self.required_word())
            self.skip_lines()
        self.finish(array, ")")
        node.children.append(Node("word", array.start, array.end, [array]))
        return self.finish(node)

    def redirect(self) -> Node:
        head = self.match(REDIRECT)
        assert head
        node = Node("redirect", self.at, operator=head[1] or head[2])
        self.at = head.end()
        self.skip_blanks()
        word = self.required_word()
        if node.operator in ("<<", "<<-"):
            self.heredocs.append((node, word))
        else:
            node.children.append(word)
        return self.finish(node)

    def read_heredocs(self) -> None:
        waiting, self.heredocs = self.heredocs, []
        for redirect, word in waiting:
            spelling = self.text[word.start : word.end]
            delimiter = word.literal or re.sub(r"""['"\\]""", "", spelling)
            tabs = r"\t*" if redirect.operator == "<<-" else ""
            last_line = re.compile(f"^{tabs}{re.escape(delimiter)}$", re.MULTILINE)
            if not (end := last_line.search(self.text, self.at, self.stop)):
                raise self.unclosed(f"the here-document {delimiter}", redirect.start)
            body = Node("heredoc", self.at, end.end(), value=delimiter, operator="'" if spelling != delimiter else "")
            if body.operator:
                body.children.append(Node("literal", self.at, end.start(), value=self.text[self.at : end.start()]))
            else:
                outer_stop, self.stop = self.stop, end.start()
                body.children += self.quoted_parts("")
                self.stop = outer_stop
            redirect.value = spelling
            redirect.children.append(body)
            self.at = min(end.end() + 1, self.stop)

    def function(self, start: int, name: Node) -> Node:
        self.at = brackets.end() if (brackets := self.match(EMPTY_BRACKETS)) else self.at
        self.skip_lines()
        if self.keyword() not in OPENERS and not self.sees("("):
            raise self.unexpected()
        body = self.command()
        return Node("function", start, body.end, [body], value=name.literal or "")

    def compound_command(self, keyword: str) -> Node:
        if self.sees("((") and self.is_arithmetic(self.at):
            return Node("calculation", self.at, children=[self.arithmetic("((")])
        kinds = {"": "subshell", "{": "group", "[[": "test", "until": "while", "select": "for"}
        node = Node(kinds.get(keyword, keyword), self.at, operator=keyword)
        self.at += len(keyword) or 1
        getattr(self, f"rest_of_{node.kind}")(node)
        return node

    def rest_of_subshell(self, node: Node) -> None:
        node.children.append(self.script())
        if not self.sees(")"):
            raise self.missing(")", node)
        self.at += 1

    def rest_of_group(self, node: Node) -> None:
        node.children.append(self.script())
        self.expect("}", node)

    def rest_of_if(self, node: Node) -> None:
        while not node.children or self.takes("elif"):
            node.children.append(self.script("condition"))
            self.expect("then", node)
            node.children.append(self.script())
        if self.takes("else"):
            node.children.append(self.script())
        self.expect("fi", node)

    def rest_of_while(self, node: Node) -> None:
        node.children.append(self.script("condition"))
        self.loop_body(node)

    def rest_of_for(self, node: Node) -> None:
        self.skip_blanks()
        if self.sees("(("):
            node.children.append(self.arithmetic("(("))
        else:
            node.value = self.required_word().literal or ""
            self.skip_lines()
            if self.takes("in"):
                self.skip_blanks()
                while self.at_word():
                    node.children.append(self.word())
                    self.skip_blanks()
        self.skip_blanks()
        self.at += self.sees(";")
        self.skip_lines()
        if self.takes("{"):
            self.rest_of_group(node)
        else:
            self.loop_body(node)

    def loop_body(self, node: Node) -> None:
        self.expect("do", node)
        node.children.append(self.script())
        self.expect("done", node)

    def rest_of_case(self, node: Node) -> None:
        self.skip_blanks()
        node.children.append(self.required_word())
        self.skip_lines()
        self.expect("in", node)
        self.skip_lines()
        while self.peek() and self.keyword() != "esac":
            separator = "("
            while separator != ")":
                self.at += self.sees(separator)
                self.skip_blanks()
                node.children.append(self.required_word())
                self.skip_blanks()
                if (separator := self.peek()) not in ("|", ")"):
                    raise self.unexpected()
            self.at += 1
            node.children.append(self.script(may_be_empty=True))
            if not (end := self.match(CASE_END)):
                break
            self.at = end.end()
            self.skip_lines()
        self.expect("esac", node)

    def rest_of_test(self, node: Node) -> None:
        previous = ""
        self.skip_lines()
        while not self.takes("]]"):
            if self.peek() in ("", ";"):
                raise self.missing("]]", node)
            if self.at_word() or (previous == "=~" and self.sees("(")):
                node.children.append(word := self.word(regex=previous == "=~"))
                previous = self.text[word.start : word.end]
            else:
                self.at += 1
            self.skip_lines()
