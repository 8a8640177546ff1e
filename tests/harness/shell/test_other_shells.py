"""Lines that a page hands to another shell: their failures are seen, and they run as they would unwatched."""

import os
import signal
import subprocess

import pytest

from doctorial.shell.watching import Watch, watched

HIDDEN = [
    "ls missing; echo b",
    "ls missing\necho b",
    "ls missing 2>&1 | tee log",
    "set -e; ls missing | cat; echo b",
    "cd missing && echo a; echo b",
    "set -e; cd missing && echo a; echo b",
    "echo a && ls missing | cat && echo b",
    "export A=$(ls missing); echo $?",
    "echo `ls missing` b",
    'echo "$(exit 3)"',
    "{ echo a; exit 3; } | cat",
    "(ls missing; echo a) | cat",
    "(exit 3); echo $0",
    "for i in missing .; do ls -d $i; done",
    "if true; then ls missing; fi; echo b",
    "f() { ls missing; echo a; }; f",
    "while read -r l; do :; done < missing; echo b",
    "! true; echo b",
    "ls missing; echo status $?",
    "ls missing & true & wait; echo b",
    "ls missing | head -1",
    'ls missing; echo "status $?" | cat; ls missing; echo $(echo $?)',
    "while no-such-tool get; do :; done",
    "! grep a missing",
    "! ls missing | grep a",
    "for i in 1 2; do ls missing && break; sleep 0; done; echo $?",
    "set -e; for i in 1 2; do ls missing && break || echo again $?; done; echo b",
    "train() { ls train.py | cat; }; train; echo train done",
    "sh -c 'ls missing; echo a'",
    'A=missing; timeout 9 bash -c "ls $A | cat"',
    "sh <<E\nls missing\necho a\nE",
]
HARMLESS = [
    "ls missing || echo a; echo b",
    "if ls missing; then :; fi; ! false; echo b",
    "[ -f missing ] && echo a; echo $?",
    "([ -f missing ] && echo a) | cat; A=$([ -f missing ] && echo a); echo b",
    "yes | head -1; echo b",
    "ls missing; if [ $? -ne 0 ]; then echo a; fi",
    "ls missing; code=$?; echo end; exit $code",
    "f() { ls missing; }; g() { f; }; if g; then :; fi; echo b",
    "for i in 1 2; do cat a && break; touch a; done; echo $?; rm a",
    "set -e; while :; do cat a && rm a && exit 0; touch a; done",
    "f() { cat a; }; for i in 1 2; do f && break; touch a; done; rm a",
    "grep a /dev/null && exit 1; command -v no-such >/dev/null && no-such; echo b",
    '[ -z "$(grep a /dev/null)" ]; echo $?',
    "sleep 60 & kill $!; wait; echo b",
    "trap 'echo end' EXIT; echo a | cat; (echo b); echo $(echo c)",
    "set -eu; export PYTHONPATH=${PYTHONPATH-}:a; echo a | cat; echo b # note",
    "#!/bin/sh\ncat <<E | sort\nb\n$(echo a)\nE\necho c",
    "true; exit 4",
    "true; ls missing",
    "echo 'never closed",
]


def outcome_of(shell, script, folder):
    done = subprocess.run([shell, "-c", script], cwd=folder, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("script", HIDDEN + HARMLESS)
def test_a_watched_script_does_the_same_and_reports_only_what_it_hides(shell, script, tmp_path):
    reports = tmp_path / "it's reports"
    status, output, errors = outcome_of(shell, watched(script, Watch(str(reports))), tmp_path)
    plain = outcome_of(shell, script, tmp_path)
    assert (status, output) == plain[:2]
    assert errors == plain[2] or "kill" in script  # whether a shell says "Terminated" is a race
    assert reports.exists() == (script in HIDDEN)


def test_a_trace_shows_only_the_scripts_own_commands(tmp_path):
    script = "set -x; echo a | cat; echo $(echo b); for i in 1; do true && break; done; [ -z $(grep a /dev/null) ]; :"
    traces = (outcome_of("bash", text, tmp_path)[2] for text in (script, watched(script, Watch(os.devnull))))
    assert len({tuple(sorted(trace.splitlines())) for trace in traces}) == 1


def test_the_status_of_each_stage_is_kept(tmp_path):
    script = watched("true; ls missing | cat; exit ${PIPESTATUS[0]}", Watch(os.devnull))
    assert outcome_of("bash", script, tmp_path)[0] == 2


def test_the_last_command_still_takes_the_shells_place_and_gets_its_signals(tmp_path):
    script = "true; echo $$; sh -c 'echo $$'"
    lines = outcome_of("bash", watched(script, Watch(os.devnull)), tmp_path)[1].split()
    assert len(set(lines)) == len(set(outcome_of("bash", script, tmp_path)[1].split()))


def test_a_signal_still_ends_a_bare_wait(tmp_path):
    script = "trap 'echo caught' TERM; cat <&3 & (sleep 0.3; echo up; exec cat <&3) & wait; echo $?"
    command = ["bash", "-c", watched(f"exec 3<&0; {script}", Watch(str(tmp_path / "reports")))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        shell.stdout.readline()
        shell.send_signal(signal.SIGTERM)
        shell.wait(30)
        assert shell.communicate()[0] == "caught\n143\n"
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    "commands",
    [
        "bash <<'END' # here\nls missing\necho a\nEND",
        "A=missing\nsh -s -- a <<END > log 2>&1 && echo done # here\nls $A | cat\nEND",
        "cat <<-END | bash # here\n\tls missing\n\techo a\n\tEND",
        "echo 'ls missing; true' | sh # here",
        "bash <<< 'ls missing; true' # here",
        "bash -c 'ls missing; true' # here",
        "env -i A=1 timeout 1m /bin/bash -o errexit -ec 'ls missing | cat' # here",
        'C="ls missing; true"\nnohup sh -c "$C" | cat # here',
        "f() {\n  bash -c \"bash -c 'ls missing; true'\" # here\n}\nf",
        "A=1\nbash -c 'echo $A' # here",
        "bash -c 'ls missing; true' & # here\nwait",
    ],
)
def test_a_failure_in_another_shell_fails_the_command_that_starts_it(site, commands):
    site.step(commands)
    assert site.blames(site.run())


def test_the_message_names_the_command_and_its_own_line(site):
    site.step("bash <<'END'\ncd /\ncd missing\ncd /\nEND")
    assert "page.md:2: `cd missing`, on line 4, ended with status 1" in site.run().said


@pytest.mark.parametrize(
    "commands",
    [
        "bash -c 'false; echo a' || true\nif sh -c 'false; true'; then echo b; fi",
        "bash -c 'echo $0 $1; echo \"$2\"' a b 'c  d'",
        "export A=1\nbash -s b <<'END' | cat\necho $A $1\nexport B_PATH=$B_PATH:b\n[ -z \"$C\" ] && echo c\ntrue\nEND",
        "echo 'false; echo a' > s.sh\nbash s.sh\ncat s.sh | sh\nsh < s.sh\nsh -c \"$(cat s.sh)\"",
        "echo cat > s.sh\nbash s.sh <<END\nfalse; true\nEND\nbash -c cat <<END\nfalse; true\nEND",
        "bash -n <<END\nfalse; true\nEND",
        "f() { sh -c 'echo a; echo b'; grep -q a /dev/null || echo c; }\nexport -f f\nbash -c 'f; f'",
        "echo a | xargs -I % sh -c 'echo %; echo b'",
        "f() { sleep 0 & wait $!; echo a; }\nexport -f f\nbash -c 'sleep 60 & A=$!; f; kill $A; wait; echo b'",
        "export LC_ALL=C\nbash -c 'echo é; echo à'",
    ],
)
def test_what_succeeds_for_a_reader_passes_and_prints_what_bash_prints(site, commands, tmp_path):
    site.step(commands)
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert outcome.log() == outcome_of("bash", commands, tmp_path)[1]


@pytest.mark.parametrize("utf8_mode", ["", "0"])
def test_accents_come_through_in_the_c_locale(site, utf8_mode):
    site.write("""
        ---
        tutorial:
          vars: {CITY: {default: Malmö}}
        ---
        # Résumé

        ```console {.test}
        $ sh -c "echo $CITY; echo à <NAME>"
        Malmö
        à Zoë
        ```
    """)
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": utf8_mode}
    run = site.start("run", "page.md", "--cluster", "local", "--set", "NAME=Zoë", env=environment)
    said = run.communicate(timeout=60)[0]
    assert run.returncode == 0, said
