"""MDX pages, and tabs that are elements."""

import pytest

from doctorial.checks import check_pages
from doctorial.cli import main
from doctorial.errors import Refusal
from doctorial.pages import is_meant_to_run, read_page

LS = "```bash\nls\n```\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="page.mdx"):
        (tmp_path / name).write_text(text)
        return read_page(tmp_path / name)

    return read


def test_a_comment_tags_the_next_block(read):
    page = read("import A from './a';\n\n{/* test: #one timeout=5s */}\n\n```bash title=\"a b\" {1,3-4}\nls\n```\n")
    (block,) = page.blocks
    assert (block.tags.id, block.tags.timeout, block.lines[0].number) == ("one", 5, 6)


def test_a_comment_may_hold_a_hidden_step_and_hides_other_blocks(read):
    (block,) = read(f"{{/* test\necho '-->'\n*/}}\n\n{{/*\n{LS}*/}}\n").blocks
    assert (block.hidden, block.text, block.lines[0].number) == (True, "echo '-->'\n", 2)


@pytest.mark.parametrize("margin", ["    ", "\t\t"])
@pytest.mark.parametrize("comment", ["", "{/* test */}\n"])
def test_a_block_right_under_an_indented_element_is_read(read, margin, comment):
    inside = "".join(margin + line for line in f"Run:\n{comment}{LS}".splitlines(keepends=True))
    (block,) = read(f'Title\n---\n\n<Steps>\n  <Step title="A">\n{inside}  </Step>\n</Steps>\n').blocks
    assert (block.text, block.is_run, block.heading) == ("ls\n", bool(comment), "Title")


@pytest.mark.parametrize("comment", ["{/** test */}", "{\n  /* test */\n}", "{\n/* test: timeout=1s */\n}"])
def test_a_tag_in_another_comment_of_javascript_is_refused(read, comment):
    with pytest.raises(Refusal, match="unknown comment tag"):
        read(f"# Title\n\ntext\n\n{comment}\n\n{LS}")


def test_indented_text_is_not_code_and_an_indented_fence_is(read):
    text = "<Steps>\n    <Step>\n\n        run it\n\n        {/* test */}\n        ```bash\n        ls\n        ```\n"
    (block,) = read(f"{text}    </Step>\n</Steps>\n").blocks
    assert (block.text, block.is_run) == ("ls\n", True)


@pytest.mark.parametrize(
    "comment", ["{/* Test */}", "{/_ test _/}", "{ /* test */ }", "{/* test: timeout=1s", "Then: {/* test */}"]
)
def test_a_near_tag_is_refused_in_the_spelling_of_mdx(read, tmp_path, comment):
    with pytest.raises(Refusal) as refusal:
        read(f"# Title\n\n{comment}\n\n{LS}")
    assert refusal.value.line == 3
    assert "<!--" not in str(refusal.value)
    assert is_meant_to_run(tmp_path / "page.mdx")


def test_an_imported_page_with_steps_is_refused(read):
    read(f"{{/* test */}}\n{LS}", "_setup.mdx")
    with pytest.raises(Refusal, match="has tagged blocks"):
        read("import Setup from './_setup.mdx';\n\n<Setup />\n")


def tabs_of(page):
    sets = list(dict.fromkeys(tab.among for block in page.blocks for tab in block.tabs))
    return ["/".join(f"{sets.index(tab.among)}{tab.label}" for tab in block.tabs) for block in page.blocks]


@pytest.mark.parametrize("name", ["page.mdx", "page.md"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '<hfoptions id="x">\n<hfoption id="a">\n\n@\n</hfoption>\n<hfoption id="b">\n@</hfoption>\n</hfoptions>\n@',
            "0a 0b ",
        ),
        ('<hfoptions id="x">\n<hfoption id="a">\n@<hfoption id="a">\n@</hfoptions>\n@', "0a 0a (2) "),
        (
            '<Tabs>\n  <TabItem value="a"\n    label="A">\n@  </TabItem>\n<!-- b -->\n'
            '<TabItem value="b">\n@</TabItem></Tabs>',
            "0A 0b",
        ),
        (
            '<Tabs><TabItem value="a">\n@</TabItem><TabItem value="b">\n@</TabItem></Tabs>\n'
            '<Tabs><TabItem value="c">\n@',
            "0a 0b 1c",
        ),
        ('<Tabs>\n<Tab title="a">\n<Tabs>\n<Tab title="x">\n@</Tab>\n</Tabs>\n@</Tab>\n</Tabs>\n', "0a/1x 0a"),
        ('<Tabs>\n<TabItem value="a">Nothing.</TabItem>\n<TabItem value="b">\n@</TabItem>\n</Tabs>\n', "0b"),
    ],
)
def test_elements_are_tabs(read, name, text, expected):
    page = read("# Title\n\nText.\n\n" + text.replace("@", LS), name)
    assert " ".join(tabs_of(page)) == expected
    assert all(page.lines[block.lines[0].number - 1].text == "ls" for block in page.blocks)


def test_a_comment_silences_a_rule(read, tmp_path):
    block = '```bash\necho "open\n```\n'
    page = read(f"{{/* doctorial: ignore unbalanced-quotes */}}\n{block}\n{block}")
    assert [one.line for one in check_pages([page.path], tmp_path)] == [7]


@pytest.mark.parametrize(("word", "status"), [("one", 0), ("two", 1)])
def test_a_page_runs(read, tmp_path, monkeypatch, word, status):
    monkeypatch.chdir(tmp_path)
    expected = f"{{/* test: .expect */}}\n```text\n{word}\n```\n"
    read(f"{{/* test\nWORD=one\n*/}}\n\n{{/* test */}}\n```bash\necho $WORD\n```\n\n{expected}")
    assert main(["run", "page.mdx", "--cluster", "local"]) == status
