import base64
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.secrets import MaskedStream, Secrets

SECRET = "s3cr/et+Val ue=0123456789?>~" * 3


def everything_written(site, outcome):
    files = (path for path in site.root.parent.rglob("*") if path.is_file() and path.name != "page.md")
    return outcome.said + "".join(path.read_text(errors="replace") for path in files)


@pytest.mark.parametrize(
    "commands",
    [
        'echo "$HF_TOKEN"',
        "echo <HF_TOKEN>",
        'printf %s "${HF_TOKEN:0:9}"; sleep 0.7; printf %s "${HF_TOKEN:9}"',
        'echo "$HF_TOKEN" | grep --color=always Val',
        'set -x; : "$HF_TOKEN"; set +x',
        "printf '%q\\n' \"$HF_TOKEN\"",
        'echo "$HF_TOKEN" | base64',
        'printf "me:$HF_TOKEN" | base64',
        "env",
    ],
)
def test_a_secret_stays_out_of_the_console_the_reports_and_the_archive(site, commands):
    site.step(f"{commands}\nfalse")
    outcome = site.run("page.md", "-v", "--junit", "junit.xml", "--keep", f"--set=HF_TOKEN={SECRET}")
    written = everything_written(site, outcome)
    assert "***" in outcome.log()
    assert "0123456789" not in written
    assert not any(base64.b64encode(SECRET.encode()[skip:][:12]).decode() in written for skip in range(3, 6))


@pytest.mark.parametrize(
    "commands",
    [
        "export DB_PASSWORD=made$((40 + 2))up\necho $DB_PASSWORD",
        "{ API_KEY=made$((40 + 2))up; echo $API_KEY; }",
        "apiToken=made$((40 + 2))up\necho $apiToken",
        "export MY_SECRET=made42up\necho $MY_SECRET",
    ],
)
def test_a_secret_that_the_page_makes_is_masked_too(site, commands):
    site.step(f"{commands}\nfalse")
    outcome = site.run("page.md", "-v")
    assert outcome.log() == "***\n"
    assert "made42up" not in everything_written(site, outcome)


def test_a_secret_printed_before_it_is_named_is_masked_in_the_archive(site):
    site.step("echo made$((40 + 2))up | tee file", then="```bash {.test}\nTOKEN=$(cat file)\n```")
    assert site.run().log() == "***\n"


def test_front_matter_declares_what_is_secret_and_what_is_not(site):
    declared = "{WORD: {secret: true, default: hush-hush}, TOKENIZER: {secret: false, default: byte-level}}"
    site.write(f"---\ntutorial:\n  vars: {declared}\n---\n```bash {{.test}}\necho $WORD $TOKENIZER\n```")
    outcome = site.run()
    assert outcome.log() == "*** byte-level\n"
    assert "hush-hush" not in everything_written(site, outcome)


@pytest.mark.parametrize("value", ["818", "$((800 + 18))"])
def test_masking_never_changes_a_verdict(site, value):
    site.step(f"export DB_PASSWORD={value}\necho 818 of 1818", then="```text {.expect}\n818 of 1818\n```")
    outcome = site.run()
    assert (outcome.status, outcome.log()) == (0, "*** of 1818\n")


@pytest.mark.parametrize("arguments", [[], ["--script"]])
def test_plan_shows_no_secret(site, arguments):
    expect = "```text {.expect}\n<HF_TOKEN>\n```"
    site.step("export HF_TOKEN=<your token>\nexport A_KEY=old", 'answers="Token: => <HF_TOKEN>"', expect)
    outcome = site.command("plan", "page.md", f"--set=HF_TOKEN={SECRET}", f"--set=A_KEY={SECRET}", *arguments)
    assert outcome.status == 0
    assert "0123456789" not in outcome.said


SPELLINGS = [SECRET, quote(SECRET), quote(SECRET, safe=""), quote_plus(SECRET)]
SPELLINGS += [base64.encodebytes(b"x" * skip + SECRET.encode()).decode() for skip in range(3)]
SPELLINGS += [base64.urlsafe_b64encode(SECRET.encode()).decode()]


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*SPELLINGS, "s3cr", " text\n"]), max_size=4), st.lists(st.integers(0, 400), max_size=6)
)
def test_a_stream_is_masked_like_the_whole_text_wherever_it_is_cut(parts, cuts):
    secrets, text = Secrets([SECRET]), "|".join(parts)
    stream, bounds = MaskedStream(secrets), [0, *sorted(cuts), None]
    masked = "".join(stream.feed(text[start:end]) for start, end in pairwise(bounds))
    assert masked + stream.flush() == secrets.mask(text)
    assert secrets.mask(text).count("***") == sum(part in SPELLINGS for part in parts)


def test_a_new_value_that_the_page_gives_a_declared_secret_is_masked(site):
    site.write("""
        ---
        tutorial:
          vars: {LOGIN: {secret: true, default: unset-yet}}
        ---
        ```bash {.test}
        LOGIN=$(echo made-$((6 * 7)))
        echo "as $LOGIN"
        ```
    """)
    assert site.run().log() == "as ***\n"


def test_what_looks_secret_on_one_page_is_not_masked_on_another(site):
    site.write("```bash {.test}\nexport A_TOKEN=128\n```", "a.md")
    site.step("echo batch 128")
    outcome = site.run("a.md", "page.md", "-v")
    assert (outcome.status, "batch 128" in outcome.said) == (0, True)
