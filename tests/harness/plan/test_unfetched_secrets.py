"""Choosing the pages to run reads none of a profile's secrets."""

from doctorial.plan import ValueSources


class Profile(dict):
    def __getitem__(self, name):
        assert name != "HUB", "the secret was fetched"
        return super().__getitem__(name)


def test_the_chosen_values_leave_out_the_profiles_secrets():
    profile = Profile(HUB="", RUN="profile", ZONE="profile", STEPS="profile")
    sources = ValueSources({"RUN": "set"}, {"RUN": "file", "ZONE": "file"}, profile, secret_names=frozenset({"HUB"}))
    assert sources.chosen_values() == {"RUN": "set", "ZONE": "file", "STEPS": "profile"}
