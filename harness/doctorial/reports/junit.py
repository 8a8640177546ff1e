"""The `--junit` report: a suite for each page and variant, and a case for each step."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from doctorial.reports.problems import REFUSED, Problem
from doctorial.reports.text import CONTROL, describe_blocks, describe_failure, describe_ledger, describe_tries, headline
from doctorial.results.records import PageResult, RunResult

TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
# Each step of such a page may have passed, so a case of its own says that the page has not.
NO_PASS = {
    "rehearsed": "the page was rehearsed, and has not passed",
    "kept": "the page's cleanup has not run",
    "skipped": "the page was skipped",
}


def to_junit(result: RunResult) -> str:
    root = Element("testsuites", name="doctorial")
    root.extend(map(_suite, result.pages))
    if refusal := "\n".join(str(one.refusal) for one in result.refused if not one.page):
        _add_error(SubElement(root, "testsuite", name="doctorial"), "refused", refusal)
    return _document(root)


def checked_to_junit(pages: Sequence[str], problems: Sequence[Problem]) -> str:
    """For `check`: a failed case for each error, and a passed one for each page that has none."""
    root = Element("testsuites", name="doctorial check")
    by_page: dict[str, list[Problem]] = {page: [] for page in pages}
    for problem in problems:
        by_page.setdefault(problem.path or "doctorial", []).append(problem)
    for page, own in by_page.items():
        suite = SubElement(root, "testsuite", name=page)
        for error in (problem for problem in own if problem.severity == "error"):
            name = f"{error.rule} at line {error.line}"
            case = SubElement(suite, "testcase", classname=page, name=name, file=page, line=str(error.line))
            SubElement(case, "error" if error.rule == REFUSED else "failure", message=error.message).text = error.text
        if not len(suite):
            SubElement(suite, "testcase", classname=page, name="check", file=page)
        warnings = (f"{page}:{one.line}: {one.message} [{one.rule}]" for one in own if one.severity != "error")
        SubElement(suite, "system-out").text = "\n".join(warnings)
    return _document(root)


def _document(root: Element) -> str:
    for element in (root, *root):
        for attribute, tag in TOTALS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    # XML cannot hold control characters, even escaped.
    return CONTROL.sub("?", tostring(root, encoding="unicode", xml_declaration=True)) + "\n"


def _suite(page: PageResult) -> Element:
    suite = Element("testsuite", name=page.title, time=f"{page.seconds:.3f}")
    for step in page.steps:
        name = step.id if step.path == page.path else f"{step.path}#{step.id}"
        case = SubElement(suite, "testcase", classname=page.title, name=name, file=step.path, line=str(step.line))
        case.set("time", f"{step.seconds:.3f}")
        if failure := step.failure:
            tag, prefix = ("skipped", "known failure: ") if page.status == "known" else ("failure", "")
            outcome = SubElement(case, tag, message=prefix + headline(failure), type=failure.cause)
            outcome.text = describe_failure(failure)
        elif step.status != "passed":
            SubElement(case, "skipped", message=step.note or "not run")
        elif step.rehearsed:
            SubElement(case, "skipped", message="rehearsed: some of it was not run")
    if page.status in NO_PASS:
        case = SubElement(suite, "testcase", classname=page.title, name=page.status, file=page.path)
        SubElement(case, "skipped", message=NO_PASS[page.status]).text = "\n".join(page.notes)
    if page.status in ("failed", "refused", "interrupted", "not-run") and not page.failures:
        _add_error(suite, page.status, "\n".join(page.notes) or page.status)
    if page.archive_error:
        _add_error(suite, "archive", f"a run did not reach its archive: {page.archive_error}")
    heading = ", ".join(filter(None, (page.outcome, describe_blocks([page]))))
    lines = [heading, *describe_tries(page), *describe_ledger(page), *page.notes, page.archive or ""]
    SubElement(suite, "system-out").text = "\n".join(lines)
    return suite


def _add_error(suite: Element, name: str, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.get("name", ""), name=name)
    SubElement(case, "error", message=message.partition("\n")[0]).text = message
