"""What a plan makes of values that are secret, or that hold a secret."""

import pytest

from doctorial.plan import ValueSources


class Profile(dict):
    def __getitem__(self, name):
        assert name != "HUB", "the secret was fetched"
        return super().__getitem__(name)


def test_the_chosen_values_leave_out_the_profiles_secrets():
    profile = Profile(HUB="", RUN="profile", ZONE="profile", STEPS="profile")
    sources = ValueSources({"RUN": "set"}, {"RUN": "file", "ZONE": "file"}, profile, secret_names=frozenset({"HUB"}))
    assert sources.chosen_values() == {"RUN": "set", "ZONE": "file", "STEPS": "profile"}


@pytest.mark.parametrize("arguments", [[], ["--script"]])
@pytest.mark.parametrize("value", ["postgres://lab:hush-hush@db.example/runs", '{"password": "hush-hush"}'])
def test_plan_shows_no_secret_that_is_part_of_a_value(site, value, arguments):
    site.step("echo <DATABASE>", 'answers="Where? => <DATABASE>"', "```text {.expect}\n<DATABASE>\n```")
    outcome = site.command("plan", "page.md", f"--set=DATABASE={value}", *arguments)
    assert outcome.status == 0
    assert "hush-hush" not in outcome.said


def test_plan_shows_a_setting_and_hides_one_that_is_declared_secret(site):
    site.write("---\ntutorial:\n  vars: {SEED: {secret: true}}\n---\n```bash {.test}\necho $SEED $HUB_TOKEN\n```")
    said = site.command("plan", "page.md", "--set=SEED=7", "--set=HUB_TOKEN=false").said
    assert "SEED=***" in said
    assert "HUB_TOKEN=false" in said
