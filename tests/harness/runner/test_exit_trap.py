"""A page's EXIT trap runs as it does for a reader, and is checked like the page's other commands."""

import subprocess

import pytest

SCRIPT = "echo \"trap 'false; echo ran >> left' EXIT\""
FAILING = {
    "a command": "true\ntrap 'false' EXIT # here\ntrue",
    "not its last command": "trap 'no-such-program; true' EXIT # here",
    "left of a pipe": "trap 'false | cat' 0 # here",
    "an unset variable": "trap 'echo \"$NEVER_SET\"' INT EXIT # here",
    "a function": "tidy() {\n  false # here\n  true\n}\ntrap tidy EXIT",
    "set in a function": "arm() {\n  trap -- false exit # here\n}\narm",
    "a function on the same line": "tidy() { false; true; }; trap tidy EXIT # here",
    "a function's last command": "tidy() {\n  false # here\n}\ntrap tidy EXIT",
    "a function in strict mode": "set -e\ntidy() {\n  false # here\n  true\n}\ntrap tidy EXIT",
    "through builtin": "builtin trap false EXIT # here",
    "through eval": "eval 'trap false EXIT' # here",
    "a signal in a variable": "for name in EXIT INT; do trap false $name; done # here",
    "not a later one that is never set": "trap false EXIT # here\narm() { trap true EXIT; }",
    "an unfinished list": "trap 'true &&' EXIT # here",
    "a job": "trap 'false & sleep 0.2' EXIT # here",
    "the later of two": "trap true EXIT\ntrap false EXIT # here\ntrap true INT",
    "a status of its own": "trap 'exit 3' EXIT # here",
    "bad syntax": "trap 'if then' EXIT # here",
    "in a subshell": "(trap false EXIT; true) # here",
    "a function whose log cannot be opened": "tidy() { true; }\ntrap 'tidy 2>/dev/null >> no/log' EXIT # here",
    "a function that was never defined": "if false; then tidy() { true; }; fi\ntrap tidy EXIT # here",
    "a function that was removed": "tidy() { true; }\ntrap tidy EXIT # here\nunset -f tidy",
    "a function with a log": "tidy() {\n  false # here\n  true\n}\ntrap 'tidy > log 2>&1' EXIT",
    "set beside a source": ": > s\narm() { trap false EXIT; } # here\n. ./s && arm",
    "in place of a script's": "echo 'trap true EXIT' > s\n. ./s; trap false EXIT # here",
    "the same as a script's": "echo 'trap false EXIT' > s\n. ./s\ntrap false EXIT # here",
    "through eval of a variable": ": > s; . ./s; command='trap false EXIT'\neval \"$command\" # here",
    "with tabs and lines": ": > s; . ./s\ntrap $'true\\n\\tfalse' EXIT # here",
    "beside a DEBUG trap": "set -T; trap 'echo step' DEBUG\ntrap false EXIT # here",
    "a program's bare exit, with all exported": "echo 'cd no || exit' > s\nset -a\ntrap 'bash s' EXIT # here",
}
SOUND = {
    "plain": "trap 'echo ran >> left' EXIT",
    "handled": "trap 'false || true; [ -e nothing ] && rm nothing; echo ran >> left' EXIT",
    "ends on a guard": "trap 'echo ran >> left; [ -e nothing ] && rm nothing' EXIT",
    "a function that ends on a guard": "tidy() { echo ran >> left; [ -e nothing ] && rm nothing; }\ntrap tidy EXIT",
    "several lines": "trap '\n# tidy up\necho \"done!now\"\ncat >> left <<END\nran\nEND\n' EXIT",
    "only a comment": "trap '# nothing' EXIT\necho ran >> left",
    "strict mode": "set -euo pipefail -o posix\ntrap 'echo ran >> left' EXIT",
    "a script's in place of the page's": "trap true EXIT\necho \"trap 'false; echo ran >> left' EXIT\" > s\n. ./s",
    "passes on the status": "trap 'status=$?; echo ran >> left; exit $status' EXIT",
    "replaced": "trap false EXIT\ntrap 'echo ran >> left' EXIT",
    "removed": "trap false EXIT\ntrap - EXIT\necho ran >> left",
    "stops a job": "sleep 600 &\ntrap 'kill $(jobs -p); echo ran >> left' EXIT",
    "quotes": 'word=ran\ntrap "echo \'$word\' >> \\"left\\"" EXIT',
    "a script's": "echo \"trap 'false; echo ran >> left' EXIT\" > s.sh\nsource s.sh",
    "a bootstrap script's": f"{SCRIPT} > bootstrap.sh\nsource bootstrap.sh",
    "a library function's": f'echo "arm() {{ $({SCRIPT}); }}" > s\n. ./s\narm',
    "a script's, sourced by a function": f"{SCRIPT} > s\nload() {{ . ./s; }}\nload",
    "a script's, after the page's": f"{SCRIPT} > s\ntrap true EXIT; . ./s",
    "a script's, before one for another signal": f"{SCRIPT} > s\n. ./s; trap true INT; trap -p EXIT",
    "a tool's": f'eval "$({SCRIPT})"',
    "a function with a log that ends on a guard": "tidy() { echo $1; [ -e no ] && rm no; }\ntrap '>left tidy ran' 0",
    "a guard in a function, in strict mode": "set -e\ntidy() { echo ran >> left; [ -e no ] && rm no; }\ntrap tidy 0",
    "a script's, before signals in a variable": f"{SCRIPT} > s\n. ./s\nfor name in INT TERM; do trap : $name; done",
    "a library function's, through the page's": f'echo "arm() {{ $({SCRIPT}); }}" > s\n. ./s\ngo() {{ arm; }}\ngo',
    "a library function's, named by a variable": f'echo "arm() {{ $({SCRIPT}); }}" > s\n. ./s; name=arm\n$name',
    "with few files open": "ulimit -n 16\ntrap 'echo ran >> left' EXIT",
    "with a trace in a file": "exec 19> trace; BASH_XTRACEFD=19; set -x\ntrap 'echo ran >> left' EXIT",
    "a bare exit": "tidy() { echo ran >> left; [ -e nothing ] && rm nothing; exit; }\ntrap tidy EXIT",
    "a bare exit in a subshell": "trap '(false || exit) || echo ran >> left' EXIT",
    "beside a DEBUG trap": "trap 'echo $word >> left' EXIT\nword=ran\nset -T; trap 'echo step' DEBUG\ntrue",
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


def test_a_kept_run_leaves_it_for_the_run_that_goes_on(site):
    commands = """touch made\ntrap 'rm "made"; false' EXIT # here"""
    site.step(commands, then="```bash {.test #use}\ntest -e made\n```")
    assert site.run("--keep").status == 0
    look = site.start("shell", "--cluster", "local", "page.md", stdin=subprocess.PIPE)
    assert "seen 2" in look.communicate("echo seen $((1 + 1))\n", timeout=120)[0]
    assert (site.root / "made").exists()
    assert site.blames(site.run("--from", "use"))
    assert not (site.root / "made").exists()


def test_a_given_secret_in_it_is_not_kept(site):
    site.step('export A_TOKEN=<yours>\ntrap "echo $A_TOKEN > left" EXIT', then="```bash {.test #last}\ntrue\n```")
    given = ("--set", "A_TOKEN=abcdefgh12345678")
    assert site.run("--keep", *given).status == 0
    kept = [path for run in (site.root / ".doctorial/kept").iterdir() for path in run.rglob("*") if path.is_file()]
    assert any(b"trap -- " in path.read_bytes() for path in kept)
    assert not any(b"abcdefgh12345678" in path.read_bytes() for path in kept)
    assert site.run("--from", "last", *given).status == 0
    assert (site.root / "left").read_text() == "abcdefgh12345678\n"


@pytest.mark.parametrize(
    "commands",
    [f"{SCRIPT} > s\n. ./s", "alias arm='trap false EXIT'\narm", "eval 'trap false EXIT' || echo no"],
    ids=["a script", "an alias", "a handled eval"],
)
def test_one_that_no_trap_command_of_the_page_set_is_listed_as_not_checked(site, commands):
    site.step(commands)
    outcome = site.run()
    assert outcome.status == 0
    assert "the EXIT trap" in outcome.said


@pytest.mark.parametrize("start", ["first", "arm"])
def test_it_is_checked_when_its_step_runs_again(site, start):
    site.step("true", "#first", "```bash {.test #arm}\ntrap false EXIT # here\n```")
    assert site.run("--keep").status == 0
    assert site.blames(site.run("--from", start))


def test_it_is_checked_after_two_kept_runs(site):
    site.step("trap false EXIT # here", then="```bash {.test #last}\ntrue\n```")
    assert site.run("--keep").status == 0
    assert site.run("--from", "last", "--keep").status == 0
    assert site.blames(outcome := site.run("--from", "last"))
    assert "as the kept run set it" in outcome.said


@pytest.mark.parametrize(
    "commands",
    [f"{SCRIPT} > s\n. ./s\necho bootstrap", "sleep 600 &\njob=$!\ntrap 'test -e /proc/$job; echo ran >> left' EXIT"],
    ids=["a script's", "one that needs a job"],
)
def test_a_kept_one_that_cannot_be_judged_runs_unchecked(site, commands):
    site.step(commands, then="```bash {.test #last}\ntrue\n```")
    assert site.run("--keep").status == 0
    outcome = site.run("--from", "last")
    assert outcome.status == 0, outcome.said
    assert "the EXIT trap" in outcome.said
    assert (site.root / "left").read_text() == "ran\n"


def test_a_kept_run_says_when_the_shell_died_and_ran_it(site):
    site.step("trap 'touch left' EXIT\nset -e\nfalse")
    assert "EXIT trap has already run" in site.run("--keep").said
    assert (site.root / "left").exists()
