"""A change that leaves a page's run as it was runs nothing."""

import json

import pytest

STEP = "```bash {.test}\nmake\n```\n"
EVERY = ["docs/a.md", "docs/b.md", "docs/first.md"]


@pytest.fixture
def docs(repository):
    repository.write(f'---\ntutorial: {{requires: [first]}}\n---\n# A\n\n{STEP}\n--8<-- "parts/x.md"\n', "docs/a.md")
    repository.page("docs/b.md", "docker build .")
    repository.write("FROM python\nCOPY . .\n", "Dockerfile")
    repository.write(STEP, "docs/first.md")
    repository.write(STEP, "parts/x.md")
    return repository


@pytest.mark.parametrize("name", ["docs/a.md", "docs/first.md", "parts/x.md"])
@pytest.mark.parametrize("more", ["\nA sentence.\n", "\n## Next\n\n```bash\nuntagged\n```\n"])
def test_prose_of_a_page_its_prerequisite_or_its_include_runs_nothing(docs, name, more):
    docs.branch()
    docs.append(name, more)
    selection = docs.selection()
    assert (selection.pages, selection.vanished) == ([], [])


def test_other_line_endings_run_nothing_and_the_page_is_still_checked(docs):
    docs.branch()
    page = docs.root / "docs/b.md"
    page.write_bytes(b"\xef\xbb\xbf" + (page.read_bytes() + b"\n```bash\nexport A = 1\n```\n").replace(b"\n", b"\r\n"))
    outcome = docs.run("--junit", "report.xml")
    assert outcome.status == 0 and "docs/b.md changed only in its prose" in outcome.said
    assert [one["path"] for one in docs.check().report["findings"]] == ["docs/b.md"]


def test_check_reads_a_page_again_when_one_that_it_sends_its_readers_to_is_edited(repository):
    repository.write("```bash\nexport RUN=1\n```\n", "docs/setup.md")
    repository.write("First follow [the setup](setup.md).\n\n```bash\necho $RUN\n```\n", "docs/a.md")
    repository.page("docs/b.md")
    repository.branch()
    repository.write("Nothing.\n", "docs/setup.md")
    said = repository.check().said
    assert "Selected docs/a.md" in said and "docs/b.md" not in said


@pytest.mark.parametrize(
    ("name", "old", "new", "pages"),
    [
        ("parts/x.md", "make", "make all", ["docs/a.md"]),
        ("docs/first.md", "{.test}", "{.test exit=2}", ["docs/a.md", "docs/first.md"]),
        ("docs/a.md", "requires: [first]", "timeout: 1m", ["docs/a.md"]),
        ("docs/a.md", '--8<-- "parts/x.md"', "", ["docs/a.md"]),
    ],
)
def test_what_alters_a_run_selects_the_page(docs, name, old, new, pages):
    docs.branch()
    docs.write((docs.root / name).read_text().replace(old, new), name)
    assert docs.selected() == pages


def test_steps_that_move_out_of_an_include_into_the_page_run_nothing(docs):
    docs.branch()
    docs.write((docs.root / "docs/a.md").read_text().replace('--8<-- "parts/x.md"', STEP), "docs/a.md")
    assert docs.selected() == []


def test_a_page_is_selected_when_a_glob_that_it_includes_loses_a_file(repository):
    docs = repository
    docs.page("parts/x.md")
    docs.write('{% include-markdown "../parts/*.md" %}\n', "docs/c.md")
    docs.write("plugins: [include-markdown]\n", "mkdocs.yml")
    docs.page("parts/y.md", "echo more")
    docs.branch()
    docs.git("rm", "parts/y.md")
    assert docs.selected() == ["docs/c.md"]


def test_a_page_whose_script_reads_another_is_selected_by_its_prose(docs):
    docs.write("open('docs/b.md')\n", "count.py")
    docs.page("docs/c.md", "python3 count.py")
    docs.branch()
    docs.append("docs/b.md", "Words\n")
    assert docs.selected() == ["docs/c.md"]


def test_a_page_that_names_another_is_selected_by_its_prose(docs):
    docs.page("docs/c.md", "grep -c Title docs/*.md")
    docs.branch()
    docs.append("docs/b.md", "Words\n")
    assert docs.selected() == ["docs/c.md"]


CONFIG = """\
exclude: [docs/old]
pages: {docs/b.md: {timeout: 1m}}
clusters: {emulated: {values: {A: 1.0}}, other: {kind: local}}
"""


@pytest.mark.parametrize(
    ("old", "new", "pages"),
    [
        ("pages:", "# A remark\npages:", []),
        ("{kind: local}", "{kind: emulated}", []),
        ("1m", "2m", ["docs/b.md"]),
        ("docs/b.md", "docs/first.md", EVERY),
        ("[docs/old]", "[]", ["docs/old/c.md"]),
        ("1.0", "1.00", EVERY),
    ],
)
def test_a_config_change_selects_the_pages_whose_runs_it_may_alter(docs, old, new, pages):
    docs.page("docs/old/c.md")
    docs.write(CONFIG, "doctorial.yaml")
    docs.branch()
    docs.write(CONFIG.replace(old, new), "doctorial.yaml")
    assert docs.selected() == pages


def test_a_config_that_could_not_be_read_at_the_base_selects_every_page(docs):
    docs.write("clusters: [", "doctorial.yaml")
    docs.branch()
    docs.write("", "doctorial.yaml")
    assert docs.selected() == EVERY


def test_a_change_to_the_baseline_selects_the_pages_whose_entries_changed(docs):
    def record(*entries):
        rest = dict.fromkeys(("variant", "text", "place", "message", "output"), "")
        known = [{"path": path, "cluster": cluster, **rest} for path, cluster in entries]
        docs.write(json.dumps({"version": 1, "accepted": [], "known": known}), "doctorial-baseline.json")

    record(("docs/a.md", "emulated"), ("docs/b.md", "emulated"))
    docs.branch()
    record(("docs/a.md", "emulated"), ("docs/first.md", "local"))
    assert docs.selected() == ["docs/b.md"]
    docs.git("rm", "-f", "doctorial-baseline.json")
    assert docs.selected() == ["docs/a.md", "docs/b.md"]
