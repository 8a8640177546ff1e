import pytest

from doctorial.checks import named_paths

TRAIN = "python3 -m acme.train"
SUBMIT = "xpk workload create --workload a --cluster c --tpu-type v5p-8 --zone z --project p"


@pytest.fixture(autouse=True)
def files(repo):
    repo.write(
        {
            "pyproject.toml": '[project]\nname = "acme"\n[project.scripts]\nacme_build_image = "acme.build:main"\n',
            ".gitignore": "generated/\n",
            "tools/data/fetch_data.sh": "",
            "tools/plot.py": "",
            "requirements/base.txt": "",
            "src/acme/__init__.py": "raise SystemExit('the checked code ran')",
            "src/acme/build.py": "",
            "src/acme/eval/score.py": "",
            "src/acme/train.py": "from acme import schema\nparser.add_argument('--seed')\n",
            "src/acme/schema.py": "class Config:\n    only_in_code: int = 1\n",
            "src/acme/configs/base.yml": "steps: 1\nseed: 0\nlearning_rate: 1\nlora:\n  rank: 8\nextra: {}\n",
            "src/acme/configs/big_model.yml": "base_config: base.yml\nexperts: 8\n",
        }
    )


@pytest.mark.parametrize(
    ("commands", "expected", "advice"),
    [
        ("bash fetch_data.sh", "missing-path:1", "tools/data/fetch_data.sh"),
        ("./scripts/fetch_data.sh", "missing-path:1", "tools/data/fetch_data.sh"),
        ("sudo uv run --extra a python tools/plots.py", "missing-path:1", "tools/plot.py"),
        ("pip install -r requirements/dev.txt", "missing-path:1", ""),
        (f"{TRAIN} \\\n  src/acme/configs/big-model.yml", "missing-path:2", "src/acme/configs/big_model.yml"),
        ("cd tools\npython tools/plot.py", "missing-path:2", "top folder"),
        ("cd tools/dtaa", "missing-path:1", ""),
        ("git clone https://a.test/acme.git work\ncd work\nbash fetch_data.sh", "missing-path:3", "tools/data"),
        ("SCRIPT=tools/gone.py\npython $SCRIPT", "missing-path:1", ""),
        (f'{SUBMIT} --command "ls && \\\n  python tools/gone.py"', "missing-path:2", ""),
        ("pip install acme-1.0-py3-none-any.whl", "missing-path:1", ""),
        ("python train.py src/acme/configs/base.yml", "missing-path:1", "src/acme/train.py"),
        ("cat tools/notes.json", "missing-path:1?", ""),
        ("python main.py", "missing-path:1?", ""),
        ("python -m acme.score", "missing-module:1", "acme.eval.score"),
        ("python -m acme.trian", "missing-module:1", "acme.train"),
        ("python -m Acme.train", "missing-module:1", "acme.train"),
        ("python -m acme", "missing-module:1", ""),
        ("python -m acme.train.py", "missing-module:1", "acme.train"),
        ("docker run image python -m acme.gone", "missing-module:1", ""),
        ("build_acme_runner", "missing-console-script:1", "acme_build_image"),
        ("acme_build_images", "missing-console-script:1", "acme_build_image"),
        (f"{TRAIN} steps=1 \\\n  lerning_rate=1", "unknown-config-key:2", "learning_rate"),
        (f"{TRAIN} stpes=1", "unknown-config-key:1", "steps"),
        (f"{TRAIN} steps=1 rank=4", "unknown-config-key:1", "lora.rank"),
        (f"{TRAIN} steps=1 lora.steps=4", "unknown-config-key:1", "steps"),
        (f'RUN="{TRAIN} \\\n  steps=1 zzz=1"\n{SUBMIT} --command "$RUN"', "unknown-config-key:2", ""),
        (f"{TRAIN} src/acme/configs/base.yml experts=2", "unknown-config-key:1?", ""),
        (f"{TRAIN} steps=1 --learning_rate=1", "key-as-flag:1", "learning_rate=VALUE"),
        ("huggingface-cli login", "retired-command:1?", "hf"),
    ],
)
def test_a_fault_is_found_once_with_what_was_meant(repo, commands, expected, advice):
    assert repo.found(commands) == expected
    assert advice in repo.check(commands)[0].fix


@pytest.mark.parametrize(
    "commands",
    [
        "cd tools/data && bash fetch_data.sh && cd ../.. && python tools/plot.py",
        "(cd tools && python plot.py)\npython tools/plot.py",
        "pushd tools\npython plot.py\npopd\npython tools/plot.py",
        "git clone https://a.test/acme\ncd acme\npython tools/plot.py",
        "python acme/tools/plot.py",
        "git clone https://a.test/other\npython other/go.py\ncd other\npython tools/theirs.py",
        "cat > tools/new.py <<END\nEND\npython tools/new.py",
        "curl -O https://a.test/fetch_data.sh\nbash fetch_data.sh",
        "python tools/plot.py --output tools/made.yml\npython tools/plot.py tools/made.yml",
        "python -m build\npip install dist/acme-*.whl",
        "bash generated/go.sh\npython path/to/script.py\npython tools/my_script.py\nsource .venv/bin/activate",
        'ssh host "python tools/theirs.py"',
        f'{SUBMIT} --script-dir tools --command "python plot.py"',
        "python -m http.server\npython -m acme.eval.score\nacme_build_image",
        f"{TRAIN} src/acme/configs/big_model.yml steps=1 experts=2 lora.rank=2 only_in_code=1 extra.any=1 --seed=1",
        "python -m other.tool anything=1\npython tools/plot.py colour=red",
    ],
)
def test_sound_commands_give_no_finding(repo, commands):
    assert repo.found(commands) == ""


def test_a_file_that_the_page_shows_or_writes_counts_as_made(repo):
    shown = "Save this as `tools/mine.py`:\n\n```python\nx = 1\n```\n"
    written = '```yaml {.test file="tools/job.yml"}\na: 1\n```\n'
    assert repo.found_on_page(f"{shown}\n{written}\n```bash\npython tools/mine.py tools/job.yml\n```\n") == ""


def test_cd_lasts_from_block_to_block(repo):
    page = "```bash\ncd tools\n```\n\n```bash\npython plot.py\nbash tools/data/fetch_data.sh\n```\n"
    assert repo.found_on_page(page) == "missing-path:7"


@pytest.mark.parametrize(("pin", "expected"), [(">=1.2", "retired-command:1"), ("<1.0", ""), ("==0.30.1", "")])
def test_a_retired_command_is_judged_by_the_projects_requirements(repo, pin, expected):
    repo.write({"requirements.txt": f"huggingface_hub{pin}\n"})
    assert repo.found("huggingface-cli login") == expected


def test_a_key_without_its_parent_is_a_warning_if_the_program_may_nest_it(repo):
    repo.write({"src/acme/nesting.py": "def move_flat_keys_to_nested(keys): ...\n"})
    assert repo.found(f"{TRAIN} steps=1 rank=4") == "unknown-config-key:1?"
    assert repo.found(f"{TRAIN} steps=1 lora.steps=4") == "unknown-config-key:1"
    assert repo.found(f"{TRAIN} steps=1 lerning_rate=4") == "unknown-config-key:1"


def test_hydra_groups_and_additions_are_keys(repo):
    repo.write({"app/go.py": "import hydra", "app/conf/main.yaml": "epochs: 1\n", "app/conf/model/a.yaml": "depth: 1"})
    assert repo.found("python app/go.py epochs=2 model=a model.depth=2 +new=1 model.dpth=1") == "unknown-config-key:1"


def test_a_lone_unknown_key_is_a_warning_when_the_program_names_its_yaml(repo):
    repo.write({"app/go.py": "load('settings.yml')", "app/settings.yml": "epochs: 1\n"})
    assert repo.found("python app/go.py zzz=1") == "unknown-config-key:1?"


def test_a_page_names_its_files_modules_and_config_even_when_they_are_gone(repo):
    repo.check(f"{TRAIN} steps=1\npython -m acme.gone\ncd tools\nbash old.sh")
    named = named_paths([repo.page], repo.root)[repo.page]
    assert named >= {"tools/old.sh", "src/acme/gone.py", "src/acme/train.py", "src/acme/configs/base.yml"}
    assert "tools/plot.py" not in named
