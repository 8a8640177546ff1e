"""The newer options of a tag, a page's fingerprint, and which of its blocks a reader types."""

import pytest

from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.pages import read_page
from doctorial.pages.model import Tags

PAGE = """---
tutorial:
  watch: [src]
  vars: {N: {default: 1, help: Steps}}
---
# Train

Words.

```bash {.test #a}
make
```

```text {.expect}
done
```

```bash
untagged
```

=== "One"

    ```python {.test skip="slow"}
    train()
    ```

<!-- test
hidden
-->
"""


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ('```python {.test skip="needs a GPU"}\n```', Tags("test", skip="needs a GPU")),
        ('<!-- test: .cleanup skip="by hand" -->\n```\n```', Tags("cleanup", skip="by hand")),
        ("```bash {.test workload=stopped}\n```", Tags("test", workload_stopped=True)),
        ('```bash {.test literal="<EOS>, <my tag>"}\n```', Tags("test", literal=("<EOS>", "<my tag>"))),
        ("```text {.expect order=any}\n```", Tags("expect", any_order=True)),
        ("```sh {.test order=any}\n$ ls\n```", Tags("test", any_order=True)),
    ],
)
def test_options_are_read(site, text, tags):
    assert read_page(site.write(text)).blocks[0].tags == tags


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("skip", "Give the reason"),
        ("skip=true", "Give the reason"),
        ('skip=" "', "Give the reason"),
        ("workload=stoped", "Did you mean stopped?"),
        ("order=any", "belongs on a console block, a `>>>` session or .expect"),
        ('literal=""', "<EOS>"),
    ],
)
def test_a_wrong_option_is_refused(site, options, words):
    with pytest.raises(Refusal) as refusal:
        read_page(site.step("make", options))
    assert words in refusal.value.fix


def fingerprint(site, text, name="page.md"):
    return read_page(site.write(text, name), find_project().reading).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [("Words.", "Other\n\nwords."), ("Train", "Fit"), ("untagged", "x"), ("Steps", "x"), ("slow", "x"), ("src", "x")],
)
def test_prose_and_place_leave_the_fingerprint_alone(site, old, new):
    assert fingerprint(site, PAGE) == fingerprint(site, PAGE.replace(old, new), "docs/moved.md")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("make", "make all"),
        ("#a", "#a exit=1"),
        ("done", "ok"),
        ("```bash\n", "```bash {.test}\n"),
        ("One", "Two"),
        ("hidden", "x"),
        ("default: 1", "default: 2"),
        ("watch: [src]", "timeout: 1m"),
        ("watch: [src]", "clusters: [local]"),
        ("watch: [src]", "requires: [a.md]"),
        ("watch: [src]", "installed: [jax]"),
        ("watch: [src]", "start: empty"),
        ("watch: [src]", "folder: src"),
        ("#a", '#a skip="x"'),
    ],
)
def test_what_decides_a_run_changes_the_fingerprint(site, old, new):
    assert fingerprint(site, PAGE) != fingerprint(site, PAGE.replace(old, new))


def test_the_configs_values_change_the_fingerprint(site):
    before = fingerprint(site, PAGE)
    site.write("pages: {page.md: {values: {N: 2}}}", "doctorial.yaml")
    assert fingerprint(site, PAGE) != before


def test_shown_blocks_are_those_that_a_reader_types(site):
    more = '```yaml {.test file="a"}\na: 1\n```\n```yaml\nb: 1\n```\n```console\nout\n```\n```console\n$ ls\n```'
    texts = [block.text.strip() for block in read_page(site.write(PAGE + more)).shown_blocks]
    assert texts == ["make", "untagged", "train()", "a: 1", "$ ls"]
