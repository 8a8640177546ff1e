"""A page's EXIT trap runs as it does for a reader, and is checked like the page's other commands."""

import pytest

FAILING = {
    "a command": "true\ntrap 'false' EXIT # here\ntrue",
    "not its last command": "trap 'no-such-program; true' EXIT # here",
    "left of a pipe": "trap 'false | cat' 0 # here",
    "an unset variable": "trap 'echo \"$NEVER_SET\"' INT EXIT # here",
    "a function": "tidy() {\n  false # here\n  true\n}\ntrap tidy EXIT",
    "set in a function": "arm() {\n  trap -- false exit # here\n}\narm",
    "the later of two": "trap true EXIT\ntrap false EXIT # here\ntrap true INT",
    "a status of its own": "trap 'exit 3' EXIT # here",
    "bad syntax": "trap 'if then' EXIT # here",
    "in a subshell": "(trap false EXIT; true) # here",
}
SOUND = {
    "plain": "trap 'echo ran >> left' EXIT",
    "handled": "trap 'false || true; [ -e nothing ] && rm nothing; echo ran >> left' EXIT",
    "ends on a guard": "trap 'echo ran >> left; [ -e nothing ] && rm nothing' EXIT",
    "passes on the status": "trap 'status=$?; echo ran >> left; exit $status' EXIT",
    "replaced": "trap false EXIT\ntrap 'echo ran >> left' EXIT",
    "removed": "trap false EXIT\ntrap - EXIT\necho ran >> left",
    "stops a job": "sleep 600 &\ntrap 'kill $(jobs -p); echo ran >> left' EXIT",
    "quotes": 'word=ran\ntrap "echo \'$word\' >> \\"left\\"" EXIT',
    "a script's": "echo \"trap 'false; echo ran >> left' EXIT\" > s.sh\nsource s.sh",
}


@pytest.mark.parametrize("commands", FAILING.values(), ids=FAILING)
def test_a_failure_in_it_fails_the_page(site, commands):
    site.step(commands, then="```bash {.test}\ntrue\n```")
    assert site.blames(site.run())


@pytest.mark.parametrize("commands", SOUND.values(), ids=SOUND)
def test_a_sound_one_runs_once(site, commands):
    site.step(commands)
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert (site.root / "left").read_text() == "ran\n"


def test_it_runs_after_cleanup_and_without_the_options_of_the_step_that_set_it(site):
    then = "```text {.expect}\nset\n```\n```bash {.cleanup}\necho cleanup >> order\n```"
    site.step("trap 'echo trap >> order' EXIT\necho set\n(exit 2)", "exit=2", then)
    assert site.run().status == 0
    assert (site.root / "order").read_text().split() == ["cleanup", "trap"]


def test_it_runs_whole_on_a_page_that_has_failed(site):
    site.step("trap 'false; touch left' EXIT\nfalse # here")
    assert site.blames(outcome := site.run())
    assert len(outcome.failures) == 1
    assert (site.root / "left").exists()


def test_one_that_never_ends_times_out(site):
    site.step("trap 'sleep 600' EXIT # here", "timeout=2s")
    assert site.blames(outcome := site.run())
    assert "timed out" in outcome.said
