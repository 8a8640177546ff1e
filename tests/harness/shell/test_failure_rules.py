"""Each script is one step. `# here` marks the line that must be blamed."""

import subprocess
import sys

import pytest

FAILING = {
    "middle command": "echo a\nfalse # here\necho b",
    "missing program": "no-such-program # here",
    "left of a pipe": "cat missing | sort # here",
    "middle of a pipe": "echo a |\n  grep b | # here\n  sort",
    "end of a long pipe": "echo a \\\n | cat \\\n | grep b # here",
    "left of and": "cd missing && ls # here",
    "second of three ands": "true &&\n  false && # here\n  true",
    "after a guard": "[ -d . ] && false && true # here",
    "right of or": "false || false # here",
    "subshell left of and": "(\n  false # here\n  true\n) && echo done",
    "function left of and": "f() {\n  false # here\n  true\n}\nf && echo done",
    "and inside a function": "f() {\n  false && true # here\n  true\n}\nf",
    "and inside a loop": "for i in 1 2; do\n  false && true # here\n  true\ndone",
    "function": "f() {\n  true\n  false # here\n  true\n}\nf",
    "function that returns": "f() { return 3; }\nf # here",
    "loop in a pipe": "echo a | while read -r l; do\n  false # here\n  true\ndone",
    "case": "case a in\n  a) false # here\n     true;;\nesac",
    "exported substitution": "export A=$(false) # here",
    "local substitution": "f() {\n  local a=$(false) # here\n}\nf",
    "argument substitution": 'echo "$(false)" # here',
    "backticks": "echo `false` # here",
    "first of two substitutions": 'A="$(exit 2)$(true)" # here',
    "middle of a substitution": "A=$(\n  echo a\n\n  false # here\n  echo b\n)",
    "exit in a substitution": "die() { exit 4; }\necho $(die) # here",
    "exit left of a pipe": "{ exit 3; } | cat # here",
    "reading a missing file": 'echo "$(<missing)" # here',
    "process substitution": "cat <(false) # here",
    "list of a loop": "for i in $(false); do :; done # here",
    "substitution in a heredoc": "cat <<END\n$(false) # here\nEND",
    "heredoc left of and": "cat missing <<END && echo ok # here\na\nEND",
    "redirection": "echo a > missing/file # here",
    "redirection of a loop": "while read -r l; do :; done < missing # here",
    "negation alone": "! true # here",
    "negation after and": "true &&\n  ! echo a | grep a # here",
    "negation in a loop": "for i in 1 2; do\n  ! [ $i = 1 ] # here\ndone",
    "negation in a function": "f() {\n  ! true # here\n  true\n}\nf",
    "negation in a subshell": "(\n  ! true # here\n  true\n) | cat",
    "negation in eval": "eval '! true' # here",
    "standalone test": "[ -f missing ] # here",
    "standalone comparison": "(( 1 > 2 )) # here",
    "comparison by let": 'let "1 > 2" # here',
    "unset": "echo $NOPE # here",
    "unset in a handled command": "echo $NOPE || true # here",
    "unset in a condition's pipe": 'if echo "$NOPE" | grep -q a; then :; fi # here',
    "unset in a handled substitution": "A=$(echo $NOPE) || true # here",
    "unset in an indented heredoc line": "cat <<END\nname:\n  $NOPE # here\nEND",
    "unset in a pattern": "A=x\necho ${A%$NOPE} # here",
    "unset in a regular expression": "[[ a =~ ^$NOPE ]] # here",
    "unset in arithmetic": "echo $((NOPE + 1)) # here",
    "unset with an operator": "echo ${NOPE%/} # here",
    "unset on a continued line": "echo a \\\n  ${NOPE?} # here",
    "unset element": "a=(1)\necho ${a[3]} # here",
    "unset argument": 'f() {\n  echo "$1" # here\n}\nf',
    "empty where it must not be": "A=\necho $(echo ${A:?}) || true # here",
    "set +e": "set +e\nfalse # here\ntrue",
    "set +u": "set +u\necho $NOPE # here",
    "traps removed in a group": "{\n  trap - ERR; set +E\n  false # here\n  true\n}",
    "own trap": "trap 'echo caught' ERR\nfalse # here\ntrue",
    "trap removed by a sourced script": "echo 'trap - ERR' > s.sh\n{\n  . ./s.sh\n  false # here\n  true\n}",
    "new prompt": "PS1='> '; PROMPT_COMMAND='true'\nfalse # here",
    "output sent elsewhere": "exec >/dev/null 2>&1\nfalse # here",
    "descriptors closed": 'for n in 3 4 5 6 7 8 9; do eval "exec $n>&-"; done\nfalse # here',
    "no path": "PATH=/missing\nls # here",
    "builtins replaced": "printf() { :; }; echo() { :; }; source() { :; }\nfalse # here",
    "sourced script's status": "echo false > s.sh\nsource s.sh # here",
    "eval": "eval 'false; true' # here",
    "pipe in eval": 'C="cat missing | sort"\neval "$C" # here',
    "and in eval": "C='cd missing && ls'\neval $C > out # here",
    "unset in eval": "true\neval 'echo $NOPE' # here",
    "tool whose output is evaluated": 'eval "$(false)" # here',
    "status of a tool's evaluated output": 'eval "$(echo false)" # here',
    "array that was never made": 'echo "${NOPE[@]}" # here',
    "unset through another name": "n=NOPE\necho ${!n} # here",
    "read-only names": "readonly status=0 file=a IFS\nfor i in 1; do\n  false # here\n  true\ndone",
    "terminated left of a pipe": "sh -c 'kill $$' | cat # here",
    "terminated in a substitution": "true &\necho $(sh -c 'kill $$') # here",
    "writer that fails after its reader left": "sh -c 'echo a; sleep 0.2; exit 1' | head -1 # here",
    "broken pipe that is not the reader's": "sh -c 'echo Broken pipe >&2; exit 1' | cat # here",
    "job that is killed from outside": "sh -c 'kill -9 $$' & # here\nwait",
    "job that failed before its kill": "false & # here\nwhile kill -0 $!; do sleep 0.01; done\nkill $! || true",
    "first of two awaited jobs": "false & A=$! # here\ntrue & B=$!\nwait $A $B",
    "history expansion after a harmless bang": 'echo "Hi! a!b" # here',
    "history expansion by number": 'A="pass!123456" # here',
    "later line of eval's text": 'C="true\ntrue\nfalse"\n{\n  eval "$C" # here\n  true\n  true\n}',
    "job in a subshell": "(\n  false & # here\n  wait\n)",
    "job that fails": "false & # here\ntrue",
    "job that a bare wait hides": "ls missing & # here\nwait",
    "exit": "exit 0 # here",
    "exec": "exec true # here",
    "killed shell": "kill -9 $$ # here",
    "return outside a function": "return 0 # here",
    "bad substitution": "A=1\necho ${A B} # here",
    "division by zero": "echo $((1 / 0)) # here",
    "unclosed quote": 'echo a\necho "b # here',
    "stray keyword": "echo a\nfi # here",
    "unclosed heredoc": "cat <<END # here\na",
    "space after a backslash": "echo a \\ \n  --flag # here",
    "history expansion": 'echo "#!/bin/bash" # here',
}

PASSING = {
    "or": "false || echo handled",
    "and before or": "false && echo no || echo handled",
    "counting from zero with let": 'let i=0\nlet i++\nlet "i -= 1"\necho $i',
    "conditions": "if false; then echo no; elif false | true; then echo yes; fi",
    "loop conditions": "while false; do :; done\nuntil true; do :; done",
    "negation": "! false\n! true && echo no\n! true || echo yes\n! true | false\necho end",
    "guards": "[ -f x ] && echo no\ntest -f x && echo no\n[[ -f x ]] && echo no\n(( 0 )) && echo no\necho end",
    "guard in a substitution": 'echo "$([ -f x ] && echo no)"\nA=$([ -f x ] && echo no)\necho "[$A]"',
    "guard in a subshell": "([ -f x ] && echo no)\necho end",
    "guard ending a piped loop": "echo a | while read -r f; do [ -f $f ] && echo no; done\necho end",
    "guard left of a pipe": "for f in a; do [ -f $f ] && echo no; done | sort\necho end",
    "function in a condition": "f() { false && echo no; }\nif f; then echo no; else echo yes; fi\nf || echo $?",
    "guard that a function returns": "f() { ([ -f x ] && echo no); }\nif f; then echo no; else echo yes; fi",
    "handled substitution": "A=$(false) || echo $?\nif B=$(false; echo b); then echo $B; fi",
    "handled process substitution": "diff <(false) <(echo a) || echo differs",
    "closed pipe": "yes | head -1\nA=$(yes | head -2)\necho $A\nhead -1 <(yes)\nseq 1 1000000 | sort -n | head -1",
    "closed pipe in a condition": "if yes | grep -q y; then echo found; fi",
    "closed pipe under pipefail": "set -o pipefail\nyes | head -1",
    "stages of the last pipeline": 'true | false || true | true\necho ${PIPESTATUS[1]} "${PIPESTATUS[@]}"',
    "eval": "A='a  b'\neval 'B=$A;' echo '\"$B\"' \"'c  d'\"\neval 'declare C=1'\neval 'false && :' || echo $C",
    "tool's hook": 'echo \'declare H=1; f() { false; echo "[$NOPE]"; }\' > hook\neval "$(cat hook)"\nf\necho $H',
    "arguments and status in eval": "set -- a b\neval $(echo 'echo $2')\n[ -f x ] && echo no\neval 'echo $?'",
    "name of the shell": 'dirname "$0"',
    "defaults": 'echo "${A-a} ${B:-b} ${C+c} ${D:=d} $D ${A:-${D}}"',
    "empty arrays": 'a=()\nf() { echo $# "$@"; }\nf "${a[@]}" ${#a[@]}',
    "expansions": 'a=(x y); declare -A m=([k]=v); k=k\necho ${a[1]} ${m[$k]} ${m[k]} ${k/k/$k} "${!k}"',
    "more expansions": "k=k\necho ${#k} ${k^^} ${!k*} ${k:0:1}",
    "arithmetic": "i=0\n((i++))\n((++i))\necho $((i + 0x10)) $((j = 2, j * 16#f))",
    "counting loop": "for ((n = 0; n < 2; n++)); do echo $n; done",
    "last status and argument": 'mkdir d && cd $_ && basename "$PWD"\n! true\necho $? $_',
    "sloppy sourced script": 'echo \'false; echo "[$NOPE]"; g() { false; echo "[$NOPE]"; }\' > s.sh\nsource s.sh\ng',
    "strict mode": "set -euo pipefail\n[ -f x ] && echo no\ntrue && echo yes | cat",
    "heredocs": "A=1\ncat <<END | sort && echo ok\nb $A \\$B\na\nEND\ncat <<'END'; echo after\n$NOPE `x`\nEND",
    "heredoc in a substitution": 'echo "$(cat <<-END | sort\n\tb\n\ta\n\tEND\n)"',
    "exported function": 'f() { true & wait; set +e; echo "in $1"; }\nexport -f f\nbash -c "f child"',
    "declarations persist": "declare -i n=1\nset -- a b\nn+=1\necho $n $2",
    "quiet bangs": 'echo \'a!b\' "done!" a\\!b\n[ ! -f x ] && echo absent\nset +H\necho "a!b"',
    "comments": "echo a # it's <NOT_A_VALUE>\n# $NOPE\necho b `# inline` c",
    "long line": f"A={'x' * 20000}\necho ${{#A}}",
    "other scripts": "A='日本語 é'\necho \"$A\" && echo ok | cat",
}


@pytest.mark.parametrize("name", FAILING)
def test_an_unhandled_failure_is_blamed_on_its_line(site, name):
    site.write("").write_text(f"```bash {{.test}}\n{FAILING[name]}\n```\n")
    assert site.blames(site.run())


@pytest.mark.parametrize("name", PASSING)
def test_what_succeeds_for_a_reader_passes_and_prints_what_bash_prints(site, name, tmp_path):
    site.write("").write_text(f"```bash {{.test}}\n{PASSING[name]}\n```\n")
    outcome = site.run()
    plain = subprocess.run(["bash", "-c", PASSING[name]], cwd=tmp_path, capture_output=True, text=True)
    assert outcome.status == 0, outcome.said
    assert outcome.log() == plain.stdout


@pytest.mark.parametrize(
    "commands",
    [
        "sleep 60 &\nkill $!",
        "sleep 60 &\nkill %1\nwait",
        "sleep 60 &\nkill $(jobs -p)",
        "false &\nwait $! || echo handled",
        "(trap 'exit 1' TERM; touch up; while :; do sleep 0.05; done) &\nuntil [ -e up ]; do :; done; kill $!",
        "sleep 60 &",
        "sleep 60 | cat &\nkill %1\nwait",
        "sleep 60 &\necho $! | xargs kill -9\nwait",
        f"{sys.executable} -c 'for n in range(10**6): print(n)' | head -1",
        "alias greet='echo hi'\ngreet",
        "test -t 0 && test -t 1",
    ],
)
def test_jobs_that_the_page_looks_after_and_a_readers_terminal_features_pass(site, commands):
    site.step(commands)
    outcome = site.run()
    assert outcome.status == 0, outcome.said


def test_nothing_after_a_failure_runs_even_inside_its_loop(site):
    site.step("f() { false; touch inner; }\nfor i in 1 2; do f; touch outer; done\ntouch after")
    assert site.run().status == 1
    assert not [name for name in ("inner", "outer", "after") if (site.root / name).exists()]


def test_a_dangling_backslash_fails_since_it_would_join_the_next_block(site):
    site.step("echo a \\")
    assert "ends with a backslash" in site.run().said


def test_a_failure_shows_the_command_its_output_and_a_fix(site):
    site.step("export BUCKET=a\necho start\nls $BUKCET")
    said = site.run().said
    assert "page.md:4: BUKCET is read but was never set" in said
    assert "   4 | ls $BUKCET" in said
    assert "| start" in said
    assert "Did you mean BUCKET?" in said


def test_a_page_has_what_logging_in_sets_even_in_a_bare_container(site, monkeypatch):
    monkeypatch.delenv("USER", raising=False)
    site.step('test "$USER" = "$(id -un)"')
    assert site.run().status == 0


def test_a_page_does_not_see_the_harnesss_environment(site, monkeypatch):
    monkeypatch.setenv("PROJECT_ID", "mine")
    site.step("echo $PROJECT_ID # here")
    assert site.blames(site.run())
