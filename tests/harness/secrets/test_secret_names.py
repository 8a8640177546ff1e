"""Names are judged by their words, and values by their form."""

import json

import pytest

from doctorial.secrets import is_secret_name, secrets_in

RANDOM = "Wd7rT2bYh5Lc"
SECRET_NAMES = """HF_TOKEN TOKEN hf_access_token --hf-token apiToken HFTOKEN HF_TOKEN_LLAMA TOKEN_2 API_TOKENS DB_PASS
    PGPASSWORD MYSQL_PWD SSHPASS password2 GITHUB_PAT OPENAI_APIKEY API_KEY_2 APIKey x-api-key wandb.api_key WANDB_KEY
    API_KEY_OPENAI SA_KEY_JSON SA_KEY_BASE64 AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID SECRET_KEY_BASE clientSecret
    MYSECRETVALUE SECRET_URL N8N_KEY TOKEN_GITHUB MY_TOKEN_ONE
    GCP_CREDENTIALS GPG_PASSPHRASE BASIC_AUTH Authorization NPM_CONFIG__AUTHTOKEN"""
SETTING_NAMES = """EOS_TOKEN_ID MAX_NEW_TOKENS TOKENIZER_PATH TOKENIZERS_PARALLELISM eos_token pad_token --stop-token
    PASS_AT_K PROMPT_KEY SECRET_NAME HF_TOKEN_FILE PASSWORD_FILE tokens_per_second num_key_value_heads PWD OLDPWD PATH
    token_type token_uri MAX_TOKEN PUBLIC_KEY SSH_AUTH_SOCK pin_memory FORWARD_PASS BYPASS MONKEY SECRETARY key
    HF_HUB_DISABLE_IMPLICIT_TOKEN imagePullSecrets tokenize_train_data PASSWORDLESS
    MODEL_KEY CKPT_KEY EVAL_PASS TOKEN_ROUTING params-token_embedder TIKTOKEN"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_name_makes_even_plain_words_secret(name):
    assert is_secret_name(name)
    assert secrets_in(name, "hush-hush") == ["hush-hush"]


@pytest.mark.parametrize("name", SETTING_NAMES.split())
def test_a_settings_name_holds_no_secret(name):
    assert not is_secret_name(name)
    assert secrets_in(name, "llama3-8b") == []


SETTINGS = """2 128009 0.5 False EMPTY <|im_end|> [PAD] ~/.ssh/id_rsa /run/secrets/hub key.json gs://oak/token
    YOUR_TOKEN hf_YOUR_TOKEN default hf_xxx ... ${OTHER} question input_ids"""


@pytest.mark.parametrize("value", [*SETTINGS.split(), "<your token>", " "])
def test_a_value_of_a_settings_form_is_no_secret_unless_it_is_declared_one(value):
    assert secrets_in("HUB_KEY", value) == []
    assert secrets_in("HUB_KEY", value, declared=True) == ([value] if value.strip() else [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "4821"),
        ("CARD_PIN", "0042"),
        ("DB_PASSWORD", "question"),
        ("API_KEY", "48210937"),
        ("AWS_SECRET_ACCESS_KEY", f"/{RANDOM}/{RANDOM}"),
        ("use_auth_token", RANDOM),
        ("VAULT_SECRET_ID", RANDOM),
        ("KEY", RANDOM),
        ("AZURE_VISION_KEY", RANDOM),
        ("MFA_TOKEN", "482109"),
    ],
)
def test_a_secret_that_resembles_a_setting_is_still_one(name, value):
    assert secrets_in(name, value) == [value]
    assert secrets_in(name, value, declared=False) == []


@pytest.mark.parametrize(
    ("value", "secrets"),
    [
        ("postgres://lab:p%40ss-word@db.example/runs", ["p@ss-word"]),
        (f"https://{RANDOM}@git.example/a https://someone@git.example/b", [RANDOM]),
        ("redis://:p@ss@db.example", ["p@ss"]),
        ("https://db.example/runs?user=lab&api_key=hush-hush&max_tokens=5", ["hush-hush"]),
        ("https://lab:${PASSWORD}@db.example:8080/a@b", []),
        (json.dumps({"db": {"password": "hush-hush"}, "eos_token": "end", "key": "text"}), ["hush-hush"]),
    ],
)
def test_the_private_part_of_a_value_is_secret_under_any_name(value, secrets):
    assert secrets_in("SETTINGS", value) == secrets
