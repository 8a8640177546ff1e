"""What is evidently a secret is masked though nobody named it. The tokens are put together here, and open nothing."""

import base64
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.secrets import MaskedStream, Secrets


def noise(length):
    return ("Wd7rT2bYh5Lc9Ne4" * 20)[:length]


HEX = "3f9a1c07be" * 4
HUB_TOKEN = "hf_" + "WdrTbYhLcNe" * 3 + "q"
TOKENS = [
    HUB_TOKEN,
    *(prefix + noise(36) for prefix in ("ghp_", "ghs_", "github_pat_11_", "glpat-", "npm_", "xoxb-17-", "GOCSPX-")),
    *(prefix + noise(90) for prefix in ("ya29.c.", "1//0", "sk-", "sk-proj-", "sk-ant-api03-", "wandb_v1_")),
    "AIza" + noise(35),
    "AKIA" + noise(16).upper(),
    f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}",
]
HEADER, FOOTER = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [HEADER, noise(64), noise(64), "c2hvcnQ=", FOOTER]
# Each text with its secret in braces.
LABELLED = [
    ("HF_TOKEN={}", "plainwords"),
    ("+ export DB_PASS='{}'", "two words"),
    ('declare -x API_KEY_2="{}"', r"a\"b;cdef"),
    ("PGPASSWORD={} psql", "p&ss(word"),
    ("Config param hf_access_token: {}", "hush-hush"),
    ("api_key = {}", noise(12)),
    ("  password: {}", "swordfish"),
    ('{{"user": "lab", "client_secret": "{}", "n": 2}}', "plainwords"),
    (r'"{{\"api_key\": \"{}\"}}"', "plainwords"),
    ("Namespace(use_auth_token='{}', steps=2)", noise(12)),
    ("+ login --token {} --quiet", noise(12)),
    ("İİ GET /runs?access_token={}&page=2", noise(12)),
    ("postgres://lab:{}@db.example:5432/runs", "p@ss"),
    ("> Authorization: Bearer {}", noise(12)),
    ("authorization: Basic {}", "bGFiOmh1c2g="),
    ("https://storage.example/o?X-Goog-Expires=9&X-Goog-Signature={}&a=b", HEX),
    ("+ wandb login --relogin {}", HEX),
]
ORDINARY = f"""commit {HEX}
    docker://ubuntu:24.04@sha256:{HEX}{HEX[:24]} at http://localhost:8000/a@b
    cache key: {HEX}, key=params/decoder/layers_0
    completed step: 3, Tokens/s/device: 1234.567, total_tokens: 104857600, time_to_first_token: 12.5ms
    {{"token": "Berlin", "eos_token": "<|im_end|>", "prompt_key": "question", "hf_access_token": ""}}
    token_embedder: bfloat16, hf_access_token: None, hf_path=allenai/c4, task-{noise(40)}
    export HF_TOKEN=$(cat token) API_KEY="${{API_KEY}}" HUB_TOKEN=<your token> A_TOKEN=hf_{"X" * 34}
    read -p "Token: " HF_TOKEN; curl -H "Authorization: Bearer $HF_TOKEN" https://me:$PASSWORD@a.example
    login(token=hf_token, api_key=os.environ["KEY"], password=args.password)
    ---------------Inter-token Latency----------------
    + HF_TOKEN= python3 train.py hf_access_token= steps=100
    gcloud secrets versions access latest --secret=hub-token
    ValueError: Invalid token: expired. --- PASS: TestTokens, secrets.py:12:import
    {HEADER} starts a key, and {FOOTER} ends it"""


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
@pytest.mark.parametrize("around", ["{}", "got {}.", r'"one\n{}"', "a%3D{}&b"])
def test_a_token_of_a_known_shape_is_masked(token, around):
    assert Secrets().mask(around.format(token)) == around.format("***")


@pytest.mark.parametrize(("around", "secret"), LABELLED)
def test_a_value_is_masked_by_what_stands_before_it(around, secret):
    assert Secrets().mask(around.format(secret)) == around.format("***")


@pytest.mark.parametrize("between", ["\n", "\r\n", r"\n", " ", "\n[host 0] 12:00:01 "])
def test_a_private_key_is_masked_in_any_layout_and_keeps_its_lines(between):
    text = f"before\n{between.join(KEY_LINES)}\nafter"
    masked = Secrets().mask(text)
    assert not [part for part in (noise(6), "c2hv") if part in masked]
    assert masked.startswith(f"before\n{HEADER}")
    assert masked.endswith(f"{FOOTER}\nafter")
    assert masked.count("\n") == text.count("\n")


def test_a_key_that_is_cut_short_does_not_take_the_rest_of_the_log():
    assert Secrets().mask("\n".join([*KEY_LINES[:3], "step: 1"])) == f"{HEADER}\n***\n***\nstep: 1"


@pytest.mark.parametrize("line", ORDINARY.split("\n"))
def test_hashes_settings_code_and_examples_stay(line):
    assert Secrets().mask(line) == line


def test_a_known_secret_inside_a_token_does_not_leave_the_rest_showing():
    assert Secrets([HUB_TOKEN[5:15]]).mask(HUB_TOKEN) == "***"


@pytest.mark.parametrize("width", [1, 4, 7, 76])
def test_each_of_many_long_secrets_is_masked_in_base64_wherever_its_lines_wrap(width):
    tokens = [f"{number:03}{noise(300)}" for number in range(100)]
    secrets = Secrets()
    for token in tokens:
        secrets.add([token])
    wrapped = textwrap.fill(base64.b64encode(tokens[57].encode()).decode(), width)
    assert secrets.mask(f"one\n\n{wrapped}\ntwo {tokens[3]}\n") == "one\n\n***\ntwo ***\n"


PIECES = [*TOKENS, *(around.format(secret) for around, secret in LABELLED), *ORDINARY.split("\n"), "\n".join(KEY_LINES)]


def streamed(text, cuts):
    stream = MaskedStream(Secrets())
    return "".join(stream.feed(text[start:end]) for start, end in pairwise([0, *cuts, None])) + stream.flush()


@pytest.mark.parametrize("text", PIECES, ids=range(len(PIECES)))
def test_a_stream_of_single_characters_is_masked_like_the_whole_text(text):
    assert streamed(text, range(len(text))) == Secrets().mask(text)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=5), st.sampled_from("\n "), st.lists(st.integers(0, 500), max_size=8))
def test_a_stream_is_masked_like_the_whole_text_wherever_it_is_cut(pieces, between, cuts):
    text = between.join(pieces)
    assert streamed(text, sorted(cuts)) == Secrets().mask(text)


@pytest.mark.parametrize("text", ["Password: ", "Enter your token:", "Go on? [y/N]", "....", " 42%|## | 3/7\r", "ok\n"])
def test_a_prompt_or_a_progress_bar_is_not_held_back(text):
    assert MaskedStream(Secrets()).feed(text) == text


def test_a_token_that_nothing_names_is_in_no_report_and_still_meets_an_expectation(site):
    (site.root / "found").write_text(f"{HUB_TOKEN}\nDB_PASS=plainwords\n")
    site.step(
        "cat found", then="```text {.expect}\nhf_...q\nDB_PASS=plain...\n```\n```bash {.test}\ncat found; false\n```"
    )
    outcome = site.run("page.md", "-v", "--junit", "junit.xml")
    assert [failure["line"] for failure in outcome.failures] == [10]
    assert outcome.log() == "***\nDB_PASS=***\n"
    stored = [path for path in site.root.parent.rglob("*") if path.is_file() and path.name != "found"]
    for text in (outcome.said, *(path.read_text(errors="replace") for path in stored)):
        assert HUB_TOKEN not in text
        assert "plainwords" not in text
