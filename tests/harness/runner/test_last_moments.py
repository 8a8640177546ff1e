"""What the page leaves running fails it by dying just after the last step."""

import pytest

LAST = "```bash {.test}\necho open your browser\n```"


@pytest.mark.parametrize(
    ("options", "commands"),
    [
        (".background", "sleep 1; false # here"),
        (".background ready=up", "echo up; sleep 1; false # here"),
        (".background", "(sleep 1; exit 3) & # here"),
        ("", "(sleep 1; exit 3) & # here"),
    ],
)
def test_it_fails_the_page(site, options, commands):
    site.step(commands, options, LAST)
    assert site.blames(site.run())


def test_one_that_ends_well_or_goes_on_does_not(site):
    site.step("sleep 0.5", ".background", f"```bash {{.test .background}}\nsleep 600\n```\n{LAST}")
    assert site.run().status == 0
