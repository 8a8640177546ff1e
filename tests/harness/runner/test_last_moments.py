"""What the page leaves running fails it by dying just after the last step."""

import pytest

from tests.harness.runner.test_workloads import SET_UP, submit

ASK_FOR_POLICY = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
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


@pytest.mark.parametrize(
    "command",
    [
        "(sleep 0.5; gcloud sql instances list || true) &",
        "(sleep 0.5; gcloud sql instances list 2>/dev/null) &",
        submit(f'sleep 0.5; python3 -c "{ASK_FOR_POLICY}" $STORAGE_EMULATOR_HOST/storage/v1/b/<BUCKET>/iam || true'),
    ],
)
def test_what_is_not_modelled_is_a_gap_even_after_the_last_step(site, command):
    site.write(f"{SET_UP}```bash {{.test}}\n{command}\n```")
    (failure,) = site.run(cluster="emulated").failures
    assert (failure["cause"], "not modelled" in failure["message"]) == ("gap", True)
