"""Pages that imply where a command runs, and text that only describes code."""

import json

import pytest

from doctorial.checks import check_pages, merged


def block(text, language="bash"):
    return f"```{language}\n{text}\n```\n\n"


@pytest.fixture(autouse=True)
def files(repo):
    empty = (
        "tools/plot.py lab/fit_oak.py oak_bridge/setup.py oak_bridge/tools/cast.py app/demos/ask.py app/demos/tell.py"
    )
    repo.write({"pyproject.toml": '[project]\nname = "acme"\n', **dict.fromkeys(empty.split(), "")})


def findings_at(repo, path, text):
    repo.write({path: text})
    return merged(check_pages([repo.root / path], repo.root))


def test_scripts_in_a_folder_under_the_page_are_one_warning(repo):
    (finding,) = findings_at(repo, "app/README.md", block("python ask.py\npython tell.py"))
    assert finding.severity == "warning"
    assert finding.message == "this script is in app/demos/, and no command goes there (also line 3)"


@pytest.mark.parametrize("text", [block("cd app\npython ask.py"), block("python ask.py", "bash {.test}")])
def test_they_are_errors_where_the_folder_is_not_left_to_the_reader(repo, text):
    assert [one.severity for one in findings_at(repo, "app/README.md", text)] == ["error"]


@pytest.mark.parametrize(
    ("prose", "command", "expected"),
    [
        ("OakBridge has a converter.", "python tools/cast.py", ""),
        ("There is a converter.", "python tools/cast.py", "missing-path:4"),
        ("Move to the `lab` folder.", "python fit_oak.py", ""),
        ("Install [Elm](https://github.com/b/elm), and run:", "python fit_oak.py", "missing-path:4?"),
        ("Run:", "python fit_oak.py", "missing-path:4"),
    ],
)
def test_the_prose_may_say_whose_script_it_is(repo, prose, command, expected):
    assert repo.found_on_page(f"{prose}\n\n{block(command)}") == expected


@pytest.mark.parametrize(("between", "expected"), [("", "missing-path:10?"), (block("ls"), "")])
def test_a_cd_of_an_earlier_section_is_forgotten_after_other_blocks(repo, between, expected):
    page = f"# One\n\n{block('cd lab')}{between}# Two\n\n{block('python tools/plot.py')}"
    assert repo.found_on_page(page) == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("apptainer build lab/oak.sif docker://oak\napptainer run lab/oak.sif", ""),
        ("apptainer run lab/oak.sif", "missing-path:1?"),
        ("--steps 5 \\ # how long\n--rate 1", ""),
        ("python tools/plot.py --steps 5 \\ # how long\n--rate 1", "comment-after-backslash:1"),
        ("python tools/plot.py --steps 5 (--fast if you can)", ""),
        ("torch= 2.1 (gpu)", ""),
        ("export NODES=$(hostname)\npython tools/plot.py", ""),
        ("export NODES=<your nodes>\npython tools/plot.py", "variable-unused:1?"),
    ],
)
def test_outputs_and_descriptions_are_no_errors(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('class Oak:\n    def grow(self, years: int) -> Oak\n        """Grows."""', ""),
        ('class Oak:\n    def grow(self, years: int)\n        """Grows."""\n        return 1', "python-syntax:3?"),
        ("def grow():\n    读取数据，然后训练", ""),
        ('x = grow("橡树"，2)', "python-syntax:2?"),
        ("x = grow(“橡树”)", "python-syntax:2?"),
    ],
)
def test_an_interface_or_pseudocode_is_not_judged_as_python(repo, code, expected):
    assert repo.found_on_page(block(code, "python")) == expected


@pytest.mark.parametrize(
    ("path", "count"),
    [("tests/data/a.md", 0), ("app/data/tests/a.md", 0), ("tests/data/README.md", 2), ("tests/a.md", 2)],
)
def test_a_tests_input_has_no_readers(repo, path, count):
    assert len(findings_at(repo, path, f"![tree](./tree.png)\n\n{block('python tools/gone.py')}")) == count


def test_a_folder_that_is_gone_and_a_script_in_it_are_one_error(repo):
    repo.write({"lab/runs/oak-1b/go.sh": "", "lab/runs/notes.txt": ""})
    commands = "python tools/plot.py --from lab/runs/elm-2.5b\nbash lab/runs/elm-2.5b/go.sh"
    (finding,) = findings_at(repo, "docs/page.md", block(commands))
    assert (finding.severity, finding.line) == ("error", 3)
    assert finding.message.endswith("(also line 2)")


@pytest.mark.parametrize(
    ("above", "script", "severity"),
    [
        ("工具在 tools/data 。\n\n文件中有说明。", "merge_rows.py", "warning"),
        ("Use [this](../tools/data/merge_rows.py).", "merge_rows.py", "error"),
        ("```python\nsteps = 1\n```\n\nPor ejemplo, tools/quick_eval.py:", "tools/quick_eval.py", "warning"),
        ("Por ejemplo, tools/quick_eval.py:", "tools/quick_eval.py", "error"),
        ("Time it with [their script](https://github.com/them/engine/blob/main/time.py).", "tools/lag.py", "warning"),
        ("Time it.", "tools/lag.py", "error"),
    ],
)
def test_the_words_above_may_place_a_file_in_any_language(repo, above, script, severity):
    repo.write({"tools/data/merge_rows.py": "", "tools/start_up.py": ""})
    findings = repo.check_page(f"{above}\n\n```bash\npython tools/start_up.py\npython {script}\n```\n")
    assert [(one.rule, one.severity) for one in findings] == [("missing-path", severity)]


def test_some_flags_of_a_command_that_the_page_gives_in_full_are_an_excerpt(repo):
    required = 'parser.add_argument("--data", required=True)\n'
    others = "".join(f'parser.add_argument("--{name}")\n' for name in "abcde")
    program = f"import argparse\nparser = argparse.ArgumentParser()\n{required}{others}parser.parse_args()\n"
    repo.write({"tools/fit.py": program})
    parts = "```bash\npython tools/fit.py --a=1 \\\n```\n\n```bash\npython tools/fit.py --a=1 --b=2\n```\n"
    whole = "\n```bash\npython tools/fit.py --data=x --a=1 --b=2 --c=3 --d=4 --e=5\n```\n"
    assert repo.found_on_page(parts) == "dangling-backslash:2 missing-flag:6"
    assert repo.found_on_page(parts + whole) == "dangling-backslash:2?"


@pytest.mark.parametrize(("between", "found"), [("```\n\n```bash\n", []), ("", ["missing-path"])])
def test_a_readme_still_means_its_own_folder_after_a_block_that_installs(repo, between, found):
    install = "git clone https://github.com/o/acme\ncd acme\npip install .\n"
    page = f"```bash\n{install}{between}python fit_birch.py\n```\n"
    repo.write({"examples/birch/fit_birch.py": "", "examples/birch/README.md": page})
    assert [one.rule for one in check_pages([repo.root / "examples/birch/README.md"], repo.root)] == found


def test_a_translation_may_link_to_a_page_that_only_the_first_language_has(repo):
    page = "[a](./data.md) [b](./gone.md)\n"
    repo.write({"docs/en/data.md": "", "docs/ko/_toctree.yml": "", "docs/ko/start.md": page})
    findings = check_pages([repo.root / "docs/ko/start.md"], repo.root)
    assert [one.message.split()[3] for one in findings] == ["./gone.md"]


def test_a_secret_in_lower_case_is_the_readers(repo):
    assert repo.found("docker run -e HF_TOKEN=$hf_token image\nexport HF_TOKEN=abc") == ""


def test_a_last_backslash_does_no_harm_in_a_notebooks_cell(repo):
    cells = [{"cell_type": "code", "source": f"%%bash\npython -m fit --steps 1 \\\n{rest}"} for rest in ("", "\n  --b")]
    repo.write({"docs/a.ipynb": json.dumps({"cells": cells})})
    findings = check_pages([repo.root / "docs/a.ipynb"], repo.root)
    assert [(one.rule, one.cell) for one in findings] == [("dangling-backslash", "cell 2, line 2")]


@pytest.mark.parametrize(
    ("prose", "commands", "found"),
    [
        ("Go.", "python tools/start_up.py tools/example_config.py", ""),
        ("Go.", "python tools/start_up.py\npip install tools/dist/acme-1.0-py3-none-any.whl", "missing-path:5?"),
        ("Go.", "pip install tools/dist/acme-1.0-py3-none-any.whl", "missing-path:4"),
        ("Clone https://github.com/them/server.", "python tools/samples/v1/start_up.py", "missing-path:4?"),
        ("Go.", "python tools/samples/v1/start_up.py", "missing-path:4"),
    ],
)
def test_a_file_may_be_an_example_a_build_or_another_clones(repo, prose, commands, found):
    repo.write({"tools/start_up.py": "run('setup.py', 'bdist_wheel')"})
    assert repo.found_on_page(f"{prose}\n\n```bash\n{commands}\n```\n") == found


@pytest.mark.parametrize(
    ("commands", "found"),
    [
        ("#!/bin/bash\npython -m fit --steps 1 \\", ""),
        ("python -m fit --drop , ? . “ % ” --steps 1", "curly-quotes:1?"),
        ("# from the unpacked release\npython ask_server.py", "missing-path:2?"),
        ("python ask_server.py", "missing-path:1"),
    ],
)
def test_a_script_a_list_of_signs_and_a_download_are_not_surely_wrong(repo, commands, found):
    repo.write({"tools/ask_server.py": ""})
    assert repo.found(commands) == found


def test_a_blank_line_does_not_end_a_statement_that_goes_on(repo):
    assert repo.found_on_page("```python\n>>> import os\n>>> rows = [\n...     1,\n\n...     2,\n... ]\n```\n") == ""


def test_a_link_that_asks_to_be_filled_in_is_not_dead(repo):
    assert repo.found_on_page("[a](<PUT THE LINK/HERE>) [b](<old notes/a.md>)\n") == "dead-link:1"


def test_a_statement_goes_on_without_dots_while_a_bracket_is_open(repo):
    session = '>>> import os\n>>> rows = {\n    "a": "(",\n}\n>>> print("[")\n[\n>>> print(1 +* 2,\n'
    assert repo.found_on_page(f"```python\n{session}    3)\n```\n") == "python-syntax:8?"


def test_a_printed_row_and_a_general_form_name_no_file(repo):
    repo.write({"tools/data/fit_rows.py": ""})
    assert repo.found("pytest --cov\ntools/gone.py  48  6  88%\ntools/lost.py 48 6") == "missing-path:3"
    assert repo.found_on_page("The syntax is:\n\n```bash\npython fit_rows.py\n```\n") == "missing-path:4?"


@pytest.mark.parametrize(
    ("head", "found"), [("main", "dead-link:1? dead-link:2"), ("master", "dead-link:1 dead-link:2")]
)
def test_a_project_on_main_may_have_kept_its_master(repo, head, found):
    repo.write({".git/HEAD": f"ref: refs/heads/{head}\n", ".git/config": "url = https://github.com/o/acme.git\n"})
    page = "https://github.com/o/acme/blob/master/a.py\nhttps://github.com/o/acme/blob/main/b.py\n"
    assert repo.found_on_page(page) == found


def test_a_finder_anywhere_in_a_package_may_serve_a_module_that_moved(repo):
    repo.write({"acme/__init__.py": "", "acme/old_names.py": "import sys\nsys.meta_path.insert(0, Finder())\n"})
    assert repo.found_on_page("```python\nfrom acme.layers import Dense\n```\n") == ""


def test_a_gone_flag_is_one_cause_and_each_slip_in_a_tools_command_is_its_own(repo):
    repo.write({"tools/fit.py": "import argparse\nargparse.ArgumentParser().parse_args()\n"})
    findings = repo.check("python tools/fit.py --steps 1\nray stop --froce\n" * 2)
    assert repo.brief(merged(findings), 1) == "unknown-flag:1 unknown-flag:2 unknown-flag:4"
