"""What a handled command still needs, a status that the next line reads, and variables that may be unset.

`# here` marks the line that must be blamed.
"""

import subprocess

import pytest

FAILING = {
    "program in a loop's condition": "while dockerr ps | grep -q web; do sleep 1; done # here",
    "silenced program in a loop's condition": "while no-such-tool list 2>/dev/null; do sleep 1; done # here",
    "program that a loop waits for": "until no-such-tool ping; do sleep 0.1; done # here",
    "program in a loop's comparison": 'while [ "$(no-such-tool state)" = busy ]; do sleep 1; done # here',
    "program in an if": "if true &&\n  no-such-tool get jobs; then # here\n  echo busy\nfi",
    "program behind a wrapper": "if timeout 5 no-such-tool get jobs; then :; fi # here",
    "program after a lone negation": "! no-such-tool get jobs # here",
    "program whose fallback only prints": 'no-such-tool train || echo "training failed" # here',
    "misspelt program, silenced": "if gclodu auth list &>/dev/null; then :; fi # here",
    "misspelt program before or": "pyhton3 train.py || true # here",
    "misspelt program in a function": "busy() {\n  kubctl get pods | grep -q a # here\n}\nwhile busy; do :; done",
    "program whose status is read": "no-such-tool get jobs # here\nif [ $? -ne 0 ]; then echo none; fi",
    "script by its path": "./scripts/gone.sh || true # here",
    "script of an interpreter": "if bash gone.sh; then :; fi # here",
    "file after a lone negation": 'D=logs\n! grep -q -m 1 error "$D/out.txt" # here',
    "file in an if": "if grep -q error out.txt; then cat out.txt; exit 1; fi # here",
    "file left of a pipe": "! cat out.txt | grep error # here",
    "file of a redirection": "! grep error < out.txt # here",
    "files by a pattern": "! grep -e error logs/*.txt # here",
    "file whose fallback only prints": 'grep error out.txt || echo "none in out.txt" # here',
    "file that ends a loop": "while grep -q busy state.txt; do sleep 1; done # here",
    "file to compare": "touch a\nif ! diff a b; then echo differs; fi # here",
    "source of a negated search": "! python3 -c '1/0' | sort | grep nan # here",
    "every try": "for i in 1 2; do\n  ls missing && break # here\n  sleep 0\ndone",
    "every try, with a fallback": "for i in 1 2; do ls missing && break || sleep 0; done # here",
    "every try, in a function": "f() {\n  for i in 1 2; do false && return; done # here\n}\nf",
    "every try, until a count": "n=0\nwhile :; do\n  false && break # here\n  ((++n > 1)) && break\ndone",
    "every try, left of a pipe": "for i in 1 2; do false && break; echo again; done | cat # here",
    "try whose status is tee's": "for i in 1 2; do ls missing | tee log && break; done # here",
    "command between tries": "for i in 1 2; do\n  ls a && break\n  ls missing # here\n  touch a\ndone",
    "program that is tried for ever": "while :; do no-such-tool ping && break; sleep 1; done # here",
    "command before an alarm": "cd missing && grep -q nan /dev/null && exit 1 # here",
    "file of an alarm": "grep -q nan out.txt && exit 1 # here",
    "file of a search in a test": '[ -z "$(grep nan out.txt)" ] # here',
    "searches that are compared": '[ "$(grep a /dev/null)" = "$(grep b /dev/null)" ] # here',
    "program that is shown": "which no-such && echo installed # here",
    "status that is only printed": "ls missing # here\necho $?",
    "status that is kept and printed": "ls missing # here\nCODE=$?\necho CODE=$CODE",
    "status of tee": "ls missing | tee log # here\nif [ $? -eq 0 ]; then echo done; fi",
    "status of export": "export A=$(ls missing) # here\nif [ $? -ne 0 ]; then echo no; fi",
    "status that is read too late": "false # here\necho checking\nif [ $? -ne 0 ]; then echo no; fi",
    "status under set -e": "set -eu\nfalse # here\nif [ $? -ne 0 ]; then echo no; fi",
    "status of a loop": "for i in 1; do\n  false # here\n  true\ndone\n[ $? -eq 0 ]",
    "status that is wrong": "false\n[ $? -eq 2 ] # here",
    "copy of itself": 'export ZONE="$ZONE" # here',
    "folder below itself": "OUT=$OUT/run # here",
    "tag on itself": "IMAGE=$IMAGE:v2 # here",
    "key of the same name": 'echo "train steps=$steps seed=1" # here',
    "another name in a search path": "export PYTHONPATH=$PYTHONPATH:$REPO/src # here",
    "search path under set -u": "set -u\nexport PYTHONPATH=$PYTHONPATH:src # here",
    "test that always holds": "if [ -n $NOPE ]; then :; fi # here",
    "comparison with a word": 'if [ "$NOPE" = Failed ]; then exit 1; fi # here',
    "test of a path": 'if [ -d "$NOPE" ]; then :; fi # here',
    "use after its guard": 'if [ -z "$NOPE" ]; then echo warning; fi\necho $NOPE # here',
    "another name under a guard": 'if [ -z "$A" ]; then\n  A=$NOPE # here\nfi',
}

PASSING = {
    "asking for a program": "command -v no-such || echo a\nwhich no-such || echo b\n! type no-such\nhash no-such || :",
    "asking for a version": "no-such --version || echo install\nif ! ./bin/no-such -V; then echo build; fi",
    "asking about the machine": 'if nvidia-smi -L | grep -q Z900; then echo gpu; fi\nrocm-smi || echo "no GPU"',
    "silenced program": "if no-such info >/dev/null 2>&1; then echo yes; else echo no; fi",
    "program with a fallback": "no-such-sum a || cksum /dev/null\ndeactivate || true\ngsed s/a/b/ a || :",
    "program that is then installed": "if ! no-such info; then echo pip install no-such; fi",
    "default in a substitution": 'A=$(no-such describe || echo unknown)\nB=$(cat VERSION || echo 0)\necho "$A $B"',
    "status 127 of a program that is there": "if sh -c 'exit 127'; then :; fi\n! env sh -c 'exit 127'",
    "asking for a file": "ls a || mkdir a\n! ls b\n! test -f b\n! cat b\ncat b || echo none\nif stat b; then :; fi",
    "silenced file": "! grep a b 2>/dev/null\n! grep -qs a b\nif grep -q a b &>/dev/null; then :; fi",
    "file that is then made": "grep -q a b || echo a >> b\nif ! grep -q a c; then echo a > c; fi\ncmp -s b d || cp b d",
    "file of the machine": "if grep -q a /etc/no-such-release; then :; fi\ngrep -q a ~/.no-such-rc || echo no",
    "cleanup of nothing": "rm a || true\nkill $(cat pid) || true\nsource env/bin/activate || true",
    "waiting for a file": "(sleep 0.1; echo up > a) & until grep -q up a; do sleep 0.05; done",
    "waiting with while": "while ! grep -q up a; do echo up > a; done\n"
    'while [ "$(cat b)" != up ]; do echo up > b; done',
    "waiting in a loop's body": "for i in 1 2; do if grep -q up a; then break; fi; sleep 0; echo up > a; done",
    "no match in a file that is there": 'echo a > f\nO="-i -q"\n! grep $O b f\n! grep -A 2 -e b f\n! cat f | grep b',
    "status and last word of a condition": "if mkdir d; then echo $_; fi\ngrep -q a /dev/null || echo $?",
    "a later try": "for i in 1 2 3; do ls a && break; touch a; done\necho $i $?",
    "a later try of a list": "for i in 1 2; do cd . && cat a | grep a && { echo up; break; }\necho a >a; done",
    "a later try, with its status": "for i in 1 2; do ls a && break || { echo status $?; touch a; }; done",
    "a later try, in a function": 'retry() { for i in 1 2; do "$@" && return 0; touch a; done; return 1; }\nretry ls a',
    "tries of a file that comes later": "while :; do grep -q up a && break; sleep 0; echo up > a; done",
    "tries within tries": "for i in 1 2; do ls a && break; for j in 1 2; do ls a && break; touch a; done; done",
    "tries that may all fail": "for i in 1; do false && break; done || true\nfor i in 1; do false && break || :; done",
    "tries that a caller handles": "f() { for i in 1; do false && break; sleep 0; done; }\nif f; then echo a; fi",
    "skipping what is done": "touch a\nfor f in a b; do ls $f && continue; echo make $f; done",
    "alarms": "grep a /dev/null && echo bad && exit 1\nfor i in 1; do ls a && { echo bad; exit 1; }; done\necho ok",
    "silenced probe before and": "command -v no-such >/dev/null && no-such\nwhich no-such &>/dev/null && echo a\n:",
    "search that is to find nothing": '[ -z "$(grep a /dev/null)" ]\n[[ $(grep a /dev/null | wc -l) -eq 0 ]]',
    "source that is cut short": "! yes | head -1 | grep b",
    "source that may fail": "! ls a 2>/dev/null | grep b\n! grep a /dev/null | grep b\n! rocm-smi | grep Z900",
    "status that is tested": "ls missing\nif [ $? -ne 0 ]; then echo a; fi\nls missing; [[ $? == 2 ]] && echo b",
    "status in a case": "ls missing\ncase $? in 0) echo a ;; *) echo b ;; esac",
    "status that is kept and tested": "ls missing\ncode=$?\necho $code\nif ((code)); then echo a; fi",
    "status inside a function": 'f() {\n  ls missing\n  local s=$?\n  [ "$s" -eq 2 ]\n}\nf',
    "answer that is printed": "grep -q a /dev/null\necho $?\n(exit 3)\necho $?",
    "status of each stage": 'ls missing | cat\nif [ "${PIPESTATUS[0]}" -ne 0 ]; then echo a; fi',
    "status under pipefail": "set -o pipefail\nls missing | cat\n[ $? -eq 2 ]",
    "status after set +e": "set -e\nset +e\nls missing\n[ $? -eq 2 ]",
    "search paths": 'export PYTHONPATH="${PYTHONPATH}:src" MY_PATH=/a:$MY_PATH\necho $PYTHONPATH $MY_PATH $CPATH',
    "lists that grow": 'export A="$A --a" B="--b ${B}" C=$C,c\nD=("${D[@]}" d)\necho $A $B $C $D',
    "lists in several parts": 'A=$A" --a" B_PATH=$(dirname "/b/c d"):$B_PATH C="--c=\'c d\' $C"\necho $A $B_PATH $C',
    "case for no value": 'case "$A" in "") echo none ;; *) echo $A ;; esac',
    "list on several lines": 'ARGS="--a \\\n  $ARGS"\necho $ARGS',
    "lists for one command": 'A="$A -a" printenv A\nenv B_PATH=$B_PATH:b printenv B_PATH',
    "list in a command for elsewhere": 'echo --command "export A_PATH=$A_PATH:/a B=\\"$B -b\\" && train"',
    "guards": '[ -z "$A" ] && echo a\n[[ -n $A ]] || echo b\ntest -z $A && echo c\n[ "$A" ] || echo d',
    "more guards": 'if [ ! "$A" ]; then echo a; fi\nif [ "x$A" = x ]; then echo b; fi\n! [ -n "$A" ]',
    "switches": 'if [ "$DEBUG" = 1 ]; then echo a; elif [[ $FAST != true ]]; then echo b; fi',
    "uses under a guard": 'if [ -z "$A" -o ! -d "$A" ]; then echo "[$A] is no folder"; fi',
    "missing argument": 'f() { if [ -z "$1" ]; then echo usage; fi; }\nf',
    "loop that sets what it tests": 'while [ -z "$A" ]; do A=a; done\nuntil [ "$B" = done ]; do B=done; done',
}


@pytest.mark.parametrize("name", FAILING)
def test_it_is_blamed_on_its_line(site, name):
    site.step(FAILING[name], "timeout=20s")
    outcome = site.run()
    assert site.blames(outcome)
    assert "timed out" not in outcome.said


@pytest.mark.parametrize("name", PASSING)
def test_what_succeeds_for_a_reader_passes_and_prints_what_bash_prints(site, name, tmp_path):
    site.step(f"exec 2>/dev/null\n{PASSING[name]}")
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert (
        outcome.log()
        == subprocess.run(["bash", "-c", PASSING[name]], cwd=tmp_path, capture_output=True).stdout.decode()
    )


def test_a_script_from_plan_agrees(site, tmp_path):
    def status(name, commands):
        site.step(commands)
        (folder := tmp_path / name).mkdir()
        script = site.command("plan", "page.md", "--cluster", "local", "--script").said
        return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, timeout=20).returncode

    assert [name for name, commands in FAILING.items() if not status(name, commands)] == []
    assert [name for name, commands in PASSING.items() if status(name, commands)] == []


def test_what_is_missing_is_named(site):
    site.step("! grep error otu.txt")
    assert "the file otu.txt is missing" in site.run().said


@pytest.mark.parametrize(("shown", "status"), [("2", 0), ("...", 1)])
def test_a_printed_status_is_handled_if_the_page_shows_it(site, shown, status):
    site.write(f"```console {{.test}}\n$ ls missing\n$ echo $?\n{shown}\n```\n")
    assert site.run().status == status


def test_the_next_step_may_read_the_status(site):
    site.step("ls missing", then="```bash {.test}\n[ $? -eq 2 ]\n```\n")
    assert site.run().status == 0
