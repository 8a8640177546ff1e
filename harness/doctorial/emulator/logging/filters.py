"""The Logging query language. NOT binds tightest, then OR, then AND, which may be left out."""

import re
from collections.abc import Callable
from functools import partial

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.logging.comparisons import InvalidFilter, Test, compare, in_log, search

LONGEST_FILTER, DEEPEST_NESTING = 20_000, 100
STRING = r'"(?:[^"\\]|\\.)*"'
BARE = r"""[^\s()"'=<>!:~,]+"""
SPACE = re.compile(r"(?:\s|--.*)*")
KEY = rf"[\w@/-]+|{STRING}"
COMPARISON = re.compile(rf"((?:{KEY})(?:\.(?:{KEY}))*)\s*(=~|!~|!=|<=|>=|[=<>:])")
FUNCTION = re.compile(r"(\w+)\(")
VALUE = re.compile(rf"{STRING}|{BARE}", re.DOTALL)
NEGATION = re.compile(r"NOT(?=[\s(])|-(?=[^\s\d])")
AND, OR = (re.compile(rf'{word}(?![^\s("])') for word in ("AND", "OR"))
OPEN, CLOSE = re.compile(r"\("), re.compile(r"\)")
OTHER_FUNCTIONS = ("search", "sample", "source", "ip_in_net", "cast", "regexp_extract", "time_zone", "extract")

# Makes the test for one value, which still has its quotes. Inside `field=(a OR b)` it is that field's.
Leaf = Callable[[str], Test]


def compile_filter(text: str) -> Test:
    """Raises InvalidFilter for what the service refuses, and NotModelled for what it has and this lacks."""
    if len(text) > LONGEST_FILTER:
        raise InvalidFilter(f"The filter is longer than {LONGEST_FILTER} characters.")
    parser = Parser(text)
    if parser.at_end():
        return lambda _: True
    test = parser.conjunction(None)
    if not parser.at_end():
        raise parser.error("this ) closes nothing")
    return test


class Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.depth = text, 0, 0

    def at_end(self) -> bool:
        if space := SPACE.match(self.text, self.at):
            self.at = space.end()
        return self.at == len(self.text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if self.at_end() or not (found := pattern.match(self.text, self.at)):
            return None
        self.at = found.end()
        return found

    def error(self, problem: str) -> InvalidFilter:
        line, column = self.text.count("\n", 0, self.at) + 1, self.at - self.text.rfind("\n", 0, self.at)
        return InvalidFilter(f"Unparseable filter: syntax error at line {line}, column {column}: {problem}.")

    def conjunction(self, leaf: Leaf | None) -> Test:
        tests = [self.disjunction(leaf)]
        while not self.at_end() and self.text[self.at] != ")":
            self.take(AND)
            tests.append(self.disjunction(leaf))
        return tests[0] if len(tests) == 1 else lambda entry: all(test(entry) for test in tests)

    def disjunction(self, leaf: Leaf | None) -> Test:
        tests = [self.negation(leaf)]
        while self.take(OR):
            tests.append(self.negation(leaf))
        return tests[0] if len(tests) == 1 else lambda entry: any(test(entry) for test in tests)

    def negation(self, leaf: Leaf | None) -> Test:
        if not self.take(NEGATION):
            return self.term(leaf)
        test = self.term(leaf)
        return lambda entry: not test(entry)

    def term(self, leaf: Leaf | None) -> Test:
        if self.take(OPEN):
            self.depth += 1
            if self.depth > DEEPEST_NESTING:
                raise self.error("the brackets are nested too deeply")
            test = self.conjunction(leaf)
            self.close()
            self.depth -= 1
            return test
        if leaf:
            return leaf(self.value())
        if found := self.take(COMPARISON):
            return self.term(partial(compare, re.findall(KEY, found[1]), found[2]))
        if found := self.take(FUNCTION):
            return self.function(found[1])
        return search(self.value())

    def function(self, name: str) -> Test:
        if name.lower() in OTHER_FUNCTIONS:
            raise NotModelled(f"the function {name}() in a log filter", "Compare a field, with =, : or =~.")
        if name.lower() != "log_id":
            raise self.error(f"there is no function {name}()")
        test = in_log(self.value())
        self.close()
        return test

    def close(self) -> None:
        if not self.take(CLOSE):
            raise self.error("expected )")

    def value(self) -> str:
        if not (found := self.take(VALUE)) or found[0] in ("AND", "OR", "NOT"):
            raise self.error("expected a value; put one with special characters in double quotes")
        return found[0]
