"""`--fix` changes only what cannot be meant."""

import pytest

from doctorial.checks import check_pages
from doctorial.checks.fixes import fix_all

RUN = 'export RUN=one\necho "$RUN"\n'


def fixed(repo, page):
    repo.write({"docs/page.md": page})
    fix_all(lambda: check_pages([repo.page], repo.root))
    return repo.page.read_text()


def block(commands):
    return f"```bash\n{commands}\n```\n"


@pytest.mark.parametrize(
    "commands",
    [
        RUN + 'train --template "gs://logs/{RUN}/ckpt"',
        RUN + "train name_format=run-{RUN}",
        "say می\u200cخواهم PDF\u200cها",
        "say 👩\u200d💻 🏳\ufe0f\u200d🌈",
        "say 你好\u3000世界 สวัสดี\u200bครับ",
        "say 'a\xa0b “c”' \"d\u200be\"  # “f”\xa0\u2013flag {RUN}",
        RUN + "cat > f <<END\n“a”\xa0b\u200c \\ \n\u2014flag=1 {RUN}\nA = 1\nEND",
        "echo He said “hello there”",
        "echo 他说“你好” > out.txt",
        "echo the dogs\u2019 bowls",
        "cut --delimiter = --fields 1 f",
        '[ --fast = "$1" ] || true',
    ],
)
def test_what_is_right_has_no_finding(repo, commands):
    assert repo.found(commands) == ""


@pytest.mark.parametrize(
    "commands",
    [
        RUN + 'train --out "gs://logs/{RUN}/ckpt"',
        RUN + "train --name {RUN}",
        RUN + "sweep --over RUN train {RUN}",
        RUN + "train --out gs://logs/{RUN}/ckpt",
        RUN + "ssh host 'ls {RUN}'\nssh host \"ls {RUN}\"",
        RUN + "python render.py {RUN} in.txt",
        RUN + "ls | xargs -I {RUN} cp {RUN} /tmp",
        RUN + 'gcloud ai custom-jobs create --args="--out=gs://a/{RUN}"',
        RUN + "cat > template.txt <<< {RUN}",
        "say --word Auf\u200clage",
        "say --text ภาษา\u200bPython",
        "grep “ a.txt | grep ” b.txt",
        "tr -d “” < a.txt",
        "open Screenshot-10.00\u202fAM.png",
        "cat My\xa0File.txt",
        "echo Bonjour\xa0!",
        "TITLE=10\xa0GB",
        "say “he said “hi””",
        "post -d {“a”:1}",
        "tar \u2013xzvf a.tgz",
        "find . \u2013name a",
        "say title=\u2014draft",
        "cut -f1 -d\\ ",
        "split --sep \\  --fast",
        'say "\n /\\ \n/__\\ \n"',
        "train --help\n--steps N  How many steps to take",
        "CUDA_VISIBLE_DEVICES= train",
        "HOST=a\nping $HOST $HOST_2",
        "# Wrong:\nexport A = 1",
        "export A = 1  # ❌",
    ],
)
def test_what_may_be_meant_is_reported_and_left(repo, commands):
    assert repo.check(commands)
    assert fixed(repo, block(commands)) == block(commands)


@pytest.mark.parametrize(
    "page",
    [
        "- Run:\n  ```bash\n  train --a 1 \\\n--b 2\n  ```\n",
        block("train --a 1 \\") + "\nand end it with:\n\n" + block("--b 2"),
        "**Incorrect:**\n\n" + block("export A = 1"),
    ],
)
def test_the_text_around_a_block_may_show_that_it_is_meant(repo, page):
    assert repo.check_page(page)
    assert fixed(repo, page) == page


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (RUN + 'gsutil ls "gs://logs/{RUN}"', RUN + 'gsutil ls "gs://logs/${RUN}"'),
        (RUN + "train --run {RUN}", RUN + "train --run ${RUN}"),
        ("pip\xa0install\xa0jax\xa0-r\xa0a.txt", "pip install jax -r a.txt"),
        ("say\u200b --text\u3000می\u200cخواهم", "say --text می\u200cخواهم"),
        ("train --out a\u200b/b --ste\u200cps 1\u200d", "train --out a/b --steps 1"),
        ("pip ins\u200dtall jax", "pip install jax"),
        ("say “a \u2018b\u2019\xa0c”", 'say "a \u2018b\u2019\xa0c"'),
        ("train \u2013steps 1 --fast", "train --steps 1 --fast"),
        ("docker run -d \\ \n  image", "docker run -d \\\n  image"),
        ("# Wrong:\nls a\n# Right:\nexport A = 1", "# Wrong:\nls a\n# Right:\nexport A=1"),
    ],
)
def test_what_cannot_be_meant_is_fixed(repo, before, after):
    assert fixed(repo, block(before)) == block(after)


def test_a_page_keeps_its_links(repo):
    repo.write({"true.md": block("export A = 1"), "docs/other.md": ""})
    (repo.root / "hard.md").hardlink_to(repo.root / "true.md")
    repo.page.symlink_to("../true.md")
    fix_all(lambda: check_pages([repo.page], repo.root))
    assert repo.page.is_symlink() and (repo.root / "hard.md").read_text() == block("export A=1")
