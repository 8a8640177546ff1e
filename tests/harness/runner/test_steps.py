"""The tags and options of a step."""

import pytest

CLEANUP = """
    ```bash {.cleanup}
    echo "$NAME $level $(greet) ${PWD##*/}" > ../cleaned
    ```
"""


@pytest.mark.parametrize(
    ("printed", "expected", "option", "passes"),
    [
        (r"a\nb\nc\n", "a\nc", "", True),
        (r"a\nb\n", "b\na", "", False),
        (r"a\n", "a\na", "", False),
        (r"status: not ok\n", "ok", "", False),
        (r"a.c\n", "a...b", "", False),
        (r"abc\n", "a.c", "", False),
        (r"start middle end", "start ... end\n...", "", True),
        (r"a\nb\n", "a...b", "", False),
        (r"  \033[1;31mred\033[0m  \n", "red", "", True),
        (r"10%%\r100%%\r\033[Kdone\n", "done", "", True),
        (r"done\rfailed\n", "done", "", False),
        (r"loss: 2.31\n", "loss: 2.29", "", False),
        (r"loss: 2.31 in 1e3s\n", "loss: 2.29 in 990s", "tolerance=5%", True),
        (r"loss: 2.5\n", "loss: 2.29", "tolerance=5%", False),
        (r"loss: -2.29\n", "loss: 2.29", "tolerance=5%", False),
        (r"loss: 12.29\n", "...2.29", "tolerance=5%", False),
        (r"v6e: 1\n", "v5e: 1", "tolerance=any", False),
        (r"loss: -70\n", "loss: 2.29", "tolerance=any", True),
        (r"loss: nan\n", "loss: 2.29", "tolerance=any", False),
        (r"loss: 1e999\n", "loss: 2.29", "tolerance=any", False),
    ],
)
def test_expected_output(site, printed, expected, option, passes):
    site.step(f"printf '{printed}'", then=f"```text {{.expect {option}}}\n{expected}\n```")
    assert site.run().status == (0 if passes else 1)


def test_an_unmet_expectation_is_blamed_on_its_line_with_the_closest_output(site):
    site.step("echo one; echo status: Failed", then="```text {.expect}\none\nstatus: Fine # here\n```")
    outcome = site.run()
    assert site.blames(outcome)
    assert "The closest line was: status: Failed" in outcome.said


def test_a_commands_own_text_and_an_earlier_steps_output_meet_no_expectation(site):
    site.step("echo done", then="```bash {.test}\n: done\n```\n```text {.expect}\n...done\n```")
    assert site.run().status == 1


@pytest.mark.parametrize("text", ["```text {.expect}\na\n```\n@", "@\n```text {.expect}\n...\n```"])
def test_an_expectation_that_could_not_fail_is_refused(site, text):
    site.write(text.replace("@", "```bash {.test}\necho a\n```"))
    assert site.run().status == 2


def test_a_console_block_checks_each_commands_own_output(site):
    page = "```console {.test}\n$ for i in 1 2; do\n>   echo $i\n> done\n2\n$ echo a \\\n  b\na b\n@```"
    site.write(page.replace("@", ""))
    assert site.run().status == 0
    site.write(page.replace("@", "$ true\nlater # here\n$ echo 'later # here'\n"))
    assert site.blames(site.run())


@pytest.mark.parametrize(
    ("commands", "status"),
    [("true\n(exit 3)", 0), ("true", 1), ("(exit 4)", 1), ("(exit 3)\n(exit 3)", 1), ("set -e\n(exit 3)", 1)],
)
def test_exit_is_the_status_of_the_last_command(site, commands, status):
    site.step(commands, "exit=3", then="```bash {.test}\ntrue\n```")
    assert site.run().status == status


def test_exit_does_not_excuse_an_unset_variable(site):
    site.step("ls $NOPE", "exit=1")
    assert site.run().status == 1


def test_retry_repeats_until_the_step_and_its_expectation_hold(site):
    site.step("echo >> tries\ntest $(wc -l < tries) -gt 1\nwc -l < tries", "retry=0.01s", "```text {.expect}\n4\n```")
    assert site.run().steps[0]["note"] == "4 attempts"


def test_retry_ends_at_the_timeout_with_the_last_failure(site):
    site.step("true\nls missing # here", "retry=0.05s timeout=2s")
    outcome = site.run()
    assert site.blames(outcome)
    assert "timed out" in outcome.failures[0]["message"]


def test_prompts_are_answered_in_order_and_a_spare_reply_reaches_no_later_step(site):
    commands = 'read -p "Name? " a; read -s -p "Name? " b; read -p "Sure? " c\necho "$a-$b-$c"; echo "Sure? "'
    later = "```text {.expect}\n...x-y-z\n```\n```bash {.test}\nsleep 0.1; ! read -t 0\n```"
    site.step(commands, 'answers="Name? => x ;; Name? => y ;; Sure? => <R>"', later)
    assert site.run("page.md", "--set", "R=z").status == 0


def test_an_unanswered_prompt_times_out_with_advice(site):
    site.step('read -p "Go on? " a', "timeout=1s")
    assert "answers=" in site.run().said


def test_a_file_block_is_written_as_it_stands_from_the_shells_folder(site):
    site.step("mkdir sub; cd sub", then="```make {.test file='a b/-f'}\nall:\n\techo '$X' <B> \\\n\n```")
    assert site.run().status == 0
    assert (site.root / "sub/a b/-f").read_text() == "all:\n\techo '$X' <B> \\\n\n"


def test_skips_and_hidden_steps_are_shown_and_counted(site):
    site.step("false", "only=real", "<!-- test\ntrue\n-->")
    outcome = site.run()
    assert [(step["status"], step["hidden"]) for step in outcome.steps] == [("skipped", False), ("passed", True)]
    assert "1 skipped, 1 passed" in outcome.said
    assert "(hidden)" in outcome.said


def test_a_page_whose_steps_are_all_skipped_has_not_passed(site):
    site.step("true", "only=real")
    outcome = site.run()
    assert (outcome.status, outcome.report["pages"][0]["status"]) == (2, "skipped")


def test_a_background_step_has_the_pages_state_and_is_stopped_at_the_end(site):
    page = """
        ```bash {.test .background ready="up on 80"}
        echo $$ > pid; echo "up on $port"; sleep 600
        ```
        ```bash {.cleanup}
        kill -0 $(cat pid)
        ```
    """
    site.step("port=80", then=page)
    assert site.run().status == 0
    assert not site.is_running((site.root / "pid").read_text())


@pytest.mark.parametrize(
    ("option", "commands", "later"),
    [
        ("", "false # here", "true"),
        ("ready=up", "echo up\nsleep 0.2\nfalse # here", "sleep 600"),
        ("ready=up", "echo $NOPE # here", "true"),
    ],
)
def test_a_background_step_that_dies_fails_the_page_at_its_line(site, option, commands, later):
    site.step(commands, f".background {option}", f"```bash {{.test}}\n{later}\n```")
    assert site.blames(site.run())


@pytest.mark.parametrize("commands", ["echo down", "sleep 600"])
def test_a_background_step_that_is_never_ready_fails(site, commands):
    site.step(commands, ".background ready=up timeout=1s")
    assert 'without printing "up"' in site.run().failures[0]["message"]


@pytest.mark.parametrize(
    "ending",
    ["true", "false", "exit 0", "kill -9 $$", "sleep 600", "while :; do :; done", "trap '' INT TERM; sleep 600"],
)
def test_cleanup_runs_with_the_pages_state_whatever_happened(site, ending):
    state = "export NAME='a \"b\"'; level=2; greet() { echo hi; }; mkdir d; cd d"
    site.step(state, then=f"    ```bash {{.test timeout=1s}}\n    {ending}\n    ```\n{CLEANUP}")
    assert site.run().status == (ending != "true")
    assert (site.root / "cleaned").read_text() == 'a "b" 2 hi d\n'


def test_all_cleanup_runs_in_order_and_a_failing_one_fails_the_page(site):
    site.write("```bash {.test}\ntrue\n```\n```bash {.cleanup}\necho part >> order\n```", "part.md")
    blocks = "".join(f"```bash {{.cleanup}}\necho {n} >> order\n{end}\n```\n" for n, end in enumerate(["exit", "true"]))
    site.write(f"---\ntutorial: {{requires: part.md}}\n---\n{blocks}```bash {{.test}}\ntrue\n```")
    assert site.run().status == 1
    assert (site.root / "order").read_text().split() == ["0", "1", "part"]


def test_a_failure_in_a_required_or_included_file_names_that_file(site):
    site.write("true\nfalse # here", "run.sh")
    site.write('```bash {.test}\n--8<-- "run.sh"\n```', "part.md")
    site.write("---\ntutorial: {requires: part.md}\n---\n```bash {.test}\ntrue\n```")
    assert site.blames(site.run(), "run.sh")


def test_large_and_binary_output_reaches_the_log_whole(site):
    site.step("seq 300000; printf '\\377\\0'", then="```text {.expect}\n1\n300000\n```")
    outcome = site.run()
    assert outcome.status == 0
    assert outcome.log().split("\n")[:-1] == [str(number) for number in range(1, 300001)]


@pytest.mark.parametrize(("expected", "status"), [("a\nb", 0), ("ab", 0), ("b", 0), ("b\na", 1), ("a\nab", 1)])
def test_a_line_that_a_command_leaves_unfinished_matches_as_typed_or_as_pasted(site, expected, status):
    site.step("printf a\necho b", then=f"```text {{.expect}}\n{expected}\n```\n")
    assert site.run().status == status


def test_a_later_step_may_stop_a_background_step(site):
    stop = "```bash {.test}\nkill $(cat pid)\nwhile kill -0 $(cat pid); do sleep 0.05; done; sleep 0.3\n```\n"
    site.step("sh -c 'echo $$ > pid; echo up; exec sleep 600'", ".background ready=up", then=stop)
    outcome = site.run()
    assert outcome.status == 0, outcome.said


@pytest.mark.parametrize(("commands", "options"), [("", ""), ("# to do", "exit=1")])
def test_a_step_with_nothing_to_judge_is_refused(site, commands, options):
    site.step(commands, options)
    outcome = site.run()
    assert outcome.status == 2
    assert "page.md:1: this step has no command" in outcome.said


def test_a_command_that_opens_a_new_shell_is_named_as_the_cause_of_the_timeout(site):
    site.step("exec bash --norc", "timeout=0.5s")
    assert "opens a new shell" in site.run().said
