"""absl: one table of flags, to which every module that the program imports may add."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from doctorial.checks.programs.interface import REST, SWITCH, UNKNOWN, Argument, Interface
from doctorial.checks.programs.modules import Module, Outside
from doctorial.checks.programs.tracing.tracer import Library, Tracer
from doctorial.checks.programs.tracing.values import ANY, Arguments, Items, Value, strings_of
from doctorial.commands.programs import words
from doctorial.python_trees import last_name

OWN_FLAGS = words(
    """logtostderr alsologtostderr log_dir v verbosity logger_levels stderrthreshold showprefixforinfo run_with_pdb pdb
    pdb_post_mortem run_with_profiling profile_file use_cprofile_for_profiling only_check_args only_check_flags
    helpshort helpfull helpxml"""
)
# These packages define no flags that a page would give, or only flags that start as below.
QUIET_PACKAGES = words(
    """absl chex clu cv2 datasets einops etils flax grain h5py huggingface_hub jax jaxlib jaxtyping matplotlib
    ml_collections numpy omegaconf optax orbax pandas PIL pydantic requests safetensors scipy sentencepiece six sklearn
    tensorflow tensorflow_datasets tensorflow_text tiktoken tokenizers torch torchvision tqdm transformers
    typing_extensions wandb yaml"""
)
PACKAGE_PREFIXES = ("jax_", "chex_", "grain_", "tfds_", "test_", "experimental_orbax_", "xml_output_file")
IMPORT = re.compile(r"^[ \t]*(?:from +(\.*)([\w.]*) +import +(\([^)]*\)|(?:.*\\\n)*.*)|import +(.*))", re.MULTILINE)
IMPORTS_BY_NAME = re.compile(r"import_module\(|__import__\(")
ONE_VALUE = words("string integer float enum enum_class list spaceseplist multi_string multi_integer multi_float")


def _spell(typed: str) -> str:
    return "--" + typed.removeprefix("-").removeprefix("-")


def _interface(tracer: Tracer) -> Interface:
    own = {f"--{no}{name}": UNKNOWN for name in OWN_FLAGS for no in ("", "no")}
    prefixes = tuple(f"--{no}{prefix}" for prefix in PACKAGE_PREFIXES for no in ("", "no"))
    found = Interface(dict(own), open_under=prefixes, takes_dashed_values=True, spell=_spell, unlisted=set(own))
    found.flags["--flagfile"], found.excusing = REST, ("--undefok", "--flagfile")
    for module in _imported(tracer.program.module):
        text = module.repository.text(module.path) if isinstance(module, Module) else ""
        if not isinstance(module, Module) or IMPORTS_BY_NAME.search(text):
            found.may_have_others = True
        if isinstance(module, Module) and "DEFINE" in text:
            found.sources = {*found.sources, module.path}
            found.is_open |= module.tree is None
            for call in (node for node in ast.walk(module.tree or ast.Pass()) if isinstance(node, ast.Call)):
                _define(found, call)
    text = tracer.program.module.repository.text(tracer.program.module.path)
    for name in tracer.notes.get("required", ()) if "set_default" not in text else ():
        has_no_default = name in tracer.notes.get("without default", ()) and not re.search(rf"\.{name} *=[^=]", text)
        if has_no_default and found.flags.get(f"--{name}", UNKNOWN) is not UNKNOWN:
            flag = found.flags[f"--{name}"]
            spellings = [spelling for spelling, other in found.flags.items() if other is flag]
            found.flags |= dict.fromkeys(spellings, replace(flag, required_as=f"--{name}"))
    return found


def _imported(start: Module) -> Iterator[Module | Outside | None]:
    """Every module that may be imported, by a look at the text. Packages that add no flags are left out."""
    seen: set[Module | Outside | None] = {start}
    waiting: list[Module | Outside | None] = [start]
    while waiting:
        module = waiting.pop()
        if isinstance(module, Outside) and module.name.partition(".")[0] in QUIET_PACKAGES | sys.stdlib_module_names:
            continue
        yield module
        if isinstance(module, Module):
            new = set(_imports_in(module)) - seen
            seen |= new
            waiting += new


def _imports_in(module: Module) -> Iterator[Module | Outside | None]:
    memo, key = module.repository.memo, ("imports by text", module.path)
    if key not in memo:
        memo[key] = found = [module.imported("", 1)] if "/" in module.path else []  # its package comes first
        for dots, source, names, plain in IMPORT.findall(module.repository.text(module.path)):
            if plain:
                found += [module.imported(name) for name in re.findall(r"(?:^|,) *([\w.]+)", plain.partition("#")[0])]
                continue
            found.append(package := module.imported(source, len(dots)))
            if isinstance(package, Module):
                found += filter(None, map(package.submodule, re.findall(r"\w+", names)))
        if module.path.endswith("/__init__.py") and module.path.count("/") > 1:
            found.append(module.imported("", 2))
    yield from memo[key]


def _define(found: Interface, call: ast.Call) -> None:
    function = last_name(call.func)
    if not function.startswith("DEFINE"):
        return
    kind, named = function.removeprefix("DEFINE_"), {keyword.arg: keyword.value for keyword in call.keywords}
    name = _literal(call.args[0] if call.args else named.get("name"))
    short = _literal(named["short_name"]) if "short_name" in named else name
    if not isinstance(name, str) or not isinstance(short, str):
        found.is_open = True
        return
    argument = SWITCH if kind in ("bool", "boolean") else Argument() if kind in ONE_VALUE else UNKNOWN
    if kind == "enum":
        values = _literal(call.args[2] if len(call.args) > 2 else named.get("enum_values"))
        is_listed = isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)
        if isinstance(values, list | tuple) and is_listed:
            argument = Argument(choices=values, ignores_case="case_sensitive" in named)
    if argument is UNKNOWN:  # such as a config file of ml_collections, whose keys are flags too
        found.open_under += (f"--{name}.", f"--no{name}.")
    negations = {f"--no{one}" for one in (name, short)} if argument in (SWITCH, UNKNOWN) else set()
    found.unlisted = {*found.unlisted, *negations}
    for spelling in {f"--{name}", f"--{short}", *negations}:
        found.flags[spelling] = UNKNOWN if spelling in found.flags else argument


def _literal(node: ast.expr | None) -> Value:
    try:
        return ast.literal_eval(node) if node else ANY
    except (ValueError, TypeError):
        return ANY


def _run(tracer: Tracer, given: Arguments) -> Value:
    if given.get("flags_parser", 2) is not None or given.get("argv", 1) not in (None, tracer.command_line):
        tracer.give_up()
    return tracer.parses(None, lambda: _interface(tracer))


def _declare(tracer: Tracer, given: Arguments) -> Value:
    if given.get("default", 1, ANY) is None:
        tracer.notes.setdefault("without default", []).append(given.get("name", 0))
    if given.get("required") is True:
        _require(tracer, Arguments([given.get("name", 0)]))
    return ANY


def _require(tracer: Tracer, given: Arguments) -> Value:
    names = given.get("flag_names", 0)
    if tracer.is_certain and len(given.values) == 1:
        tracer.notes.setdefault("required", []).extend(strings_of(Items([names])) or strings_of(names) or ())
    return None


CALLS: Library = {
    "absl.app.run": _run,
    "absl.flags.mark_flag_as_required": _require,
    "absl.flags.mark_flags_as_required": _require,
    **{f"absl.flags.DEFINE_{kind}": _declare for kind in ONE_VALUE},
}
