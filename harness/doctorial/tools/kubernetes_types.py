"""The fields of Kubernetes' built-in types, from lightkube-models, which is generated from Kubernetes' own schemas.

A type is text: `str`, `List[core_v1.Container]`, `Dict[resource.Quantity]`. The models are parsed, never imported:
that takes a tenth of the time, and they cannot be imported without the lightkube client.
"""

import ast
import functools
import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

QUANTITY, INT_OR_STRING, TIME = "resource.Quantity", "util_intstr.IntOrString", "meta_v1.Time"
PLAIN = {"str", "int", "int64", "bool", "bytes", "Any", QUANTITY, INT_OR_STRING, TIME}
# The models do not say what a map holds, nor how wide an integer is.
MAPS_OF_QUANTITIES = {"limits", "requests", "capacity", "overhead"}
MAPS_OF_BYTES = {("Secret", "data"), ("ConfigMap", "binaryData")}
WIDE_INTEGERS = {
    *("activeDeadlineSeconds", "terminationGracePeriodSeconds", "deletionGracePeriodSeconds", "tolerationSeconds"),
    *("expirationSeconds", "seconds", "runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "generation"),
}


class Schema(NamedTuple):
    name: str  # without its module
    types: dict[str, str]  # by field
    required: tuple[str, ...]


def unwrapped(type: str) -> tuple[str, str]:
    """("List", "str") for `List[str]`, and ("", "str") for `str`."""
    wrapper, bracket, rest = type.partition("[")
    return (wrapper, rest[:-1]) if bracket else ("", type)


@functools.cache
def built_in_schema(type: str) -> Schema:
    module, _, name = type.partition(".")
    fields = [line for line in _classes_in(module)[name].body if isinstance(line, ast.AnnAssign)]
    types = {(field := ast.unparse(line.target)): _type(module, name, field, line.annotation) for line in fields}
    return Schema(name, types, tuple(ast.unparse(line.target) for line in fields if line.value is None))


def _type(module: str, owner: str, field: str, annotation: ast.expr) -> str:
    *wrappers, name = re.findall(r"[\w.]+", ast.literal_eval(annotation))
    if name == "dict":
        held = "bytes" if (owner, field) in MAPS_OF_BYTES else QUANTITY if field in MAPS_OF_QUANTITIES else "str"
        return f"Dict[{held}]"
    if name == "FieldsV1":
        name = "Any"
    elif name == "int" and field in WIDE_INTEGERS:
        name = "int64"
    elif name not in PLAIN and "." not in name:
        name = f"{module}.{name}"
    return f"List[{name}]" if "List" in wrappers else name


@functools.cache
def _classes_in(module: str) -> dict[str, ast.ClassDef]:
    package = importlib.util.find_spec("lightkube")
    for folder in (package and package.submodule_search_locations) or ():
        if (file := Path(folder, "models", f"{module}.py")).exists():
            return {each.name: each for each in ast.parse(file.read_bytes()).body if isinstance(each, ast.ClassDef)}
    raise ModuleNotFoundError("lightkube-models is not installed", name="lightkube.models")
