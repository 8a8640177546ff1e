"""A file that is written ahead must never run in place of another statement."""

import pytest

from doctorial.pages.model import Line
from doctorial.plan import Statement
from doctorial.shell.sources import StatementFiles


def statements(*texts):
    return [Statement(text, (Line(text, "page.md", number),)) for number, text in enumerate(texts, 1)]


def file_of(sources, statement):
    return (sources.folder / str(sources.key(statement))).read_text()


@pytest.fixture
def sources(tmp_path):
    return StatementFiles(tmp_path / "statements")


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (0, 0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_the_files_are_the_same_whatever_was_foreseen(sources, tmp_path, order):
    page = statements("echo $first", "echo $second and more text", "echo $third")
    unaware = StatementFiles(tmp_path / "unaware")
    sources.foresee(page)
    for index in order:
        assert file_of(sources, page[index]) == file_of(unaware, page[index])
        sources.draft_after(page[index])
    assert sources.statements == unaware.statements


def test_a_function_that_was_only_drafted_is_not_the_latest(sources):
    page = statements("f() { echo old; }", "f() { echo new; }")
    sources.foresee(page)
    sources.key(page[0])
    sources.draft_after(page[0])
    assert "echo new" in (sources.folder / "1").read_text()
    assert sources.definitions()["f"].text == page[0].text


def test_a_long_statement_is_not_drafted_on_the_time_of_the_one_before(sources):
    page = statements("echo one", "echo" + " $HOME" * 1000)
    sources.foresee(page)
    sources.key(page[0])
    sources.draft_after(page[0])
    assert not (sources.folder / "1").exists()
    assert file_of(sources, page[1]).count("$HOME") == 1000


def test_a_draft_that_cannot_be_written_fails_its_own_statement(sources):
    page = statements("echo one", "echo two")
    sources.foresee(page)
    sources.key(page[0])
    (sources.folder / "1").mkdir()
    sources.draft_after(page[0])
    with pytest.raises(IsADirectoryError):
        sources.key(page[1])
