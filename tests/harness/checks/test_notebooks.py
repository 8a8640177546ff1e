"""Notebooks: what is read from their cells, where it is placed, and what is refused."""

import ast
import json

import pytest

from doctorial import limits
from doctorial.checks import check_pages
from doctorial.cli import main
from doctorial.pages import is_meant_to_run, read_page
from doctorial.pages.model import HOLE

OPEN_QUOTE = '!echo "open'


def notebook(*cells, language="python"):
    """A cell is its code, or its Markdown after `md:`."""
    made = [
        {
            "cell_type": "markdown" if text.startswith("md:") else "code",
            "source": text.removeprefix("md:").splitlines(True),
        }
        for text in cells
    ]
    return {"cells": made, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4}


def save(repo, content):
    path = repo.root / "docs/page.ipynb"
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def found(repo, *cells, **options):
    findings = check_pages([save(repo, notebook(*cells, **options))], repo.root)
    return [f"{one.rule}: {one.cell}" for one in findings if one.severity == "error" or "variable" in one.rule]


@pytest.mark.parametrize(
    ("cell", "commands"),
    [
        ("!ls a\n!!ls b\nnames = !ls c\nif names:\n    ! ls d", ["ls a", "ls b", "ls c", "ls d"]),
        ("!ls a\\\n  b \\\n\nx = 1", ["ls a \\\n  b"]),
        ("!ls a \\\n  # b \\\n  c", ["ls a"]),
        ("%pip install jax\n%matplotlib inline\n%run -i go.py --n 1", ["pip install jax", "python go.py --n 1"]),
        ("%cd my data\n%env A=b c\n%env A", ["cd 'my data'", "export A='b c'"]),
        ("import os\nos.environ['A'] = 'b'\nos.chdir('src')", [f"export A={HOLE}", "cd src"]),
        ("pip install jax", ["pip install jax"]),
        ("n = 1\n!echo {n + 1} $n '$n' $$n {{n}}", [f"echo {HOLE} {HOLE} '$n' $n {{n}}"]),
        ("!echo ${OUT} $HOME", ["echo ${OUT} $HOME"]),
        ("""!curl -d '{"a": {"b": 1}}' x""", ["""curl -d '{"a": {"b": 1}}' x"""]),
        ("!{sys.executable} -m pip list", ["python -m pip list"]),
        ("text = '''\n!ls\n'''\nx = (1\n  % 2\n  != 3)\n# !ls\ny = x != 2", []),
        ("%%capture\n!ls", ["ls"]),
        ("\n%%bash\nn=1\necho {n}", ["n=1\necho {n}"]),
        ("%%html\n!ls", []),
        ("len?\n%time x = 1\nfolder = %pwd", []),
    ],
)
def test_a_cell_is_parted_into_commands_and_python(repo, cell, commands):
    blocks = read_page(save(repo, notebook(cell))).blocks
    assert [block.text.strip() for block in blocks if block.language == "bash"] == commands
    for block in blocks:
        if block.language == "python":
            ast.parse(block.text)


@pytest.mark.parametrize(
    "cell",
    [
        'log("loss = %f", loss)',
        "print('mask = !done')",
        r'print("a \" b = %s" % b)',
        """print("it's = %s" % b)""",
        'text = """a = %d\nb = !ls\n%cd x\n""" % 1',
        'print("""a = %d\nb = %d""" % (1, 2))',
        'print("""a "b = !c\n""")',
        'print("a = %d \\\nb = %d" % (1, 2))',
    ],
)
def test_a_string_holds_no_magic(repo, cell):
    (block,) = read_page(save(repo, notebook(cell))).blocks
    assert block.text.strip() == cell


@pytest.mark.parametrize("target", ["a, b", "found['a']", 'found["x = %d/y"]'])
def test_a_command_may_be_assigned_to_any_target(repo, target):
    python, command = read_page(save(repo, notebook(f"{target} = !ls"))).blocks
    assert (python.text.strip(), command.text.strip()) == (f"{target} = get_ipython()", "ls")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["!python beside.py"], []),
        (["!python tools/gone.py", "%cd ..", "!python tools/gone.py"], ["missing-path: cell 3, line 1"]),
        (["if IN_COLAB:\n    %cd ..", "!python tools/gone.py"], []),
        (["%cd ..", "open('tools/new.py', 'w').write('')", "!python tools/new.py"], []),
        (["x = 1\nprint(x)s"], ["python-syntax: cell 1, line 2"]),
        (["print('Loading...')\ny = f(x[..., 0]))"], ["python-syntax: cell 1, line 2"]),
        (["# Replace it if you like\na = 1\nb = 2\nprint(f'{a}'))"], ["python-syntax: cell 1, line 4"]),
        (["def f():\n    # TODO\n\n\nf()", "f(a=1, ...)", "x = (\n  # your code\n  * 2 +\n)"], []),
        (["%cd ../tools", "!python go.py"], []),
        (["!cd ../tools && python go.py", "!python beside.py"], []),
        (["!git clone https://example.com/a/acme\n%cd acme\n!python tools/gone.py"], ["missing-path: cell 1, line 3"]),
        (["md:```bash\ncd tools\npython go.py\n```", "!python beside.py"], []),
        (["%%writefile ../tools/new.py\nx = 1", "!python ../tools/new.py"], []),
        (["!export OUT_DIR=a", "!ls $OUT_DIR"], ["variable-never-set: cell 2, line 1"]),
        (["%env OUT_DIR=a", "!ls $OUT_DIR", "%%bash\nls $OUT_DIR"], []),
        (["import os\nos.environ['OUT_DIR'] = 'a'", "%%bash\nls $OUT_DIR"], []),
        (["OUT_DIR = 'a'", "!ls $OUT_DIR", "%%bash\nls $OUT_DIR"], ["variable-never-set: cell 3, line 2"]),
        (["!ls \\ \n  -l"], ["space-after-backslash: cell 1, line 1"]),
        (["md:Text\n```bash\necho 'open\n```"], ["unbalanced-quotes: cell 1, line 3"]),
        ([f"# doctorial: ignore unbalanced-quotes\n{OPEN_QUOTE}\n{OPEN_QUOTE}"], ["unbalanced-quotes: cell 1, line 3"]),
        (["md:<!-- doctorial: ignore unbalanced-quotes -->", f"{OPEN_QUOTE}\n{OPEN_QUOTE}"], []),
        (["%%writefile pod.yaml\na: b: c", "!kubectl apply -f pod.yaml"], ["invalid-manifest: cell 1, line 2"]),
    ],
)
def test_commands_are_judged_as_ipython_runs_them(repo, cells, expected):
    repo.write({"docs/beside.py": "", "tools/go.py": ""})
    assert found(repo, *cells) == expected


@pytest.mark.parametrize("cells", [["!export OUT_DIR=a", "!ls $OUT_DIR"], ["!ls $OUT_DIR"]])
def test_the_fix_for_a_variable_is_one_that_lasts(repo, cells):
    (finding,) = check_pages([save(repo, notebook(*cells))], repo.root)
    assert "%env" in finding.fix


def test_the_kernel_says_what_a_cell_is(repo):
    assert found(repo, 'echo "open', language="bash") == ["unbalanced-quotes: cell 1, line 1"]
    assert found(repo, '!is.na("a', language="R") == []


@pytest.mark.parametrize("form", ["lists", "strings", "one line", "version 3"])
def test_a_finding_names_the_line_of_the_json_and_the_cell(repo, form):
    content = notebook("md:# Title\nText", f"x = 1\n{OPEN_QUOTE}")
    code = content["cells"][1]
    code["outputs"] = [{"source": ["\n", '"cells": [']}]
    if form == "strings":
        code["source"] = "".join(code["source"])
    if form == "version 3":
        code["input"] = code.pop("source")
        content = {"worksheets": [{"cells": content["cells"]}], "nbformat": 3}
    path = save(repo, json.dumps(content, indent=None if form == "one line" else 1))
    (finding,) = check_pages([path], repo.root)
    assert "open" in path.read_text().split("\n")[finding.line - 1]
    assert (finding.cell, finding.source) == ("cell 2, line 2", OPEN_QUOTE)


def test_fix_leaves_a_notebook_alone(repo, capsys):
    path = save(repo, notebook("!ls \\ \n  -l"))
    before = path.read_bytes()
    assert main(["check", "--fix"]) == 1
    assert "cell 1, line 1 | !ls" in capsys.readouterr().out
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message", "in_a_folder"),
    [
        ('{\n"cells": [\n<<<<<<< HEAD\n', "page.ipynb:3: the notebook is not valid JSON", 1),
        ("[1]", "not a notebook", 1),
        ('{"cells": [1]}', "not a list of objects", 1),
        ('{"cells": [{"source": [1]}]}', "cell 1 is not text", 1),
        ("[" * 100_000, "nested too deeply", 1),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer", 0),
        ("", "is empty", 0),
    ],
    ids=range(7),
)
def test_a_notebook_that_cannot_be_read_is_never_clean(repo, capsys, content, message, in_a_folder):
    path = save(repo, content)
    assert main(["check", str(path)]) == 2
    assert message in capsys.readouterr().err
    assert main(["check"]) == in_a_folder
    assert "[invalid-page]" in capsys.readouterr().out
    assert not is_meant_to_run(path)


def test_pictures_do_not_count_as_the_page(repo, capsys):
    content = notebook("x = 1", OPEN_QUOTE)
    content["cells"][0]["outputs"] = [{"data": {"image/png": "A" * limits.FILE_BYTES}}]
    path = save(repo, content)
    assert [one.cell for one in check_pages([path], repo.root)] == ["cell 2, line 1"]
    with path.open("ab") as file:
        file.truncate(limits.NOTEBOOK_BYTES + 1)
    assert main(["check", str(path)]) == 2
    assert "over the limit of 100 MiB" in capsys.readouterr().err
    assert main(["check", str(save(repo, notebook("#" * limits.FILE_BYTES)))]) == 2


def test_a_notebook_is_neither_tagged_nor_run(repo, capsys):
    path = save(repo, notebook("md:```bash {.test}\nls\n```"))
    assert [one.message for one in check_pages([path], repo.root)] == ["a block in a notebook cannot be tagged"]
    assert main(["run", str(path), "--cluster", "local"]) == 2
    assert "is a notebook" in "".join(capsys.readouterr())


def test_a_name_means_the_page_that_is_paired_with_a_notebook(repo, capsys):
    save(repo, notebook("x = 1"))
    repo.write({"docs/page.md": "```bash {.test}\necho paired\n```\n"})
    assert main(["plan", "page", "--cluster", "local"]) == 0
    assert "echo paired" in capsys.readouterr().out


@pytest.mark.parametrize("command", [["check"], ["run", "--cluster", "local"]])
@pytest.mark.parametrize("name", ["page.adoc", "picture.png", "Makefile", "notes.txt"])
def test_a_named_file_of_another_format_is_refused(repo, capsys, command, name):
    repo.write({name: 'echo "open\n'})
    assert main([*command, name]) == 2
    assert "is not in a format that is read" in "".join(capsys.readouterr())


def test_markdown_under_a_rare_name_is_still_read(repo):
    repo.write(dict.fromkeys(["README", "page.mkd"], '```bash\necho "open\n```\n'))
    assert [main(["check", name]) for name in ("README", "page.mkd")] == [1, 1]


def test_a_folder_with_no_page_is_not_called_clean(repo, capsys):
    repo.write({"docs/page.adoc": "", "README.md": "# Acme\n"})
    assert main(["check", "docs"]) == 2
    assert main(["check"]) == 0
    assert "docs holds no page" in capsys.readouterr().out


def test_a_picture_pasted_into_a_cell_does_not_count_as_source(repo):
    picture = f"md:![loss](data:image/png;base64,{'A' * limits.FILE_BYTES}==)"
    assert found(repo, picture, OPEN_QUOTE) == ["unbalanced-quotes: cell 2, line 1"]


@pytest.mark.parametrize(
    ("cell", "severity"),
    [
        ("DEVICES=0 serve \\\n  --model a", "warning"),
        ("Now we train the model", "warning"),
        ("Epoch 1: loss 0.3", "warning"),
        ("train(a=1 b=2)", "error"),
        ("rows = [1, 2", "error"),
    ],
)
def test_a_cell_with_no_python_in_it_may_not_be_for_running(repo, cell, severity):
    (finding,) = check_pages([save(repo, notebook(cell))], repo.root)
    assert (finding.rule, finding.severity) == ("python-syntax", severity)
