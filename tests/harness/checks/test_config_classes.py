"""Programs whose flags or keys are the fields of classes. An empty verdict is a command that the library accepts."""

import pytest

from doctorial.checks import named_paths

SHAPES = """
    import enum
    from dataclasses import dataclass, field
    from typing import Literal, Optional

    Precision = Literal["bf16", "fp32"]

    class Decay(enum.Enum):
        COSINE = "cos"
        LINEAR = "lin"

    @dataclass
    class Base:
        seed: int = 0

    @dataclass
    class Loop(Base):
        train_steps: int = 1
        use_cache: bool = True
        precision: Precision = "bf16"
        decay: Decay = Decay.COSINE
        remat: Optional[Literal["full"]] = None
"""
DRACCUS = """
    from dataclasses import dataclass, field
    from typing import Optional
    import draccus
    from acme.shapes import Loop

    @dataclass
    class Model(draccus.ChoiceRegistry):
        width: int = 1

    @Model.register_subclass("dense")
    @dataclass
    class Dense(Model):
        depth: int = 1

    @dataclass
    class Sparse(Model):
        experts: int = 1

    Model.register_subclass("sparse", Sparse)

    @dataclass
    class Config:
        loop: Loop = field(default_factory=Loop)
        spare: Optional["Loop"] = None
        model: Model = field(default_factory=Dense)
        tags: dict[str, int] = field(default_factory=dict)

    @draccus.wrap()
    def main(config: Config): ...

    if __name__ == "__main__":
        main()
"""
WRAPPER = """
    import inspect, sys
    from draccus import parse

    SOURCE = "origin"

    def entry(function):
        def run():
            words = [word for word in sys.argv[1:] if word != "--dry" and not word.startswith(f"--loop.{SOURCE}=")]
            spec = inspect.getfullargspec(function)
            return function(parse(config_class=spec.annotations[spec.args[0]], args=words))
        return run
"""
WRAPPED = """
    from acme import wrapper
    from acme.by_draccus import Config

    def main(config: Config): ...

    wrapper.entry(main)()
"""
TYRO = """
    from dataclasses import dataclass, field
    from typing import Annotated
    import tyro
    from acme.shapes import Base, Loop

    @dataclass
    class Config:
        main_loop: Loop = field(default_factory=Loop)
        wider: Base = field(default_factory=Loop)
        tags: dict[str, int] = field(default_factory=lambda: {"a": 1})
        output: Annotated[str, tyro.conf.arg(aliases=["-o"])] = ""

    tyro.cli(Config)
"""
TYRO_FUNCTION = """
    import tyro
    from acme.shapes import Loop

    def main(loop: Loop, dry_run: bool = False): ...

    tyro.cli(main)
"""
HF = """
    from dataclasses import dataclass, field
    from transformers import HfArgumentParser
    from acme.shapes import Loop

    class Parser(HfArgumentParser):
        def parse(self):
            return self.parse_args_into_dataclasses()

    @dataclass
    class Data:
        split: str = field(default="train", metadata={"choices": ["train", "test"], "aliases": ["--part"]})

    parser = Parser((Loop, Data))
    parser.add_argument("--note")
    parser.parse()
"""
HYDRA = """
    import hydra

    @hydra.main(config_path="conf", config_name="main", version_base=None)
    def main(config): ...

    main()
"""
PYDANTIC = """
    import sys
    from omegaconf import OmegaConf
    from acme.config import Config

    Config(**OmegaConf.to_container(OmegaConf.from_cli(sys.argv[1:])))
"""
MODELS = '''
    """Keys.
    class Config: is not defined here.
    """
    from typing import Literal
    import pydantic
    from acme.shapes import Decay, Precision

    class Strict(pydantic.BaseModel):
        model_config = pydantic.ConfigDict(extra="forbid")

    class Optimizer(Strict):
        decay: Decay = Decay.COSINE

    class Config(Strict):
        epochs: int = 1
        precision: Precision = "bf16"
        kernel: Literal["flash"] = "flash"
        optimizer: Optimizer = Optimizer()
        tags: dict[str, int] = {}

        @pydantic.field_validator("kernel", mode="before")
        @classmethod
        def shorten(cls, value):
            return value.partition("_")[0]
'''
FILES = {
    "pyproject.toml": '[project]\nname = "acme"\ndependencies = ["draccus"]\n',
    "acme/__init__.py": "",
    "acme/shapes.py": SHAPES,
    "acme/by_draccus.py": DRACCUS,
    "acme/wrapper.py": WRAPPER,
    "acme/wrapped.py": WRAPPED,
    "acme/by_tyro.py": TYRO,
    "acme/by_function.py": TYRO_FUNCTION,
    "acme/by_hf.py": HF,
    "acme/by_pydantic.py": PYDANTIC,
    "acme/config.py": MODELS,
    "app/by_hydra.py": HYDRA,
    "app/conf/main.yaml": "defaults: [{net: small}, {opt@fit.opt: adam}, _self_]\nepochs: 1\nextra: {}\n",
    "app/conf/other.yaml": "rounds: 1\n",
    "app/conf/net/small.yaml": "defaults: [shared]\ndepth: 1\n",
    "app/conf/net/shared.yaml": "width: 1\n",
    "app/conf/net/sparse.yaml": "experts: 1\n",
    "app/conf/opt/adam.yaml": "rate: 1\n",
    "app/conf/trial/big.yaml": "# @package _global_\ndefaults:\n  - override /net: sparse\nnodes: 1\n",
}
FLAG, VALUE, KEY = "unknown-flag", "invalid-value", "unknown-config-key"
CASES = [
    ("acme.by_draccus --loop.train_steps 2 --loop.seed=1 --spare.seed 1 --tags {}", ""),
    ("acme.by_draccus --loop.decay cos --spare.decay LINEAR --loop.remat null --loop.precision fp32", ""),
    ("acme.by_draccus --model.type sparse --model.experts 2 --model.width 2", ""),
    ("acme.by_draccus --loop.steps 2", FLAG),
    ("acme.by_draccus --loop.train-steps 2", FLAG),
    ("acme.by_draccus --lop.seed 2", FLAG),
    ("acme.by_draccus --tags.a 2", FLAG),
    ("acme.by_draccus --model.type dense --model.experts 2", FLAG),
    ("acme.by_draccus --model.type tiny", VALUE),
    ("acme.by_draccus --loop.precision fp16", VALUE),
    ("acme.by_draccus --loop.decay=cosine", VALUE),
    ("acme.wrapped --dry --loop.origin=hub --loop.seed 1", ""),
    ("acme.wrapped --spare.steps 1", FLAG),
    ("acme.by_tyro --main-loop.train-steps 2 --main_loop.no_use_cache --wider.train-steps 1 --tags.a 2 -o x", ""),
    ("acme.by_tyro --main-loop.decay LINEAR --main-loop.remat None", ""),
    ("acme.by_tyro --main-loop.train 2", FLAG),
    ("acme.by_tyro --main-loop.decay lin", VALUE),
    ("acme.by_function --loop.seed 1 --dry-run", ""),
    ("acme.by_function --seed 1", FLAG),
    ("acme.by_hf --train-steps 2 --no_use_cache --prec fp32 --part test --note x --seed 1", ""),
    ("acme.by_hf --steps 2", FLAG),
    ("acme.by_hf --decay linear", VALUE),
    ("acme.by_hf --split dev", VALUE),
    ("acme.by_pydantic epochs=2 precision=fp32 optimizer.decay=lin tags.any=1 kernel=flash_2", ""),
    ("acme.by_pydantic epochs=2 precision=fp16", VALUE),
    ("acme.by_pydantic epochs=2 optimizer.decay=linear", VALUE),
    ("acme.by_pydantic epochs=2 optimizer.decya=lin", KEY),
    ("acme.by_pydantic epochs=2 optimiser.decay=lin", KEY),
    ("acme.by_pydantic epochs=2 precision=fp32 decay=lin", KEY),
    ("app.by_hydra epochs=2 net.depth=2 net.width=2 fit.opt.rate=2 +new.a=1 new.a=2 hydra.job.name=x", ""),
    ("app.by_hydra net=sparse net.experts=2", ""),
    ("app.by_hydra +trial=big nodes=2 net.experts=2", ""),
    ("app.by_hydra --config-name other rounds=2", ""),
    ("app.by_hydra net=sparse net.depth=2", KEY),
    ("app.by_hydra net.experts=2", KEY),
    ("app.by_hydra fit.optimizer.rate=2", KEY),
    ("app.by_hydra extra.a=2", KEY),
    ("app.by_hydra -cn other epochs=2", KEY),
    ("app.by_hydra net=huge net.any=2", VALUE),
    ("app.by_hydra +trial=gone", VALUE),
    ("app.by_hydra -m net=small,sparse.yaml", ""),
    ("app.by_hydra --epochs=2", "key-as-flag"),
]


@pytest.fixture(autouse=True)
def files(repo):
    repo.write(FILES)


@pytest.mark.parametrize(("command", "rule"), CASES)
def test_a_call_is_judged_as_its_library_would(repo, command, rule):
    assert repo.found(f"python -m {command}") == (rule and f"{rule}:1")


@pytest.mark.parametrize(
    ("file", "old", "new", "command"),
    [
        ("shapes", "class Base:", "from other import Keys\n    class Base(Keys):", "by_draccus --loop.steps 2"),
        ("shapes", '"lin"', '"lin"\n        def _missing_(value): ...', "by_draccus --loop.decay cosine"),
        ("by_draccus", "ChoiceRegistry", "PluginRegistry", "by_draccus --model.type tiny --model.size 1"),
        ("by_draccus", "loop: Loop", "loop: other.Loop", "by_draccus --loop.steps 2"),
        ("wrapper", "[word for", '[word.replace("-", "_") for', "wrapped --spare.train-steps 2"),
        ("by_tyro", "(Config)", "(Config, return_unknown_args=True)", "by_tyro --steps 2"),
        ("by_tyro", 'aliases=["-o"]', 'name="out"', "by_tyro --out x"),
        ("by_tyro", "main_loop: Loop", "main_loop: tyro.conf.OmitArgPrefixes[Loop]", "by_tyro --seed 1"),
        ("by_hf", "dataclasses()", "dataclasses(return_remaining_strings=True)", "by_hf --steps 2"),
        ("by_hf", "parser.parse()", "extend(parser)\n    parser.parse()", "by_hf --steps 2"),
        ("by_hf", "parser.parse()", "parser.parse_known_args()", "by_hf --steps 2"),
        ("by_hf", "(Loop, Data)", "(Loop, other.Data)", "by_hf --steps 2"),
        ("config", '"forbid"', '"allow"', "by_pydantic epochs=1 precision=fp32 colour=red"),
        ("config", "precision: Precision", "precision: Precision | str", "by_pydantic precision=fp16"),
    ],
)
def test_nothing_is_said_where_the_program_may_take_more(repo, file, old, new, command):
    assert repo.found(f"python -m acme.{command}")
    repo.write({f"acme/{file}.py": FILES[f"acme/{file}.py"].replace(old, new)})
    assert repo.found(f"python -m acme.{command}") == ""


def test_a_section_is_closed_inside_a_class_that_is_open(repo):
    repo.write({"acme/by_draccus.py": DRACCUS.replace("class Config:", "class Config(draccus.Other):")})
    assert repo.found("python -m acme.by_draccus --any 1") == ""
    assert repo.found("python -m acme.by_draccus --loop.steps 1") == "unknown-flag:1"


def test_the_fields_of_training_arguments_are_known(repo):
    source = HF.replace("import HfArgumentParser", "import HfArgumentParser, TrainingArguments")
    repo.write({"acme/by_hf.py": source.replace("class Data:", "class Data(TrainingArguments):")})
    assert repo.found("python -m acme.by_hf --learning_rate 1 --evaluation_strategy no --eval-strategy no") == ""
    assert repo.found("python -m acme.by_hf --lerning_rate 1") == "unknown-flag:1"


def test_a_dataclass_does_not_enforce_its_literals_so_a_key_gets_a_warning(repo):
    repo.write({"acme/plain.py": "from acme.shapes import Loop\n"})
    assert repo.found("python -m acme.plain seed=1 precision=fp16") == "invalid-value:1?"


def test_a_forbidden_value_is_reported_where_it_is_written_and_a_blank_is_none(repo):
    assert repo.found("TYPE=fp16\npython -m acme.by_pydantic precision=$TYPE") == "invalid-value:1"
    assert repo.found("python -m acme.by_pydantic precision=your_precision optimizer.decay=DECAY") == ""


def test_a_hydra_config_that_is_not_all_in_the_repository_is_not_judged(repo):
    assert repo.found("python -m app.by_hydra --config-dir /srv/mine --config-name mine size=1") == ""
    repo.write({"app/conf/main.yaml": "a: &a {b: *a}\n["})
    assert repo.found("python -m app.by_hydra a.b.b=1") == ""


def test_every_part_of_a_dotted_key_must_be_somewhere(repo):
    repo.write({"lone/go.py": "class Part:\n    folder: str\n", "lone/base.yaml": "data:\n  held:\n    folder: a\n"})
    (finding,) = repo.check("python lone/go.py lone/base.yaml data.hold.folder=b")
    assert (finding.severity, finding.fix) == ("error", "Did you mean data.held.folder?")


def test_keys_after_a_launchers_own_words_are_not_the_launchers(repo):
    repo.write({"lone/launch.py": "open('base.yaml'), 'a=1'.split('=')", "lone/base.yaml": "steps: 1\n"})
    assert repo.found("python lone/launch.py -- other --steps 1 stpes=1") == ""


@pytest.mark.parametrize("command", ["by_draccus --model.width 1", "by_tyro -o x", "by_hf --seed 1"])
def test_a_change_to_a_config_class_selects_the_page(repo, command):
    repo.check(f"python -m acme.{command}")
    assert "acme/shapes.py" in named_paths([repo.page], repo.root)[repo.page]


def test_a_flag_that_the_programs_parser_refuses_is_one_finding(repo):
    source = "import argparse\np = argparse.ArgumentParser()\np.add_argument('keys', nargs='*')\np.parse_args()\n"
    repo.write({"lone/go.py": source, "lone/base.yaml": "steps: 1\nseed: 1\n"})
    assert repo.found("python lone/go.py seed=2 --steps=2") == "unknown-flag:1"


def test_a_copy_of_hf_argument_parser_is_read_as_the_librarys(repo):
    copy = "import argparse\nclass HfArgumentParser(argparse.ArgumentParser):\n"
    copy += "    def parse_args_into_dataclasses(self):\n        return self.parse_known_args()\n"
    repo.write({"acme/copied.py": copy, "acme/by_hf.py": HF.replace("from transformers", "from acme.copied")})
    assert repo.found("python -m acme.by_hf --seed 1\npython -m acme.by_hf --steps 1") == "unknown-flag:2"


@pytest.mark.parametrize(
    "source", ["Precision = Precision | Precision", "Precision = " + "int | " * 3000 + "str", "Precision = (", "\0"]
)
def test_types_that_cannot_be_followed_give_no_finding(repo, source):
    repo.write({"acme/shapes.py": SHAPES.replace('Precision = Literal["bf16", "fp32"]', source)})
    assert repo.found("python -m acme.by_draccus --loop.precision a\npython -m acme.by_pydantic precision=a") == ""


def test_a_program_that_may_run_on_an_old_hydra_has_its_groups_keys_at_the_top_too(repo):
    assert repo.found("python -m app.by_hydra depth=2") == "unknown-config-key:1"
    repo.write({"app/by_hydra.py": HYDRA.replace(", version_base=None", "")})
    assert repo.found("python -m app.by_hydra depth=2") == ""


def test_the_readers_own_choice_in_a_hydra_group_may_bring_any_key(repo):
    assert repo.found("python -m app.by_hydra net=my_net epochs=1 net.deptt=2") == ""
    assert repo.found("python -m app.by_hydra net=mine epochs=1 net.deptt=2") == "invalid-value:1?"
    assert repo.found("touch app/conf/net/wide.yaml\npython -m app.by_hydra net=wide") == ""
    block = "\n\n```bash\npython -m app.by_hydra net=wide\n```\n"
    assert repo.found_on_page(f"Create `app/conf/net/wide.yaml`.{block}") == ""
    repo.write({"plugins/nets.py": "ConfigStore.instance().store(group='net', name='wide', node={})"})
    assert repo.found_on_page(block) == ""
