"""Python blocks, which share one interpreter."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

TOKEN = "s3cr3t-Zq81xV7pL0"


def page(site, *blocks, front=""):
    """Each block is its info string, a newline and its text."""
    fences = (f"```{block}\n```\n" if not block.startswith("<!--") else f"{block}\n" for block in blocks)
    return site.write(front + "\n".join(fences))


def py(code, options=""):
    return f"python {{.test {options}}}\n{code}"


def sh(commands, options=""):
    return f"bash {{.test {options}}}\n{commands}"


def expect(text):
    return f"text {{.expect}}\n{text}"


def run_script(site, *words):
    script = site.root.parent / "page.sh"
    script.write_text(site.command("plan", "--cluster", "local", "--script", "page.md", *words).said)
    return subprocess.run(["bash", script], capture_output=True, text=True, timeout=60, check=False)


SCRIPT_LIKE = """\
import inspect, os, pickle, sys
import beside
class Tree:
    name = os.environ["TREE"]
def grow():
    return Tree()
assert __name__ == "__main__" and sys.argv[1:] == [] and os.getcwd().endswith("sub")"""
WORKING = (
    "<!-- test\nmkdir -p sub && cd sub && echo 'AGE = 3' > beside.py\n-->",
    sh("export TREE=oak"),
    py(SCRIPT_LIKE),
    sh("echo between"),
    "py {.test}\nprint(pickle.loads(pickle.dumps(grow())).name, beside.AGE, file=sys.stderr)\n"
    "print(inspect.getsource(grow), inspect.getsource(Tree))\nprint('no newline', end='')",
    expect("oak 3\ndef grow():\nclass Tree:\nno newline"),
    py("print('Hello', input('Name: '))", 'answers="Name: => Ada"'),
    expect("...Hello Ada"),
    py("tries = globals().get('tries', 0) + 1\nassert tries == 3", "retry=0.01s"),
    py("raise ValueError", "exit=1"),
    py("never()", 'skip="slow"'),
    py("never()", "only=real"),
    "pycon {.test}\n>>> for n in (1, 2):\n...     n * tries\n3\n6\n>>> int('x')\n"
    "Traceback (most recent call last):\n  ...\nValueError: invalid literal...",
    py("sys.exit(3)", "exit=3"),
    py("assert 'tries' not in globals()\nraise SystemExit"),
    py("print('saved')", "file=saved.py"),
    "python3 {.cleanup}\nopen('../cleaned', 'w').write(open('saved.py').read())",
)


def test_a_page_of_python_passes(site):
    page(site, *WORKING)
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert (site.root / "cleaned").read_text() == "print('saved')\n"
    assert "saved" not in outcome.log(-2)


def test_its_script_passes_alone(site):
    page(site, *WORKING)
    done = run_script(site)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (site.root / "cleaned").exists()


FAILING = [
    ("def f():\n    1 / 0  # here\nf()", "", "Python raised ZeroDivisionError"),
    ("import json\njson.loads('')  # here", "", "JSONDecodeError"),
    ("print('ran')\nx = = 1  # here", "exit=1", "cannot read this block"),
    ("!pip install jax  # here", "", "only in a notebook"),
    ("import sys\nsys.exit('no data')  # here", "", "no data"),
    ("raise SystemExit(0)  # here\nassert False", "", "ended early"),
    ("import os  # here\nos._exit(0)", "", "ended in this block, with status 0"),
    ("import os  # here\nos.kill(os.getpid(), 11)", "", "segmentation fault"),
    ("1 / 0  # here\nprint(1)", "exit=1", "exit= is for the step's last"),
    ("x = 1  # here", "exit=1", "says exit=1"),
    (">>> int('1')  # here\nTraceback (most recent call last):\n...", "", "raised no exception"),
]


@pytest.mark.parametrize(("code", "options", "said"), FAILING)
def test_a_failure_is_blamed_on_its_line_and_fails_the_script_too(site, code, options, said):
    page(site, py(code, options))
    outcome = site.run()
    assert site.blames(outcome)
    assert said in outcome.said
    assert outcome.failures[0]["cause"] == "page"
    assert run_script(site).returncode == 1


def test_a_traceback_is_the_pages_own_and_the_line_is_in_the_failing_block(site):
    page(site, py("def f():\n    raise OSError"), py("x = 1\nf()  # here"))
    outcome = site.run()
    assert site.blames(outcome)
    frames = [line.strip() for line in outcome.log(1).splitlines() if line.startswith("  ") and "^" not in line]
    assert frames == [
        'File "page.md", line 8, in <module>',
        "f()  # here",
        'File "page.md", line 3, in f',
        "raise OSError",
    ]


def test_lines_of_an_included_file_are_blamed_there(site):
    site.write("a = 1\n1 / 0  # here\n", "part.py")
    page(site, py('b = 2\n--8<-- "part.py"'))
    assert site.blames(site.run(), "part.py")


def test_a_timeout_ends_children_and_cleanup_keeps_the_names(site):
    code = "import subprocess, time\nchild = subprocess.Popen(['sleep', '99'], start_new_session=True)\n"
    code += "time.sleep(99)  # here"
    cleanup = "python {.cleanup}\nopen('id', 'w').write(str(child.pid))"
    page(site, py("pass"), py(code, "timeout=1s"), py("late = 1"), cleanup, "python {.cleanup}\nlate.close()")
    outcome = site.run()
    assert site.blames(outcome)
    assert [step["status"] for step in outcome.steps] == ["passed", "failed", "not-run", "passed", "skipped"]
    assert not site.is_running((site.root / "id").read_text())


@pytest.mark.slow
def test_ctrl_c_ends_a_python_that_ignores_it(site):
    code = "import os, signal, time\nsignal.signal(2, signal.SIG_IGN)\n"
    code += "open('id', 'w').write(str(os.getpid()))\ntime.sleep(99)"
    page(site, py(code), "python {.cleanup}\nopen('cleaned', 'w')")
    process = site.start("run", "--cluster", "local", "page.md")
    site.wait_for(lambda: Path("id").exists() and Path("id").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert Path("cleaned").exists()
    assert not site.is_running(Path("id").read_text())


@pytest.mark.slow
def test_an_unanswered_question_does_not_wait_for_the_timeout(site):
    page(site, py("x = 1\ninput('Your name: ')  # here"))
    outcome = site.run()
    assert site.blames(outcome)
    assert "waits for input" in outcome.said


def test_state_with_no_name_outlasts_any_change_in_the_shell(site):
    first = py("import os, sys\nsys.path.append('lib')\nos.environ['AGE'] = '3'")
    change = sh("mkdir -p lib; touch lib/oak.py; cd lib; export TREE=elm\npip() { :; }; pip install x")
    page(site, first, change, py("import oak, os\nassert os.environ['AGE'] == '3'"))
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert run_script(site).returncode == 0


def test_the_python_after_an_exit_has_the_shells_changes(site):
    page(site, py("exit()"), sh("export TREE=elm"), py("import os\nos.environ['TREE']"))
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert run_script(site).returncode == 0


def test_a_running_python_does_not_see_the_shells_changes(site):
    page(site, py("import os"), sh("export TREE=elm"), py("pass"), py("os.environ['TREE']  # here"))
    outcome = site.run()
    assert site.blames(outcome)
    assert "before the shell changed TREE" in outcome.said
    assert run_script(site).returncode == 1


def test_values_are_text_and_secrets_are_masked(site):
    value = "a\"b'\\n{x}\nc"
    code = (
        "import os\nsteps = <STEPS>\nassert steps == 3\n"
        "assert '<NAME>' == f'<NAME>' == r'<NAME>' == b'<NAME>'.decode() == <NAME> == os.environ['NAME']\n"
        f"api_key = 'k3y-{TOKEN[::-1]}'\nos.environ['MY_TOKEN'] = '9Xw2Lm' * 3\n"
        "print('<HF_TOKEN>', api_key, os.environ['MY_TOKEN'])\n1 / 0  # here"
    )
    page(site, py(code))
    outcome = site.run("page.md", "--set", "STEPS=3", "--set", f"NAME={value}", "--set", f"HF_TOKEN={TOKEN}")
    assert site.blames(outcome)
    stored = "".join(one.read_text() for one in Path(".doctorial/runs").rglob("*") if one.is_file())
    assert "ZeroDivisionError" in stored
    assert not any(secret in outcome.said + stored for secret in (TOKEN, TOKEN[::-1], "9Xw2Lm" * 3))
    plan = site.command("plan", "page.md", "--set", "STEPS=3", "--set", f"HF_TOKEN={TOKEN}").said
    assert "steps = 3" in plan
    assert "assert '<NAME>'" in plan
    assert TOKEN not in plan


@pytest.mark.parametrize("options", ["", '{.test skip="slow"}'])
def test_a_name_from_a_block_that_did_not_run_is_a_gap(site, options):
    page(site, f"python {options}\nmodel = 1", py("print(model)  # here"))
    outcome = site.run()
    assert site.blames(outcome)
    assert outcome.failures[0]["cause"] == "gap"
    assert (outcome.report["pages"][0]["blocks_run"], outcome.report["pages"][0]["blocks"]) == (1, 2)


def test_a_kept_run_goes_on_from_the_step_that_defines_the_names(site):
    page(site, py("z = 0"), py("x = 1", "#first"), py("y = x"), py("open('data').read() * y", "#last"))
    assert "--from first " in site.run("page.md", "--keep").said
    site.write("", "data")
    late = site.run("page.md", "--keep", "--from", "last")
    assert (late.failures[0]["cause"], "--from first." in late.failures[0]["fix"]) == ("gap", True)
    assert site.run("page.md", "--from", "first").status == 0


def test_spawned_children_find_the_functions_of_a_script(site):
    main = "if __name__ == '__main__':\n    with mp.get_context('spawn').Pool(1) as pool:\n"
    main += "        print(pool.map(double, [4]))"
    page(
        site,
        py("import multiprocessing as mp, pickle\ndef double(x):\n    return 2 * x\npickle.dumps(double)"),
        py(main, "timeout=20s"),
        expect("[8]"),
    )
    outcome = site.run()
    assert outcome.status == 0, outcome.said


def test_what_a_thread_prints_between_blocks_meets_no_expectation(site):
    start = (
        "import os, threading\ndef late():\n    open('go').read()\n    print('done')\n    open('said', 'w').close()\n"
    )
    wait = "echo > go; until [ -e said ]; do sleep 0.01; done"
    blocks = py(f"{start}os.mkfifo('go')\nthreading.Thread(target=late).start()"), sh(wait), py("pass")
    page(site, *blocks, expect("done"))
    assert "no line like: done" in site.run().said


REHEARSED = "clusters:\n  dry:\n    kind: emulated\n    rehearse:\n      skip: [pip install]\n"


@pytest.mark.parametrize(
    ("last", "status"), [("print(1)", "rehearsed"), ("print(modle)", "failed"), ("import nope", "failed")]
)
def test_a_rehearsal_excuses_only_what_needs_a_skipped_install(site, last, status):
    site.write(REHEARSED, "doctorial.yaml")
    uses = py("import oakml\nmodel = oakml.load()\nmodel.save('out/model.bin')"), py("print(model)"), expect("Model")
    page(site, sh("pip install oakml"), *uses, sh("cat out/model.bin"), py(last))
    outcome = site.run(cluster="dry")
    assert outcome.report["pages"][0]["status"] == status, outcome.said
    assert [step["status"] for step in outcome.steps[:-1]] == ["passed"] * 4
    assert "the Python code from the statement at page.md:6" in outcome.said


@pytest.mark.slow
def test_python_is_the_pages_own_and_reaches_the_emulator(site):
    code = (
        "import importlib.util, subprocess, sys\n"
        "assert sys.prefix.endswith('env') and not importlib.util.find_spec('yaml')\n"
        "subprocess.run('gcloud storage cp page.md gs://demo-bucket', shell=True, check=True)\nopen('left', 'w')"
    )
    page(
        site,
        sh("python3 -m venv env\nsource env/bin/activate"),
        py(code),
        sh("gcloud storage ls gs://demo-bucket/page.md"),
    )
    outcome = site.run(cluster="emulated")
    assert outcome.status == 0, outcome.said
    assert not (site.root / "left").exists()


def test_a_rehearsal_passes_over_a_request_to_a_skipped_server_and_over_a_skipped_python(site):
    site.write(REHEARSED.replace("pip install", "oak serve"), "doctorial.yaml")
    request = "import socket\nserver = socket.socket()\nserver.bind(('127.0.0.1', 0))\n"
    page(site, sh("oak serve"), py(f"{request}socket.create_connection(server.getsockname())"))
    assert site.run(cluster="dry").report["pages"][0]["status"] == "rehearsed"
    site.write(REHEARSED.replace("pip install", "python3"), "doctorial.yaml")
    page(site, py("1 / 0"))
    assert site.run(cluster="dry").report["pages"][0]["status"] == "rehearsed"


def test_a_variable_from_a_block_that_did_not_run_is_a_gap(site):
    page(site, "bash\nexport TREE=oak", py("import os\nos.environ['TREE']"))
    assert site.run().failures[0]["cause"] == "gap"


def test_check_counts_a_variable_that_python_reads_and_reads_no_python_as_shell(site):
    page(site, sh("export TREE=<TREE>\nls"), py("import os\nx = os.environ['TREE']; print('$UNSET', x)"))
    assert "0 errors and 0 warnings" in site.command("check", "page.md").said
    page(site, sh("export TREE=<TREE>\nls"), py("print(1)"))
    assert "TREE is set and never used" in site.command("check", "page.md").said


def test_mutate_plants_no_mistake_of_the_shell_in_python(site):
    page(site, py("x=1\nprint(x --y)"), py("print(x)"))
    listed = site.command("mutate", "page.md", "--list", "--budget", "all").said
    assert sorted(re.findall(r"\[page:[\w-]+:([\w-]+)", listed)) == ["drop-step", "drop-step", "swap-steps"]


@pytest.mark.parametrize(
    ("block", "said"),
    [
        (py("serve()", ".background"), "cannot run in the background"),
        (py("print(1)", "tolerance=5%"), "tolerance has no meaning"),
        (py(">>> 1", "exit=1"), "exit has no meaning on a `>>>` session"),
        ("pycon {.test}\nprint(1)", "does not start with a statement"),
        (py(""), "no command"),
    ],
)
def test_what_cannot_apply_is_refused(site, block, said):
    page(site, block)
    outcome = site.command("plan", "page.md")
    assert (outcome.status, said in outcome.said) == (2, True), outcome.said


@pytest.mark.slow
def test_ctrl_c_ends_the_python_of_a_script(site):
    page(site, py("import os, time\nopen('id', 'w').write(str(os.getpid()))\ntime.sleep(99)"))
    script = site.write(site.command("plan", "--script", "page.md").said, "page.sh")
    site.started.append(process := subprocess.Popen(["bash", script], start_new_session=True))
    site.wait_for(lambda: Path("id").exists() and Path("id").read_text())
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60)
    site.wait_for(lambda: not site.is_running(Path("id").read_text()), 10)


def test_a_session_may_have_a_prompt_on_every_line_and_remarks_between_statements(site):
    typed = ["@staticmethod", "def f(a):", "    return a", "if 0:", "    pass", "else:", "    f.__func__(", "  1", ")"]
    page(site, py("".join(f">>> {line}\n" for line in typed) + "1\n\n# Then\n# add\n>>> 1 + 1\n3  # here"))
    assert site.blames(site.run())


def test_update_makes_no_statement_of_output(site):
    path = page(site, py(">>> print('>>> a')\nold"))
    assert site.run("page.md", "--update").status == 0
    assert path.read_text().count("\n>>>") == 1
