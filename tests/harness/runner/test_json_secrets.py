"""A secret that is JSON stays hidden when a page prints it in another layout."""

import json

import pytest

from doctorial.secrets import Secrets

ACCOUNT = {
    "project_id": "oak-project",
    "token_uri": "https://login.example/token",
    "private_key_id": "a41f09c7e2",
    "private_key": "-----BEGIN KEY-----\nfirstHalf0123\nsecondHalf456\n-----END KEY-----\n",
    "registries": [{"auth": "dXNlcjpwYXNz", "clientSecret": 'sécret"word'}],
}


@pytest.mark.parametrize(
    "program",
    [
        "print(json.dumps(key, indent=2, sort_keys=True))",
        "print(json.dumps(key, indent=2, ensure_ascii=False))",
        "print(key)",
        "print(*key.values())",
    ],
)
def test_the_private_fields_are_masked_and_the_others_stay_readable(site, program):
    site.step(f"""python3 -c 'import json, os; key = json.loads(os.environ["SA_KEY"]); {program}'\nfalse""")
    outcome = site.run("page.md", "--set", f"SA_KEY={json.dumps(ACCOUNT)}")
    for text in (outcome.said, outcome.log()):
        assert not [part for part in ("a41f09", "firstHalf", "secondHalf", "dXNlcjpw", "cret\\") if part in text]
    assert "oak-project" in outcome.log()
    assert "https://login.example/token" in outcome.log()


@pytest.mark.parametrize("value", ['{"key": ""}', '{"key": null}', '{"key": "\\ud800"}', '{"key":', "[" * 5000])
def test_odd_json_is_masked_whole(value):
    assert Secrets([value]).mask(f"a {value} null") == "a *** null"
