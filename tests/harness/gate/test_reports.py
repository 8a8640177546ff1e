"""A page's text, and its name, stay text in every report."""

import json
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from doctorial.reports.annotations import to_annotation
from doctorial.reports.junit import checked_to_junit
from doctorial.reports.problems import Problem
from doctorial.reports.summary import to_summary
from doctorial.results.ledger import LedgerEntry
from doctorial.results.records import PageResult

AWKWARD = ["::warning file=x::y", "##[error]y", "%0A", "]]>", "</pre><img src=x>", "[a](b)", "\x1b[2J", "&#0;", "|"]
texts = st.lists(st.sampled_from([*AWKWARD, "\n", "\n\n", "\r", "\0", "\udc80", "\u2028", ","]) | st.text(max_size=3))
OUR_TAGS = {"body", "h3", "table", "tr", "th", "td", "pre", "code", "b", "details", "summary"}
REPORTS = ("--annotations", "--junit", "../j.xml", "--sarif", "../s.json", "--summary", "../s.md")
NAME = "::notice a,line=9::b\n::error::<i>%0A.md"


def commands_in(log):
    """What GitHub's runner would obey: (name, properties), in its current and its older syntax."""
    assert "##[" not in re.sub(r"(?m)^::.*", "", log)
    found = (re.match(r"\s*::(\S+?)(?: (.*?))?::", line) for line in re.split(r"\r\n|\r|\n", log))
    pairs = ((match[1], [pair.split("=", 1) for pair in (match[2] or "").split(",")]) for match in found if match)
    return [(name, {pair[0]: unquote(pair[-1]) for pair in properties}) for name, properties in pairs]


def tags_in(summary):
    page = ElementTree.fromstring(f"<body>{MarkdownIt().enable('table').render(summary)}</body>")
    return {element.tag for element in page.iter()}


@pytest.mark.parametrize(("command", "line"), [("run", 3), ("check", 3)])
def test_a_page_cannot_forge_an_annotation_or_break_a_report(site, command, line):
    words = " ".join(f"'{text}'" for text in AWKWARD)
    printing = f"printf '%s\\n\\n\\r' {words}; printf '\\0\\377'"
    site.write(f"```bash {{.test}}\n{printing}\n{printing}; A = {words}\n```\n", NAME)
    outcome = site.command(command, NAME, *REPORTS, *["--cluster", "local", "-v"] * (command == "run"))
    assert outcome.status == 1
    ((name, properties),) = commands_in(outcome.said)
    assert (name, properties["file"], properties["line"]) == ("error", NAME, str(line))
    assert ElementTree.parse("../j.xml").getroot().get("failures") == "1"
    (result,) = json.loads(Path("../s.json").read_text())["runs"][0]["results"]
    assert unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == NAME
    assert "](" not in result["message"]["text"]
    assert tags_in(Path("../s.md").read_text()) <= OUR_TAGS


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_refusal_cannot_forge_one_either(site, command):
    site.write('---\ntutorial: {requires: ["x\\n::warning::y\\npage.md:9: z"]}\n---\n```bash {.test}\ntrue\n```\n')
    said = site.command(command, "page.md", *REPORTS).said
    assert [(name, properties["line"]) for name, properties in commands_in(said)] == [("error", "2")]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(texts.map("".join))
def test_any_text_stays_text(text):
    problem = Problem(f"a{text}".replace("\0", ""), 1, "rule", "error", text, text)
    annotation = to_annotation(problem, Path.cwd())
    assert len(annotation.splitlines()) == 1 and len(commands_in(annotation)) == 1
    assert commands_in(annotation)[0][1].keys() <= {"file", "line", "title"}
    assert ElementTree.fromstring(checked_to_junit([], [problem]).encode()).get("failures") == "1"
    page = PageResult(text, text, "failed", ledger=(LedgerEntry("not checked", text),))
    assert tags_in(to_summary("title", [text], [page], [problem], Path.cwd())) <= OUR_TAGS


def test_each_missing_value_is_annotated_where_it_is_needed(site):
    site.step("echo <FIRST_VALUE>\necho <SECOND_VALUE>")
    said = site.run("page.md", "--annotations").said
    assert [properties["line"] for _, properties in commands_in(said)] == ["2", "3"]


def test_a_refusal_with_no_file_is_an_unsuccessful_invocation(site):
    site.step("true")
    assert site.run("page.md", *REPORTS, cluster="nowhere").status == 2
    (run,) = json.loads(Path("../s.json").read_text())["runs"]
    assert not run["results"] and not run["invocations"][0]["executionSuccessful"]
    assert "nowhere" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_a_secret_reaches_no_report(site):
    site.step('echo "$API_TOKEN"; false')
    said = site.run("page.md", "--set", "API_TOKEN=very-private", *REPORTS).said
    everything = said + "".join(Path(name).read_text() for name in REPORTS[2::2])
    assert "***" in everything and "very-private" not in everything


def test_a_summary_is_added_to_and_stays_under_githubs_limit(site):
    site.step("true")
    site.write("Earlier.\n", "../s.md")
    site.run("page.md", "--summary", "../s.md")
    assert Path("../s.md").read_text().startswith("Earlier.\n\n### doctorial run: passed")
    many = [Problem("a.md", 1, "rule", "error", "<é" * 5000)] * 1000
    summary = to_summary("title", ["<" * 100_000], [], many, Path.cwd())
    assert len(summary.encode()) < 1 << 20 and "more." in summary


def test_errors_in_changed_files_are_annotated_first(repository):
    repository.write("```bash\nbash tools/go.sh\n```\n", "docs/a.md")
    repository.write("true\n", "tools/go.sh")
    repository.branch()
    repository.git("mv", "tools/go.sh", "tools/start.sh")
    repository.write("```bash\nexport A = 1\n```\n", "docs/z.md")
    found = commands_in(repository.check("--annotations").said)
    assert [properties["file"] for _, properties in found] == ["docs/z.md", "docs/a.md"]
