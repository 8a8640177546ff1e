"""The `--junit` report: a suite for each page and variant, and a case for each step."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.reports.results import PageResult, RunResult
from harness.reports.text import CONTROL, describe_failure, describe_ledger


def to_junit(result: RunResult) -> str:
    root = Element("testsuites", name="doctorial")
    root.extend(map(_suite, result.pages))
    if result.refusal:
        _add_error(SubElement(root, "testsuite", name="doctorial"), "refused", result.refusal)
    for element in (root, *root):
        for attribute, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
        element.set("skipped", str(len(list(element.iter("skipped")))))
    indent(root)
    # XML cannot hold control characters, even escaped.
    return CONTROL.sub("?", tostring(root, encoding="unicode", xml_declaration=True)) + "\n"


def _suite(page: PageResult) -> Element:
    suite = Element("testsuite", name=page.title, time=f"{page.seconds:.3f}")
    for step in page.steps:
        name = step.id if step.path == page.path else f"{step.path}#{step.id}"
        case = SubElement(suite, "testcase", classname=page.title, name=name, file=step.path, line=str(step.line))
        case.set("time", f"{step.seconds:.3f}")
        if step.failure:
            SubElement(case, "failure", message=step.failure.message).text = describe_failure(step.failure)
        elif step.status != "passed":
            SubElement(case, "skipped", message=step.note or "not run")
    if page.status in ("failed", "interrupted", "not-run") and not page.failures:
        _add_error(suite, page.status, "\n".join(page.notes) or page.status)
    SubElement(suite, "system-out").text = "\n".join([*describe_ledger(page), *page.notes, page.archive or ""])
    return suite


def _add_error(suite: Element, name: str, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.get("name", ""), name=name)
    SubElement(case, "error", message=message.partition("\n")[0]).text = message
