"""`--update` writes no secret, gives up no check for a setting, and takes no `nan` for a number."""

import pytest

SECRET = "quiet-river-stone"


def expect(*lines):
    return "```text {.expect}\n" + "\n".join(lines) + "\n```\n"


def expected_lines(page):
    return page.read_text().partition("{.expect}\n")[2].partition("\n```")[0].split("\n")


@pytest.fixture
def stored_secret(site):
    (site.root / "stored").write_text(SECRET)


@pytest.mark.usefixtures("stored_secret")
@pytest.mark.parametrize("where", ["a later step", "a later page"])
def test_a_secret_that_is_known_only_later_is_not_written(site, where):
    naming = "```bash {.test}\nexport API_TOKEN=$(sed 1q stored)\n```\n"
    later = naming if where == "a later step" else ""
    page = site.step('echo "got $(cat stored) in 2 tries"', then=expect("got old in ... tries") + later)
    site.write("```bash {.test}\ntrue\n```" if later else naming, "second.md")
    assert site.run("page.md", "second.md", "--update").status == 0
    assert expected_lines(page) == ["got ... in ... tries"]


@pytest.mark.usefixtures("stored_secret")
def test_a_line_that_turns_out_to_be_all_secret_is_refused_and_left(site):
    page = site.step("cat stored", then=expect("old") + "```bash {.test}\nAPI_TOKEN=$(sed 1q stored)\n```")
    outcome = site.run("page.md", "--update")
    assert (outcome.status, expected_lines(page)) == (2, ["old"])
    assert "page.md:6: this line was not updated" in outcome.said


def test_a_line_of_a_private_key_is_not_written(site):
    header, footer = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    (site.root / "stored").write_text(f"{header}\n{'Wd7rT2bY' * 8}\n{footer}\n")
    page = site.step("cat stored", then=expect(header, "old", footer))
    assert site.run("page.md", "--update").status == 0
    assert expected_lines(page) == [header, "...", footer]


def test_neither_a_setting_nor_another_pages_pin_becomes_a_wildcard(site):
    settings = "export EOS_TOKEN_ID=2 MAX_NEW_TOKENS=128 TOKENIZERS_PARALLELISM=false"
    page = site.step(f"{settings}\necho step: 128, loss: 2.772, done: false", then=expect("step: 64, loss: 3.1"))
    site.write("```bash {.test}\nexport DB_PASSWORD=128\n```", "second.md")
    assert site.run("page.md", "second.md", "--update").status == 0
    assert expected_lines(page) == ["step: 128, loss: 2.772, done: false"]


@pytest.mark.parametrize(
    "output",
    ["step 3 loss=nan", "step 3 loss=-inf", "step 3 loss=NaN, lr=0.1", r"step 2 loss=2.31\nstep 3 loss=Infinity"],
)
def test_a_number_that_is_not_finite_fails_the_page(site, output):
    page = site.step(f"printf '{output}\\n'", then=expect("step 3 loss=2.31"))
    outcome = site.run("page.md", "--update")
    assert (outcome.status, expected_lines(page)) == (1, ["step 3 loss=2.31"])
    assert "in place of a number" in outcome.said


@pytest.mark.parametrize("line", ["best: inf, loss: 2.5", "info: nanogpt on inf2, loss: 2.5"])
def test_the_authors_own_inf_and_words_like_it_are_accepted(site, line):
    page = site.step(f"echo '{line}'", then=expect(line.replace("2.5", "3")))
    assert (site.run("page.md", "--update").status, expected_lines(page)) == (0, [line])


def test_a_printed_value_that_is_declared_no_secret_stays_a_check(site):
    front = "---\ntutorial:\n  vars: {RUN_KEY: {secret: false, default: llama-small}}\n---\n"
    page = site.write(f"{front}```bash {{.test}}\nenv | grep ^RUN_KEY\n```\n{expect('RUN_KEY=old')}")
    assert site.run("page.md", "--update").log() == "RUN_KEY=llama-small\n"
    assert expected_lines(page) == ["RUN_KEY=llama-small"]
