"""Scripts that a page names loosely, and the flags of shell scripts."""

import subprocess

import pytest

from doctorial.checks import check_pages

SCRIPT = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--steps")
parser.add_argument("--seed")
parser.parse_args()
"""
FITS = "--steps 1 --seed 2 --epochs 3"
LOOP = """\
set -e
while [[ $# -gt 0 ]]; do
  key="$1"
  case ${key} in
    -m|--model) model="$2"; shift 2 ;;
    --extra)
      extra="$2"
      shift
      shift
      ;;
    --dry) dry=1; shift ;;
    --size=*) size="${1#*=}"; shift ;;
    --then) shift; break ;;
    *) echo "unknown option: ${key}" >&2; exit 1 ;;
  esac
done
"""


def flag_errors(root, command, files, page="demo/README.md", prose=""):
    for path, text in {**files, page: f"# Demo\n\n{prose}\n\n```bash\n{command}\n```\n"}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    found = check_pages([root / page], root)
    return [one.message for one in found if (one.rule, one.severity) == ("unknown-flag", "error")]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("python fit.py", "demo/inner/fit.py"),
        ("cd other\npython tools/fit.py", "tools/fit.py"),
        ("git clone https://example.com/x/library\ncd library\npython fit.py", "demo/fit.py"),
        ("python $ROOT/tools/fit.py", "tools/fit.py"),
    ],
)
def test_a_script_is_found_where_the_page_leaves_out_a_folder(tmp_path, command, file):
    files = {file: SCRIPT, "other/notes.txt": ""}
    assert flag_errors(tmp_path, f"{command} {FITS}", files) == [f"{file} has no flag --epochs"]
    assert flag_errors(tmp_path, f"{command} --steps 1 --epochs 3", files) == []


def test_a_script_elsewhere_is_meant_only_if_the_page_names_its_folder(tmp_path):
    command, files = f"python fit.py {FITS}", {"examples/sft/fit.py": SCRIPT}
    assert flag_errors(tmp_path, command, files) == []
    assert flag_errors(tmp_path, command, files, prose="See `examples/sft/`.")


def test_no_guess_is_made_between_two_scripts(tmp_path):
    assert flag_errors(tmp_path, f"python fit.py {FITS}", {"demo/a/fit.py": SCRIPT, "demo/b/fit.py": SCRIPT}) == []


def test_an_examples_readme_means_the_script_beside_it(tmp_path):
    files = {"demo/main.py": SCRIPT, "other/main.py": ""}
    assert flag_errors(tmp_path, "python main.py --epochs 3", files) == ["main.py has no flag --epochs"]


@pytest.mark.parametrize(
    ("words", "is_refused"),
    [
        ("--model a --dry --size=2", False),
        ("--dry --extra --port=1", False),
        ("--then --anything", False),
        ("--dry --steps 1", True),
        ("--mod a", True),
    ],
)
def test_a_shell_loop_refuses_what_bash_does(tmp_path, words, is_refused):
    assert bool(flag_errors(tmp_path, f"bash tools/go.sh {words}", {"tools/go.sh": LOOP})) == is_refused
    real = subprocess.run(["bash", tmp_path / "tools/go.sh", *words.split()], capture_output=True, check=False)
    assert bool(real.returncode) == is_refused


def test_a_shell_script_that_reads_no_arguments_has_no_flags(tmp_path):
    files = {"tools/go.sh": "# Once took $1.\nsteps=5\npython fit.py --steps ${steps}\n"}
    assert flag_errors(tmp_path, "./tools/go.sh --steps 9", files) == ["./tools/go.sh has no flag --steps"]


@pytest.mark.parametrize(
    "script",
    [
        "",
        'python fit.py "$@"',
        'python fit.py "${@:2}"',
        "source tools/options.sh",
        ". tools/options.sh",
        "for word; do echo $word; done",
        "shift 2\n" + LOOP,
        "parse() {\n" + LOOP + "}",
        'if [ -n "$STRICT" ]; then\n' + LOOP + "fi",
        "cat > inner.sh <<'END'\n" + LOOP + "END",
        LOOP.replace("exit 1", "shift"),
        LOOP.replace("exit 1", '[ -n "$LAX" ] || exit 1; shift'),
        LOOP.replace("--dry)", "--st*)"),
    ],
)
def test_a_shell_script_that_may_take_a_flag_is_not_judged(tmp_path, script):
    assert flag_errors(tmp_path, "bash tools/go.sh --steps 1", {"tools/go.sh": script}) == []


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
@pytest.mark.parametrize(("flag", "expected"), [("--steps", ""), ("--epochs", "unknown-flag:1")])
def test_a_colon_ends_the_arguments_of_a_launchers_program(repo, launcher, flag, expected):
    repo.write({"tools/fit_elm.py": SCRIPT})
    assert repo.found(f"{launcher} -n 1 python tools/fit_elm.py {flag} 1 : -n 2 python tools/fit_elm.py") == expected
