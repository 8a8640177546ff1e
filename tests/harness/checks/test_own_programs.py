"""The flags and subcommands of a project's own programs."""

import argparse
import random
import subprocess
import sys

import pytest

from doctorial.checks import named_paths
from doctorial.checks.programs.glance import is_plainly_right
from doctorial.checks.programs.interface import Program, judge
from doctorial.checks.programs.modules import module_at
from doctorial.checks.programs.readers import interface_of
from doctorial.checks.reading.repository import Repository
from tests.harness.checks.own_programs import OPENINGS, PROGRAMS

SCRIPT = """\
import argparse
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", required=True)
    parser.add_argument("--seed")
    parser.add_argument("--size", choices=["small", "large"])
    parser.parse_args()
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_read_from_its_source(repo, name):
    files, commands = PROGRAMS[name]
    repo.write(files)
    found = {words: repo.found(f"python tools/run.py {words}").removesuffix(":1") for words in commands}
    assert found == {words: "" if rule in ("ok", "silent") else rule for words, rule in commands.items()}


@pytest.mark.parametrize("code", OPENINGS)
def test_a_parser_that_may_take_more_is_not_judged(repo, code):
    start = "import argparse, sys\nparser = argparse.ArgumentParser()\nparser.add_argument('--steps')\n"
    repo.write({"tools/run.py": f"{start}{code}\nparser.parse_args()\n"})
    repo.write({"tools/strips_arguments.py": "import sys\nsys.argv[1:] = []"})
    subprocess.run([sys.executable, "-S", "tools/run.py", "--extra", "1"], check=True)
    interface = interface_of(Program(module_at(Repository(repo.root), "tools/run.py")))
    assert not interface or not judge(interface, ["--extra", "1"]).problems


@pytest.mark.parametrize(
    "command",
    [
        "python3 -u acme/train.py",
        "python -m acme.train",
        "./acme/train.py",
        "cd acme && python train.py",
        "acme-train",
        "uv run --python 3.12 acme-train",
        "uv run acme/train.py",
        "torchrun --nproc_per_node 2 acme/train.py",
        "python -m torch.distributed.run --nnodes 1 acme/train.py",
        "accelerate launch --num_processes 2 -m acme.train",
        "deepspeed --num_gpus 2 acme/train.py",
        "srun -N 2 python acme/train.py",
    ],
)
def test_the_program_is_found_behind_launchers(repo, command):
    manifest = '[project]\nname = "birch"\nscripts = {acme-train = "acme.train:main"}'
    repo.write({"acme/train.py": SCRIPT, "acme/__init__.py": "", "pyproject.toml": manifest})
    command = command.replace("cd acme", "cd acme/acme")
    assert repo.found(f"{command} --steps 1") == ""
    [finding] = repo.check(f"{command} --stepz 1")
    assert (finding.rule, finding.severity, finding.fix) == ("unknown-flag", "error", "Did you mean --steps?")


@pytest.mark.parametrize(
    ("words", "expected"),
    [("--quiet", ""), ("args", ""), ("--quiet true", "invalid-value:1"), ("train --quiet", "unknown-subcommand:1")],
)
def test_a_program_with_only_flags_takes_no_other_words(repo, words, expected):
    source = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--quiet', action='store_true')\n"
    repo.write({"tools/go.py": f"{source}p.parse_args()"})
    assert repo.found(f"python tools/go.py {words}") == expected


def test_a_quoted_command_is_judged(repo):
    repo.write({"tools/train.py": SCRIPT})
    assert repo.found("bash -c 'python tools/train.py --steps 1 --sead 2'") == "unknown-flag:1"


def test_a_bare_name_is_the_projects_script_only_if_its_flags_fit(repo):
    repo.write({"train.py": SCRIPT})
    assert repo.found("python train.py --epochs 3 --seed 1") == ""
    assert repo.found("python train.py --epochs 3 --seed 1 --steps 2") == "unknown-flag:1"


def test_a_script_in_another_clone_is_not_judged(repo):
    repo.write({"tools/train.py": SCRIPT})
    assert repo.found("git clone https://example.com/x/other\ncd other\npython tools/train.py --epochs 3") == ""


@pytest.mark.parametrize(
    "words",
    [
        "--steps 1 --size <SIZE>",
        "--steps 1 --size SIZE",
        "--steps 1 --size small/large",
        "--steps 1 --size size_name --other-flags",
        "--seed 1 --size small ...",
        "--seed 1",
        "--seed 1 --size large $(more)",
    ],
)
def test_blanks_and_excerpts_are_no_faults(repo, words):
    repo.write({"tools/train.py": SCRIPT})
    assert repo.found(f"python tools/train.py {words}") == ""


def test_flags_that_are_all_gone_are_one_finding(repo):
    repo.write({"tools/train.py": SCRIPT})
    [finding] = repo.check("python tools/train.py --steps 1 --upload --tuned")
    assert finding.message == "tools/train.py has no flag --upload or --tuned"


def test_absl_with_an_unknown_package_reports_only_slips(repo):
    source = "import birchlib\nfrom absl import app, flags\nflags.DEFINE_string('work_dir', '', '')\napp.run(print)"
    repo.write({"tools/run.py": source})
    assert repo.found("python tools/run.py --birch_threads 2") == ""
    assert repo.found("python tools/run.py --workdir x") == "unknown-flag:1"


def test_a_page_depends_on_the_files_that_declare_its_flags(repo):
    repo.write(PROGRAMS["argparse: helpers, groups and parents"][0])
    repo.check("python tools/run.py --out x")
    assert "tools/shared.py" in named_paths([repo.page], repo.root)[repo.page]


@pytest.mark.parametrize(
    "source",
    ["def f(): f(); f()\nf()", "x = " + "1 + " * 900 + "1", "from run import a as b, b as a\na.parser(b)", "def ("],
)
def test_source_that_cannot_be_followed_is_no_finding(repo, source):
    repo.write({"tools/run.py": source})
    assert repo.found("python tools/run.py --steps 1") == ""


def test_argparse_itself_refuses_whatever_is_reported(tmp_path, capsys):
    chance, names = random.Random(0), ["--size", "--seed", "--seeds", "--out-dir", "-s", "-lr", "kind"]
    settings = ["", "action='store_true'", "choices=['a', 'b']", "nargs='+'", "nargs='?'", "nargs=2", "nargs='...'"]
    pool = [*names, "--se", "--out", "--other", "--size=a", "--seed=c", "-sa", "-l", "a", "b", "c", "-1", "go", "--"]
    reported = missed = 0
    for number in range(150):
        lines = [f"top = p = argparse.ArgumentParser(allow_abbrev={chance.random() < 0.7})"]
        for name in chance.sample(names, 4):
            if len(lines) == 3 and chance.random() < 0.3:
                lines.append("p = top.add_subparsers().add_parser('go')")
            is_flag = name.startswith("-")
            required = f"required={chance.random() < 0.15}, " if is_flag else ""
            lines.append(f"p.add_argument({name!r}, {required}{chance.choice(settings if is_flag else settings[2:])})")
        exec("\n".join(lines), real := {"argparse": argparse})
        (tmp_path / f"p{number}.py").write_text("\n".join(["import argparse", *lines, "top.parse_args()"]))
        program = Program(module_at(Repository(tmp_path), f"p{number}.py"))
        for words in (chance.choices(pool, k=chance.randint(1, 4)) for _ in range(30)):
            problems = judge(interface_of(program), words).problems
            try:
                real["top"].parse_args(words)
            except SystemExit:
                reported += bool(problems)
                missed += bool(problems) and is_plainly_right(program, words, ())
            else:
                assert not problems, (lines, words)
    assert reported > 1500
    assert missed < reported / 100
