"""With no `watch`, a page is selected by what its commands use, and by nothing else."""

import pytest

FILES = {
    "tools/fit.py": "import helper\nfrom kit.net import build\n",
    "tools/helper.py": "",
    "tools/idle.py": "",
    "tools/go.sh": 'source "$(dirname "$0")/lib.sh"\npython3 tools/fit.py "$@"\n',
    "tools/lib.sh": "",
    "other/go.sh": 'cd "$(dirname "$0")"\npython3 fit.py\n',
    "other/fit.py": "import helper\n",
    "other/helper.py": "",
    "src/kit/__init__.py": "from .version import VERSION\n",
    "src/kit/__main__.py": "from . import net\n",
    "src/kit/version.py": "",
    "src/kit/cli.py": "def main():\n    from kit.late import run\n",
    "src/kit/late.py": "",
    "src/kit/net.py": "from .parts.layers import Dense\n",
    "src/kit/parts/__init__.py": "",
    "src/kit/parts/layers.py": "from .. import maths\n",
    "src/kit/maths.py": "",
    "src/kit/unused.py": "",
    "conf/small.yml": "base_config: base.yml\ndata_dir: corpus\n_target_: kit.late.Thing\n",
    "conf/base.yml": "vocab: assets/vocab.model\n",
    "conf/large.yml": "",
    "assets/vocab.model": "",
    "corpus/a.jsonl": "",
    "pyproject.toml": '[project]\nname = "kit"\nreadme = "README.md"\n[project.scripts]\nkit-fit = "kit.cli:main"\n',
    "uv.lock": "",
    "deps/tpu.txt": "-r common.txt\n",
    "deps/common.txt": "jax\n",
    "deps/gpu.txt": "",
    "Dockerfile": "FROM python\nCOPY conf /c\nADD --chown=1 tools/f*.py \\\n  uv.lock /t/\nCOPY --from=x corpus /d\n",
    "images/all.Dockerfile": "FROM python\nCOPY . .\n",
    ".dockerignore": "corpus\nconf/large.yml\n",
    "Makefile": "",
    "README.md": "Hello\n",
}
FIT = "tools/fit.py tools/helper.py src/kit/__init__.py src/kit/version.py src/kit/parts/__init__.py src/kit/maths.py"
IDLE = "tools/idle.py other/fit.py other/helper.py src/kit/unused.py conf/large.yml README.md"
XPK = "xpk workload create --workload w --cluster c --tpu-type v5p-8"


@pytest.fixture
def reached(repository):
    """Which of some files select the page, when each changes alone."""

    def reached(commands, names, files=None, front="", **options):
        for name, text in (FILES | (files or {})).items():
            repository.write(text, name)
        if commands:
            repository.page("docs/a.md", commands, front)
        repository.branch()
        found = []
        for name in names.split():
            path = repository.root / name
            before = path.read_bytes()
            repository.append(name, "\n# More\n")
            found += [name] * ("docs/a.md" in repository.selected(**options))
            path.write_bytes(before)
        return " ".join(found)

    return reached


@pytest.mark.parametrize(
    ("commands", "used", "unused"),
    [
        ("python3 tools/fit.py --lr 1", f"{FIT} pyproject.toml uv.lock", f"{IDLE} deps/gpu.txt"),
        ("cd tools\npython3 -u fit.py", "tools/fit.py src/kit/maths.py", "other/fit.py"),
        ("(cd other && python fit.py)\ncat tools/lib.sh", "other/fit.py tools/lib.sh", "tools/fit.py"),
        ("pushd other\npopd\ncd tools\ncd ../other\npython fit.py", "other/fit.py", "tools/fit.py"),
        ('export DIR=tools\npython3 "$DIR/fit.py"', "tools/helper.py", "tools/idle.py other/fit.py"),
        ('python3 "$SOMEWHERE/fit.py"', "tools/helper.py other/fit.py", "tools/idle.py"),
        ("sudo -E timeout 5m uv run tools/fit.py", "tools/helper.py uv.lock", "tools/idle.py"),
        ("python3 -m kit.net", "src/kit/maths.py src/kit/version.py", "src/kit/cli.py"),
        ("python3 -m kit", "src/kit/__main__.py src/kit/maths.py", "src/kit/cli.py"),
        ("python3 -c 'from kit import late'", "src/kit/late.py", "src/kit/net.py"),
        ("python3 - <<EOF\nimport kit.late\nprint('$X', $Y)\nEOF", "src/kit/late.py", "src/kit/net.py"),
        ("cat > t.py <<'EOF'\nimport kit.late\nEOF\npython3 t.py", "src/kit/late.py", "src/kit/net.py"),
        ("bash <<'EOF'\npython3 tools/fit.py\nEOF", "tools/helper.py", "tools/idle.py"),
        ("bash -c 'cd other; python3 fit.py'", "other/fit.py", "tools/fit.py"),
        ("kit-fit --steps 3", "src/kit/late.py pyproject.toml", "src/kit/net.py"),
        ("bash tools/go.sh", "tools/go.sh tools/lib.sh tools/helper.py", "tools/idle.py"),
        ("bash other/go.sh", "other/helper.py", "tools/fit.py"),
        ("python3 -m uv pip install -r deps/tpu.txt", "deps/common.txt", "deps/gpu.txt"),
        ("kubectl get pods -o jsonpath='{.items[*].metadata.name}' | sed 's/.*-//'", "", IDLE),
        ("cat conf/*", "conf/large.yml assets/vocab.model", "other/fit.py"),
        ('fit() { python3 tools/fit.py "$@"; }\nfit 1', "tools/helper.py", "tools/idle.py"),
        ("python3 -m venv v\nsource v/bin/activate\nv/bin/python tools/fit.py", "tools/helper.py", "tools/idle.py"),
        ("docker build -f - . <<EOF\nFROM x\nCOPY other /o\nEOF", "other/fit.py", "tools/idle.py"),
        ("docker run -v $(pwd):/w image ls", "other/fit.py", "README.md"),
        ("gcluster job submit --build-context other --command 'echo hi'", "other/helper.py", "tools/idle.py"),
        ("./tools/go.sh", "tools/lib.sh src/kit/maths.py", "tools/idle.py"),
        ("torchrun --nproc-per-node 2 tools/fit.py", "tools/helper.py", "tools/idle.py"),
        (
            "python3 tools/idle.py --config=conf/small.yml",
            "conf/base.yml assets/vocab.model corpus/a.jsonl src/kit/late.py",
            "conf/large.yml",
        ),
        ("python3 tools/idle.py --data corpus --output-dir conf", "corpus/a.jsonl", "conf/large.yml"),
        ("python3 tools/idle.py conf/<size>.yml", "conf/large.yml assets/vocab.model", "other/fit.py"),
        ('for c in conf/{base,large}.yml; do cat "$c"; done', "conf/large.yml", "other/fit.py"),
        ('cat "${CONFIG:-conf/large.yml}"; wc -l < corpus/a.jsonl', "conf/large.yml corpus/a.jsonl", "conf/base.yml"),
        ("DATA_DIR=corpus PYTHONPATH=src python3 tools/idle.py", "corpus/a.jsonl", "src/kit/unused.py"),
        ("pip install -r deps/tpu.txt", "deps/tpu.txt deps/common.txt", "deps/gpu.txt tools/fit.py"),
        ("python3 -m pip install -e '.[tpu]'", "pyproject.toml", "README.md tools/fit.py"),
        ("docker build -t kit .", "Dockerfile .dockerignore conf/base.yml tools/fit.py", f"corpus/a.jsonl {IDLE}"),
        ("docker build -f images/all.Dockerfile .", "Makefile other/fit.py", "corpus/a.jsonl README.md"),
        (f"{XPK} --command 'echo hi'", "other/fit.py", "corpus/a.jsonl README.md"),
        (f"{XPK} --script-dir other --command 'echo hi'", "other/helper.py", "tools/idle.py"),
        (f"{XPK} --docker-image tools --command 'cd /app && python3 -m kit.net'", "src/kit/maths.py", IDLE),
        ("gcloud storage cp -r corpus gs://tools/conf", "corpus/a.jsonl", "tools/idle.py conf/large.yml"),
        ("git clone https://example.com/kit.git\ncd kit\npython tools/fit.py", "tools/helper.py", "tools/idle.py"),
        ("cp -r tools /tmp/w\ncd /tmp/w\npython fit.py", "tools/idle.py src/kit/maths.py", "src/kit/unused.py"),
        ("cat README.md", "README.md", "pyproject.toml"),
        ("docker run image kit-fit", "src/kit/late.py", "src/kit/net.py"),
        ("grep -r TODO", "tools/idle.py", "README.md"),
        ("echo tools; mkdir -p out; ls; ls tools; gcloud config set project conf", "", f"{IDLE} pyproject.toml"),
    ],
)
def test_a_page_depends_on_what_its_commands_use(reached, commands, used, unused):
    assert reached(commands, f"{used} {unused}") == used


@pytest.mark.parametrize(
    ("code", "used", "unused"),
    [
        ("open('conf/base.yml')", "conf/base.yml assets/vocab.model", "conf/large.yml"),
        ("ROOT = Path(__file__).resolve().parents[1]\nload(ROOT / 'conf' / 'base.yml')", "conf/base.yml", IDLE),
        ("open(os.path.join(os.path.dirname(__file__), '..', 'conf', 'base.yml'))", "conf/base.yml", IDLE),
        ("def f(name):\n    open(f'conf/{name}.yml')", "conf/large.yml", "other/fit.py"),
        ("def f(name):\n    open('conf/%s.yml' % name)", "conf/large.yml", "other/fit.py"),
        ("def f(name):\n    open(os.path.join('corpus', name))", "corpus/a.jsonl", IDLE),
        ("def f(name):\n    open(name + '.yml', 'w')", "", "conf/large.yml"),
        ("os.listdir('corpus')", "corpus/a.jsonl", IDLE),
        ("Path('corpus').glob('*.jsonl')", "corpus/a.jsonl", IDLE),
        ("def f(folder):\n    os.listdir(folder)", "corpus/a.jsonl", "README.md"),
        ("parser.add_argument('--data', default='corpus', help='see conf/large.yml')", "corpus/a.jsonl", IDLE),
        ("'''Like tools/idle.py.'''\nsettings['corpus']\nprint('conf/large.yml')", "", f"corpus/a.jsonl {IDLE}"),
        ("sys.path.insert(0, str(Path(__file__).parent.parent / 'src'))\nimport kit.late", "src/kit/late.py", IDLE),
        ("importlib.import_module('kit.late')", "src/kit/late.py", IDLE),
        ("def f(name):\n    importlib.import_module(f'kit.{name}')", "src/kit/unused.py", "tools/idle.py"),
        ("from kit import *", "src/kit/unused.py", "tools/idle.py"),
        ("import subprocess\nsubprocess.run([sys.executable, '-m', 'kit.net'])", "src/kit/maths.py", IDLE),
        ("os.system('bash tools/go.sh')", "tools/lib.sh", IDLE),
        ("def f(name):\n    __import__(name)", "other/fit.py", "README.md Makefile conf/large.yml"),
        ("importlib.import_module('.late', package='kit')", "src/kit/late.py", IDLE),
        ("def f(name):\n    import_module('.' + name, 'kit.parts')", "src/kit/parts/layers.py", IDLE),
        ("from importlib import import_module as get\nget(name='kit.late')", "src/kit/late.py", IDLE),
        (
            "import subprocess\nsubprocess.run(args=['python', 'fit.py'], cwd='other')",
            "other/helper.py",
            "tools/idle.py",
        ),
        ("ImageFolder('corpus')\nApp('tools')\nsettings.get('conf')", "corpus/a.jsonl", IDLE),
        ("def f(a, b):\n    open(f'**/*{a}*{b}*.jsonl')", "corpus/a.jsonl", IDLE),
        ("def f(a, b):\n    open(f'{a}/{b}_{a}')", "", IDLE),
        ("import subprocess\ndef f(words):\n    subprocess.run(words)", "other/fit.py", "README.md"),
        ("raise SystemExit(main(open('conf/large.yml')))", "conf/large.yml", "other/fit.py"),
        ("import late\nload('net.safetensors')", "", "src/kit/late.py src/kit/net.py"),
        ("sys.path.append('src/kit')\nimport late", "src/kit/late.py", "other/fit.py"),
        ("import subprocess\nsubprocess.run(['python', Path(__file__).parent / 'fit.py'])", "tools/helper.py", IDLE),
        ("open(__file__.replace('own.py', 'lib.sh'))", "tools/lib.sh", IDLE),
        ("@hydra.main(config_path='../conf')\ndef f(): ...", "conf/large.yml", "other/fit.py"),
        ("def broken(:", "other/fit.py", "README.md"),
        ("\ufeffimport helper\r\n", "tools/helper.py", IDLE),
        ("open('README.md')", "README.md", "tools/idle.py"),
    ],
)
def test_a_page_depends_on_what_its_python_uses(reached, code, used, unused):
    assert reached("python3 tools/own.py", f"{used} {unused}", {"tools/own.py": code}) == used


@pytest.mark.parametrize(
    "commands",
    [
        "make train",
        "pytest",
        "python3 -m unittest",
        "some-tool --fast",
        "$RUNNER go",
        'python3 "$SCRIPT"',
        'eval "$(cat x)"',
        "curl https://example.com/x | bash",
        "echo 'import kit' > t.py; python3 t.py",
        "docker compose up",
        "if then",
        f'{XPK} --docker-image x --command "$COMMAND"',
    ],
)
def test_where_it_cannot_be_told_all_but_prose_selects_the_page(reached, commands):
    files = {"docs/b.md": "Words\n", "docs/shot.png": "", "other/README.md": "", "prompts/system.md": ""}
    names = "other/fit.py prompts/system.md README.md docs/a.md docs/b.md docs/shot.png other/README.md"
    assert reached(commands, names, files) == "other/fit.py prompts/system.md"


CI = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("commands", "files", "used", "unused"),
    [
        ("python3 a.py", {"a.py": "import lib.b", "lib/b.py": "import c", "c.py": "", "lib/c.py": ""}, "c.py", IDLE),
        ("python3 a.py", {"a.py": "import b, late", "b.py": "sys.path.append('src/kit')"}, "src/kit/late.py", ""),
        ("python3 a.py", {"a.py": "import code.b", "code/__init__.py": "", "code/b.py": ""}, "code/b.py", IDLE),
        ("python3 tools/idle.py", {"tools/token.py": "", "other/token.py": ""}, "tools/token.py", "other/token.py"),
        ("python3 -m kit", {"queue.py": "", "src/kit/queue.py": ""}, "queue.py", "src/kit/queue.py"),
        ("PYTHONPATH=other python3 tools/idle.py", {"other/types.py": ""}, "other/types.py", "other/fit.py"),
        ("cat list.csv", {"list.csv": "assets/vocab.model,what?/*"}, "assets/vocab.model", IDLE),
        ("python3 tools/idle.py $(cat flags)", {"flags": "--config conf/small.yml"}, "conf/base.yml", "other/fit.py"),
        ("cat c.yml", {"c.yml": "vocab: assets\nsets:\n - corpus\nname: other"}, "corpus/a.jsonl", "other/fit.py"),
        ("kubectl apply -f j.yml", {"j.yml": "command: [sh, -c, kit-fit -v]"}, "src/kit/late.py", "src/kit/net.py"),
        ("cat c.yml", {"c.yml": "system: prompts/MAIN.md", "prompts/MAIN.md": ""}, "prompts/MAIN.md", "README.md"),
        ("python3 tools/idle.py docs/in", {"docs/in/a.png": "", "docs/b.png": ""}, "docs/in/a.png", "docs/b.png"),
        ('cat "$X.yml"; python3 a.py', {"a.py": "def f(d):\n    os.listdir(d)", CI: ""}, "conf/large.yml", CI),
        ("cat .github/*/*.yml", {CI: ""}, CI, IDLE),
        ("make", {CI: ""}, CI, ""),
        (
            "python3 a.py",
            {"a.py": "exec(text)", "b.py": "open('conf/large.yml')", "test_b.py": "os.system(x)", CI: "", "a.js": ""},
            "b.py conf/large.yml",
            f"{CI} a.js corpus/a.jsonl",
        ),
        ("python3 a.py", {"a.py": "exec(text)", "b.py": "os.system(x)", "a.js": ""}, "a.js", "README.md"),
    ],
)
def test_other_shapes_of_project(reached, commands, files, used, unused):
    assert reached(commands, f"{used} {unused}", files) == used


def test_prerequisites_file_blocks_hidden_steps_tabs_and_cleanup_count_but_not_what_does_not_run(reached):
    page = (
        "---\ntutorial: {requires: [first]}\n---\n"
        "```python {.test file=t.py}\nimport kit.late\n```\n\n<!-- test\npython3 t.py\n-->\n\n"
        '=== "A"\n\n    ```bash {.test}\n    cd ../conf\n    ```\n\n'
        '=== "B"\n\n    ```bash {.test}\n    true\n    ```\n\n'
        "```bash {.cleanup}\ncat large.yml fit.py\n```\n\n"
        '```bash\nmake\n```\n\n```bash {.test skip="slow"}\nmake\n```\n'
    )
    files = {"docs/a.md": page, "docs/first.md": "```bash {.test}\ncd other\n```\n"}
    used = "src/kit/late.py conf/large.yml other/fit.py"
    assert reached("", f"{used} tools/idle.py", files) == used


def test_a_given_value_may_name_the_file(reached):
    commands = 'SIZE=base\ncat "conf/$SIZE.yml" "$DATA"'
    used = "conf/large.yml corpus/a.jsonl"
    assert reached(commands, f"{used} tools/idle.py", assignments=["SIZE=large", "DATA=corpus/a.jsonl"]) == used


def test_a_variable_of_the_environment_may_name_the_file(reached, monkeypatch):
    monkeypatch.setenv("RECIPE", "conf/large.yml")
    assert reached('cat "$RECIPE" "$PWD/x"', "conf/large.yml conf/base.yml") == "conf/large.yml"


def test_watch_adds_to_what_the_commands_use(reached):
    used = "tools/helper.py corpus/a.jsonl"
    assert reached("python3 tools/fit.py", f"{used} tools/idle.py", front="watch: [corpus]") == used


@pytest.mark.parametrize(
    ("commands", "change"),
    [
        ("python3 tools/fit.py", ("rm", "src/kit/maths.py")),
        ("python3 tools/fit.py", ("mv", "src/kit/parts", "src/kit/pieces")),
        ("python3 tools/fit.py", ("mv", "src/kit", "src/new")),
        ("python3 tools/own.py", ("mv", "other/helper.py", "tools/random.py")),
        ("cd other", ("mv", "other", "else")),
        ("ls tools", ("rm", "tools/idle.py")),
        ("pip install .", ("rm", "README.md")),
        ("docker build .", ("rm", ".dockerignore")),
    ],
)
def test_a_file_that_was_deleted_or_renamed_selects_the_page(repository, reached, commands, change):
    reached(commands, "", {"tools/own.py": "import random"})
    repository.git(*change)
    assert repository.selected() == ["docs/a.md"]


def test_a_link_leads_to_its_target(repository, reached):
    (repository.root / "bin").symlink_to("tools")
    (repository.root / "now.yml").symlink_to("conf/large.yml")
    used = "tools/helper.py conf/large.yml"
    assert reached("python3 bin/fit.py now.yml", f"{used} conf/base.yml") == used


def test_a_renamed_flag_turns_the_gate_red_and_the_reason_is_given(repository):
    repository.write("import flags\n", "fit.py")
    flags = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--rate')\np.parse_args()\n"
    repository.write(flags, "flags.py")
    repository.page("docs/a.md", "python3 fit.py --rate 1")
    repository.page("docs/b.md", "echo fit")
    repository.page("docs/c.md", "true\nmake --version || true")
    repository.branch()
    repository.write(flags.replace("--rate", "--speed"), "flags.py")
    outcome = repository.run()
    assert outcome.status == 1 and "docs/a.md:2" in outcome.said and "docs/b.md" not in outcome.said
    assert "Selected docs/a.md: depends on flags.py, which changed, through fit.py." in outcome.said
    assert "docs/c.md: may depend on flags.py, which changed, since docs/c.md:3 runs `make`." in outcome.said


@pytest.mark.parametrize(
    ("front", "commands", "used", "unused"),
    [
        ("installed: ['.[fast]']", "true", "pyproject.toml", "deps/tpu.txt README.md"),
        ("installed: [kit]", "kit-fit", "pyproject.toml src/kit/late.py", "src/kit/unused.py"),
        ("installed: [-r deps/tpu.txt]", "true", "deps/tpu.txt deps/common.txt", "deps/gpu.txt pyproject.toml"),
        ("installed: [jax]", "true", "", "pyproject.toml deps/common.txt"),
        ("folder: other", "python3 fit.py", "other/fit.py other/helper.py", "tools/fit.py tools/helper.py"),
    ],
)
def test_what_the_front_matter_declares_is_followed(reached, front, commands, used, unused):
    assert reached(commands, f"{used} {unused}", front=front) == used
