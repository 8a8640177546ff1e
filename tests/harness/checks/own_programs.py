"""Small programs for each library, with command lines and the rule that reports each. `ok` ones succeed for real.

A `silent` one fails for real, in a way that cannot be known from the source.
"""

PROGRAMS = {
    "argparse: helpers, groups and parents": (
        {
            "tools/run.py": """
                import argparse
                import shared
                from shared import add_logging

                SIZES = ("small", "large")

                def build():
                    parser = argparse.ArgumentParser(parents=[shared.base()])
                    group = parser.add_argument_group("model")
                    group.add_argument("--size", "-s", choices=SIZES, help=", ".join(SIZES))
                    group.add_argument("--cache", action=argparse.BooleanOptionalAction)
                    for name in ("train_data", "eval_data"):
                        parser.add_argument(f"--{name.replace('_', '-')}")
                    add_logging(parser, "--log-every", type=int, choices=[1, 10])
                    return parser

                def main(argv=None):
                    build().parse_args(argv)

                if __name__ == "__main__":
                    main()
                """,
            "tools/shared.py": """
                from argparse import ArgumentParser

                def base():
                    parser = ArgumentParser(add_help=False)
                    parser.add_argument("--out", required=True)
                    return parser

                def add_logging(parser, *names, **settings):
                    settings["help"] = "logging"
                    parser.add_argument(*names, **settings)
                """,
        },
        {
            "--out x --size small --no-cache --train-data a --log-every 10": "ok",
            "--o x -slarge --eval=b": "ok",
            "--out x --train_data a": "unknown-flag",
            "--out x --size tiny": "invalid-value",
            "--out x --log-every=5": "invalid-value",
            "--size small --cache": "missing-flag",
            "--nothing --help": "ok",
        },
    ),
    "argparse: subcommands made by classes": (
        {
            "tools/run.py": """
                import argparse, sys

                class Parser(argparse.ArgumentParser):
                    def error(self, message):
                        sys.exit(message)

                class Command:
                    @classmethod
                    def create(cls, *args):
                        return cls(*args)

                class Fetch(Command):
                    def __init__(self, commands):
                        super().__init__()
                        self.parser = commands.add_parser("fetch", aliases=["get"])
                        self.parser.add_argument("kind", choices=["model", "data"])
                        self.parser.add_argument("--force", action="store_true")

                parser = Parser(allow_abbrev=False)
                parser.add_argument("--quiet", action="store_true")
                commands = parser.add_subparsers()
                Fetch.create(commands)
                commands.add_parser("exec").add_argument("command", nargs=argparse.REMAINDER)
                parser.parse_args(sys.argv[1:])
                """
        },
        {
            "--quiet get model --force": "ok",
            "exec ls --all": "ok",
            "exec --all ls": "unknown-flag",
            "fetch model --quiet": "unknown-flag",
            "--force fetch model": "unknown-flag",
            "--qui fetch model": "unknown-flag",
            "fecth model": "unknown-subcommand",
            "fetch weights": "invalid-value",
        },
    ),
    "argparse: known arguments": (
        {
            "tools/run.py": """
                import argparse
                parser = argparse.ArgumentParser()
                parser.add_argument("--mode", choices=["a", "b"])
                options, rest = parser.parse_known_args()
                """
        },
        {"--mode a --other 1": "ok", "--mode c": "invalid-value"},
    ),
    "argparse: a second parser for what is left": (
        {
            "tools/run.py": """
                import argparse
                first, second = argparse.ArgumentParser(add_help=False), argparse.ArgumentParser()
                first.add_argument("--config")
                second.add_argument("--steps")
                options, rest = first.parse_known_args()
                second.parse_args(rest)
                """
        },
        {"--config c --steps 1": "ok", "--config c --epochs 1": "unknown-flag"},
    ),
    "argparse: a parser that other modules add to": (
        {
            "tools/run.py": "import plugin\nfrom common import parser\nparser.parse_args()",
            "tools/common.py": "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--own')",
            "tools/plugin.py": "import common\ncommon.parser.add_argument('--added')",
        },
        {"--own 1 --added 2": "ok", "--third 1": "unknown-flag"},
    ),
    "argparse: conditions and registries": (
        {
            "tools/run.py": """
                import argparse, os
                MODELS = {"base": 1}
                def register(name):
                    def add(f):
                        MODELS[name] = f
                    return add
                list(map(register("wide"), [1]))
                parser = argparse.ArgumentParser()
                parser.add_argument("--model", choices=MODELS.keys())
                parser.add_argument("--steps")
                if os.environ.get("NEVER_SET"):
                    parser.add_argument("--token", required=True)
                parser.parse_args()
                """
        },
        {"--model wide --steps 1": "ok", "--token t": "silent", "--tokens t": "unknown-flag"},
    ),
    "click": (
        {
            "tools/run.py": """
                import click
                from group import cli
                import commands

                @cli.command(context_settings={"ignore_unknown_options": True})
                @click.argument("rest", nargs=-1)
                def forward(rest): pass

                if __name__ == "__main__":
                    cli()
                """,
            "tools/group.py": """
                import click

                @click.group(context_settings=dict(help_option_names=["-h", "--help"]))
                @click.option("--debug/--no-debug")
                @click.pass_context
                def cli(context, debug): pass
                """,
            "tools/commands.py": """
                import functools
                import click
                from group import cli

                def common(function):
                    for option in reversed([click.option("--seed", type=int), click.option("-v", count=True)]):
                        function = option(function)
                    @functools.wraps(function)
                    def wrapper(**given):
                        return function(**given)
                    return wrapper

                @cli.command()
                @click.option("--name", required=True)
                @common
                @click.option("--kind", type=click.Choice(["a", "b"], case_sensitive=False))
                def train_model(**given): pass
                """,
        },
        {
            "--no-debug train-model --name --odd --kind A --seed 1 -vv": "ok",
            "forward --anything": "ok",
            "train-model --name n --see 1": "unknown-flag",
            "train-model --name n --debug": "unknown-flag",
            "train-model --name n --kind c": "invalid-value",
            "train-model --kind a": "missing-flag",
            "train --name n": "unknown-subcommand",
        },
    ),
    "typer: commands": (
        {
            "tools/run.py": """
                from enum import Enum
                from pathlib import Path
                from typing import Annotated, Literal, Optional
                import typer

                Loud = Annotated[bool, typer.Option("--verbose", "-v")]
                app, data = typer.Typer(), typer.Typer()
                app.add_typer(data, name="data")

                class Size(str, Enum):
                    SMALL = "small"
                    LARGE = "large"

                @app.command()
                def train_model(
                    context: typer.Context,
                    name: str,
                    out_dir: Annotated[Path, typer.Option(help="where")],
                    size: Size = Size.SMALL,
                    loud: Loud = False,
                    cache: bool = True,
                    steps: Optional[int] = typer.Option(None, "--num-steps"),
                    mode: Literal["a", "b"] = "a",
                ): pass

                @data.command("ls")
                def show(limit: int | None = None): pass

                app()
                """
        },
        {
            "train-model n --out-dir x --size large -v --no-cache --num-steps 3 --mode b": "ok",
            "data ls --limit 2": "ok",
            "train-model n --out-dir x --steps 3": "unknown-flag",
            "train-model n --out-dir x --name m": "unknown-flag",
            "train-model n --out_dir x": "unknown-flag",
            "train-model n --out-dir x --size huge": "invalid-value",
            "train-model n --out-dir x --mode c": "invalid-value",
            "train-model n --cache": "missing-flag",
            "data show": "unknown-subcommand",
        },
    ),
    "typer: a lone command": (
        {"tools/run.py": "import typer\napp = typer.Typer()\n@app.command()\ndef go(to: str, n: int = 1): pass\napp()"},
        {"home --n 2": "ok", "home --m 2": "unknown-flag"},
    ),
    "absl": (
        {
            "tools/run.py": """
                from absl import app, flags
                import library

                flags.DEFINE_string("work_dir", None, "", short_name="w")
                flags.DEFINE_enum("mode", "train", ["train", "eval"], "")
                flags.DEFINE_bool("cache", True, "")

                if __name__ == "__main__":
                    flags.mark_flags_as_required(["work_dir"])
                    app.run(lambda _: None)
                """,
            "tools/library.py": "from absl import flags\nflags.DEFINE_integer('seed', 0, '')",
        },
        {
            "-work_dir x --nocache --seed=1 --alsologtostderr -v 1": "ok",
            "-w x --mode eval": "ok",
            "--work_dir x --gone=1 --undefok=gone": "ok",
            "--work-dir x": "unknown-flag",
            "--work_dir x --work": "unknown-flag",
            "--work_dir x --mode=test": "invalid-value",
            "--mode=eval --cache": "missing-flag",
        },
    ),
    "fire: a function": (
        {"tools/run.py": "import fire\ndef main(out_dir, cache=True): pass\nfire.Fire(main)"},
        {"--out-dir x --nocache": "ok", "-o x -cache=False": "ok", "x --caches": "unknown-flag"},
    ),
    "fire: a class": (
        {
            "tools/run.py": """
                from fire import Fire

                class Tool:
                    def __init__(self, seed=0):
                        self.seed = seed
                    def train_model(self, steps=1): pass
                    def other(self, **anything): pass

                Fire({"tool": Tool})
                """
        },
        {
            "tool train-model --steps 2 --seed 1": "ok",
            "tool other --anything 1": "ok",
            "tool seed": "ok",
            "tool train_model --step 2": "unknown-flag",
            "tool train": "unknown-subcommand",
            "tools other": "unknown-subcommand",
        },
    ),
    "argparse: switches, quoted values and tables of choices": (
        {
            "tools/run.py": """
                import argparse
                from dataclasses import dataclass
                from tables import KERNELS, SIZES
                import more_kernels

                @dataclass
                class Logging:
                    @staticmethod
                    def add(parser):
                        parser.add_argument("--quiet", action="store_true")

                class Options:
                    def parse(self):
                        parser = argparse.ArgumentParser()
                        parser._optionals.title = "flags"
                        parser.add_argument("--extra")
                        parser.add_argument("--month", type=int, choices=[4, 8])
                        parser.add_argument("--size", choices=SIZES.keys())
                        parser.add_argument("--kernel", choices=sorted(KERNELS))
                        Logging.add(parser)
                        parser.parse_args()

                Options().parse()
                """,
            "tools/tables.py": "SIZES = {'small': 1}\nKERNELS = {'plain': 1}",
            "tools/more_kernels.py": "from tables import KERNELS\nKERNELS['fused'] = 2",
        },
        {
            "--quiet --month 04 --size small --kernel fused": "ok",
            "--extra '--seed=1 --steps=2'": "ok",
            "--steps 2": "unknown-flag",
            "--size huge": "invalid-value",
            "--quiet True": "invalid-value",
            "--quiet=false": "invalid-value",
            "train --quiet": "unknown-subcommand",
        },
    ),
    "argparse: a switch before a positional, and subparsers that are set up later": (
        {
            "tools/run.py": """
                import argparse
                parser = argparse.ArgumentParser()
                commands = parser.add_subparsers()
                commands.required, commands.dest = True, "command"
                pick = commands.add_parser("pick")
                pick.add_argument("--quiet", action="store_true")
                pick.add_argument("device")
                parser.parse_args()
                """,
        },
        {"pick --quiet 0": "ok", "pick first": "ok", "export": "unknown-subcommand"},
    ),
    "click: partial options, beside a command that cannot be followed": (
        {
            "tools/run.py": """
                import contextlib, functools, click
                option = functools.partial(click.option, show_default=True)

                @click.group()
                def cli(): ...

                @cli.command()
                @click.option("--port")
                @contextlib.contextmanager
                def serve(port): yield

                @cli.command()
                @option("--quiet", is_flag=True)
                def train(quiet): ...

                cli()
                """,
        },
        {
            "serve --port 1": "ok",
            "train --quiet": "ok",
            "train --quiet=1": "invalid-value",
            "train --port 1": "unknown-flag",
            "export": "unknown-subcommand",
        },
    ),
    "fire: a class with a base": (
        {
            "tools/run.py": """
                import fire
                class Base:
                    def __init__(self, seed=0): ...
                    def show(self, wide=False): ...
                class Tool(Base):
                    def train(self, steps=1): ...
                fire.Fire(Tool)
                """,
        },
        {"show --wide --seed 1": "ok", "train --wide": "unknown-flag", "export": "unknown-subcommand"},
    ),
}

# Each comes between making a parser and parsing, and has the program accept `--extra`.
OPENINGS = [
    "for name in 'extra'.split(): parser.add_argument('--' + name)",
    "[parser.add_argument(name) for name in ['--extra']]",
    "import operator; operator.methodcaller('add_argument', '--extra')(parser)",
    "getattr(parser, 'add_argument')('--extra')",
    "list(map(parser.add_argument, ['--extra']))",
    "list(map(lambda name: parser.add_argument(name), ['--extra']))",
    "parser._optionals.add_argument('--extra')",
    "parsers = []; parsers.append(parser); parsers[0].add_argument('--extra')",
    "def add():\n    yield parser.add_argument('--extra')\nlist(add())",
    "def each():\n    yield parser\nfor one in each(): one.add_argument('--extra')",
    "class Holder: pass\nHolder.parser = parser\nHolder.parser.add_argument('--extra')",
    "class Holder:\n    def __init__(self): self.inner = parser\nvars(Holder())['inner'].add_argument('--extra')",
    "match 1:\n    case 1: parser.add_argument('--extra')",
    "name = '--other'\nwhile name != '--extra': name = '--extra'\nparser.add_argument(name)",
    "try: raise OSError\nexcept OSError: parser.add_argument('--extra')",
    "name = '--extra'\ntry: int('x'); name = '--other'\nexcept ValueError: pass\nparser.add_argument(name)",
    "for name in ['--extra']:\n    if len(name) < 2: name = '-x'; continue\n    parser.add_argument(name)",
    "import functools; functools.partial(parser.add_argument, '--extra')()",
    "import functools; list(map(functools.partial(parser.add_argument, type=int), ['--extra']))",
    "import dataclasses\n@dataclasses.dataclass\nclass A:\n"
    "    def __post_init__(self): parser.add_argument('--extra')\nA()",
    "class Adds:\n    def __call__(self): parser.add_argument('--extra')\nAdds()()",
    "class Adds:\n    def __enter__(self): parser.add_argument('--extra')\n    def __exit__(*_): ...\nwith Adds(): ...",
    "del sys.argv[1:]",
    "sys.argv = sys.argv[:1]",
    "if '--extra' in sys.argv: sys.exit()",
    "if len(sys.argv) > 1: parser = argparse.ArgumentParser(); parser.add_argument('--extra')",
    "import strips_arguments",
    "parser.parse_args = parser.parse_known_args",
    "class Lax(argparse.ArgumentParser):\n    def parse_args(self): return self.parse_known_args()\nparser = Lax()",
]
