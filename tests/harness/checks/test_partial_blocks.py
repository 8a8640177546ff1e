"""A slip is an error only in code that is all there, or that is tagged."""

import pytest

ANNOTATED = "serve \\\n  # the data\n  data=a \\\n  steps=1"


@pytest.mark.parametrize("end", [" \\\n  ...", " \\\n  ... # see run.sh", " \\\n  # ... more in run.sh", " ..."])
def test_a_comment_in_an_abridged_command_is_a_warning(repo, end):
    assert [one.severity for one in repo.check(ANNOTATED + end)] == ["warning"]
    assert repo.check_page(f"```bash {{.test}}\n{ANNOTATED}{end}\n```\n")[0].severity == "error"


@pytest.mark.parametrize("start", ["", "export KEY=...\n", "# This takes a while ...\n", "ls a/.../b\n"])
def test_other_dots_leave_a_command_whole(repo, start):
    assert [one.severity for one in repo.check(start + ANNOTATED)] == ["error"]


@pytest.mark.parametrize(("title", "severity"), [("run.sh (excerpt)", "warning"), ("run.sh", "error")])
def test_a_title_may_call_a_block_an_excerpt(repo, title, severity):
    assert [one.severity for one in repo.check_page(f'```bash title="{title}"\n{ANNOTATED}\n```\n')] == [severity]


def test_the_comments_of_an_abridged_block_are_one_finding(repo):
    first, second = repo.check(f"{ANNOTATED} \\\n\n  # the model\n  size=1 \\\n  # its type\n  kind=a \\\n  ...")
    assert first.cause == second.cause != ""


@pytest.mark.parametrize("line", ["a=1 \\ ", "a=1 # why \\"])
def test_a_line_that_was_meant_to_continue_is_an_error_even_there(repo, line):
    assert [one.severity for one in repo.check(f"serve \\\n  ... \\\n  {line}\n  b=2")] == ["error"]


@pytest.mark.parametrize(
    "commands",
    [
        "# first\na.b=0 \\\n# second\na.c=1",
        "# first\n--fast \\\n# second\n--steps 1",
        "--fast \\  # why\n--steps 1",
        "(worker pid=31) 2030-01-02 10:11:12 | INFO | up: url=http://a, all=['b']",
        "serve \\\n  --a 1 \\\n  ... (other arguments)",
        "DATA=a\nOUT=b\nserve $DATA \\\n  ...",
        "DATA=a\nMODEL_ARGS=(\n  --a $DATA\n)\nserve $DATA",
    ],
)
def test_what_is_shown_to_explain_is_no_finding(repo, commands):
    assert repo.found(commands) == ""


def test_settings_that_only_build_each_other_show_a_file(repo):
    settings = "```bash\nNAME=a\nDATA=data/$NAME\nHOSTS=1\n```\n\n"
    assert repo.found_on_page(f"{settings}```bash\nserve\n```\n") == ""
    assert "variable-unused" in repo.found_on_page(f"{settings}```bash\nserve $DATA\n```\n")


@pytest.mark.parametrize(
    ("tags", "under", "severity"), [("", "\n", "warning"), ("", "", "error"), (" {.test}", "\n", "error")]
)
def test_a_blank_line_ends_a_command_with_a_last_backslash(repo, tags, under, severity):
    (finding,) = repo.check_page(f"```bash{tags}\nserve \\\n  --a 1 \\\n{under}```\n")
    assert (finding.rule, finding.severity) == ("dangling-backslash", severity)


@pytest.mark.parametrize(
    ("tags", "start", "severity"), [("", "", "warning"), ("", "import os\n", "error"), (" {.test}", "", "error")]
)
def test_python_without_imports_may_be_a_sketch(repo, tags, start, severity):
    (finding,) = repo.check_page(f"```python{tags}\n{start}job = Job(\n    a=1\n    b=2,\n)\n```\n")
    assert (finding.rule, finding.severity) == ("python-syntax", severity)


@pytest.mark.parametrize(
    ("text", "expected"), [("A=1 source base.sh\n", ""), (". base.sh\n", ""), ("A=1\n", "variable-never-set:2?")]
)
def test_a_sourced_file_that_sources_another_may_set_anything(repo, text, expected):
    repo.write({"env.sh": text})
    assert repo.found("source env.sh\nserve $DATA") == expected


@pytest.mark.parametrize(("words", "count"), [("Set `DATA` first.", 0), ("Start it.", 1)])
def test_the_words_of_an_included_file_count(repo, words, count):
    repo.write({"part.md": f"{words}\n\n```bash\nserve $DATA\n```\n"})
    assert len(repo.check_page("```{include} ../part.md\n```\n")) == count


@pytest.mark.parametrize(
    ("lead", "severity"),
    [
        ("Here is an excerpt of `run.sh`:", "warning"),
        ("The relevant part of the script is:", "warning"),
        ("### Why does this fail?", "warning"),
        ("**这个命令为什么报错\uff1f**", "warning"),
        ("### How do I train?", "error"),
        ("If that fails, run:", "error"),
    ],
)
@pytest.mark.parametrize(("language", "code"), [("bash", ANNOTATED), ("python", "import os\nrun(a=1 b=2)")])
def test_the_line_above_may_say_that_a_block_is_not_for_typing(repo, lead, severity, language, code):
    for tags, expected in (("", severity), (" {.test}", "error")):
        assert [one.severity for one in repo.check_page(f"{lead}\n\n```{language}{tags}\n{code}\n```\n")] == [expected]


@pytest.mark.parametrize(
    ("last", "severity"), [("<other args>", "warning"), ("# other options ...", "warning"), ("<DATA>", "error")]
)
def test_words_may_stand_for_the_rest_of_a_command(repo, last, severity):
    assert repo.check(f"{ANNOTATED} \\\n  {last}")[0].severity == severity


@pytest.mark.parametrize(
    ("tags", "start", "between", "severity"),
    [
        ("", "import os\n", "", "error"),
        ("", "", "", "warning"),
        ("", "import os\n", "  # or", "warning"),
        ("", "import os\n", "\n    # On a small host", "warning"),
        (" {.test}", "", "  # or", "error"),
    ],
)
def test_a_repeated_keyword_may_offer_a_choice(repo, tags, start, between, severity):
    (finding,) = repo.check_page(f"```python{tags}\n{start}Job(\n    a=1,{between}\n    a=2,\n)\n```\n")
    assert (finding.rule, finding.severity) == ("python-syntax", severity)
