"""Reading a request's object by its schema, as an API server reads it into Go's types."""

import base64
import contextlib
import copy
import math
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from doctorial.emulator.gke.kinds import JOBSET, Json, Kind
from doctorial.emulator.gke.quantities import amount_of
from doctorial.emulator.gke.validation.problems import Refusal, invalid, refusal_of, shown
from doctorial.emulator.gke.validation.schemas import inside, schema_of, type_of
from doctorial.errors import suggest
from doctorial.tools.kubernetes_types import INT_OR_STRING, PLAIN, QUANTITY, TIME, unwrapped

ZEROS = {"str": "", "int": 0, "int64": 0, "bool": False, "bytes": "", QUANTITY: "0", INT_OR_STRING: 0}
INTEGERS = {
    **dict.fromkeys(("int", INT_OR_STRING), (-(2**31), 2**31)),
    "int64": (-(2**63), 2**63),
    "uint8": (0, 256),
}
GO_NAMES = {"str": "string", "int": "int32", INT_OR_STRING: "int32", "bytes": "[]uint8", TIME: "string"}
JSON_NAMES = {str: "string", int: "number", float: "number", bool: "bool", list: "array", dict: "object"}
CRD_NAMES = {"str": "string", "int": "integer", "int64": "integer", "bool": "boolean"}
# Go drops an optional field that is empty, unless it holds a pointer, as these do.
MAY_BE_EMPTY = {
    ("PersistentVolumeClaimSpec", "storageClassName"),
    ("PersistentVolumeClaimSpec", "volumeMode"),
    ("PersistentVolumeSpec", "volumeMode"),
    ("StorageClass", "volumeBindingMode"),
    ("PodSpec", "runtimeClassName"),
    ("Container", "restartPolicy"),
    ("PodFailurePolicyOnExitCodesRequirement", "containerName"),
    ("JobSpec", "completionMode"),
    ("JobSpec", "podReplacementPolicy"),
}
TEMPLATE_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")  # all that JobSet's CRD knows there
QUANTITY_FORM = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"
NOT_A_QUANTITY = f"quantities must match the regular expression '{QUANTITY_FORM}'"


def zero_of(type: str) -> Any:
    """What Go has where a manifest has nothing."""
    return [] if type.startswith("List[") else ZEROS.get(type, {})


def webhook_denial(webhook: str, why: str) -> str:
    return f'admission webhook "{webhook}" denied the request: {why}'


class Decoder:
    """For one object. It makes a copy without nulls and unknown fields, and raises Refusal for a wrong type."""

    def __init__(self, kind: Kind, body: Json) -> None:
        self._kind, self._body = kind, {field: value for field, value in body.items() if field != "status"}
        self.unknown: dict[str, str] = {}  # by path, a hint

    def decoded(self) -> Json:
        return self._value(type_of(self._kind), self._body, "", "")

    def refusal(self, why: str, paths: list[str], fix: str = "") -> Refusal:
        title, version = self._kind.title, self._kind.version.rpartition("/")[2]
        return Refusal(400, f'{title} in version "{version}" cannot be handled as a {title}: {why}', paths, fix=fix)

    def _value(self, type: str, value: object, path: str, owner: str) -> Any:
        wrapper, inner = unwrapped(type)
        if value is None:
            return zero_of(type)
        if type in PLAIN:
            return self._plain(type, value, path, owner)
        if wrapper == "List" and isinstance(value, list):
            return [self._value(inner, item, f"{path}[{index}]", owner) for index, item in enumerate(value)]
        if wrapper == "List" or not isinstance(value, dict):
            raise self._mismatch(type, value, path, owner)
        if not wrapper:
            return self._fields(type, value, path)
        kept = {key: held for key, held in value.items() if held is not None or not self._follows_crd(path)}
        return {key: self._value(inner, held, f"{path}[{key}]", owner) for key, held in kept.items()}

    def _fields(self, type: str, value: Json, path: str) -> Json:
        name, types, _ = schema_of(type)
        known = TEMPLATE_METADATA if name == "ObjectMeta" and self._follows_crd(path) else types
        found = {}
        for field, held in value.items():
            if field not in known:
                self.unknown[inside(path, field)] = suggest(field, known)
            elif held is not None:
                held = self._value(types[field], held, inside(path, field), name)
                is_empty = not held and (types[field] == "str" or bool(unwrapped(types[field])[0]))
                if not is_empty or (name, field) in MAY_BE_EMPTY:
                    found[field] = held
        return found

    def _follows_crd(self, path: str) -> bool:
        return bool(self._kind.addon) and path.startswith("spec")

    def _plain(self, type: str, value: object, path: str, owner: str) -> Any:
        if type == "Any":
            return copy.deepcopy(value)
        if type == QUANTITY:
            return self._quantity(value, path)
        if type == "bytes" and isinstance(value, list):  # Go reads a list of numbers as bytes
            return base64.b64encode(bytes(self._plain("uint8", each, path, owner) for each in value)).decode()
        if isinstance(value, bool):
            if type == "bool":
                return value
        elif isinstance(value, int | float):  # kubectl sends 1.0 as 1
            least, beyond = INTEGERS.get(type, (0, 0))
            if least <= value < beyond and value == int(value):
                return int(value)
        elif isinstance(value, str) and type in ("str", "bytes", INT_OR_STRING, TIME):
            return {"bytes": self._base64, TIME: self._time}.get(type, lambda text, _: text)(value, path)
        raise self._mismatch(type, value, path, owner)

    def _quantity(self, value: object, path: str) -> str:
        text = str(value).strip() if isinstance(value, str | int | float) else ""
        if re.fullmatch(r"[KMGTPE]i|[numkMGTPE]", text) and not self._kind.addon:
            return "0"  # a unit alone, as an empty variable leaves it
        with contextlib.suppress(ValueError):
            return _canonical(amount_of(text), is_binary=text.endswith("i"))
        fix = f"{path} is {shown(value)}. Write a number, with a unit such as m, M, Mi or Gi if it needs one."
        why = "unable to parse quantity's suffix" if re.fullmatch(QUANTITY_FORM, text) else NOT_A_QUANTITY
        raise self._unreadable(why, value, path, fix)

    def _base64(self, text: str, path: str) -> str:
        try:
            return base64.b64encode(base64.b64decode(re.sub(r"[\r\n]", "", text), validate=True)).decode()
        except ValueError:
            stray = re.search(r"[^A-Za-z0-9+/\r\n]", text)
            offset = stray.start() if stray else len(text) - len(text) % 4
            where = "stringData" if path.startswith("data") else "data"
            fix = f"Encode {path} with base64, or put the text under {where}."
            raise self.refusal(f"illegal base64 data at input byte {offset}", [path], fix) from None

    def _time(self, text: str, path: str) -> str:
        with contextlib.suppress(ValueError):
            if datetime.fromisoformat(text).tzinfo:
                return text
        raise self._unreadable(f'parsing time {shown(text)} as "2006-01-02T15:04:05Z07:00"', text, path)

    def _mismatch(self, type: str, value: object, path: str, owner: str) -> Refusal:
        found, (wrapper, inner) = JSON_NAMES.get(value.__class__, "object"), unwrapped(type)
        fix = f"Put the value of {path} in quotes." if type == "str" and found in ("number", "bool") else ""
        if self._follows_crd(path) and self._kind is not JOBSET:
            wanted = "array" if wrapper == "List" else CRD_NAMES.get(type, "object")
            return self._unreadable(f'{path} in body must be of type {wanted}: "{found}"', found, path, fix)
        name = GO_NAMES.get(inner) or re.sub(r"^\w+_(?=v1)", "", inner).replace("custom.", "v1alpha2.")
        wanted = {"List": "[]", "Dict": "map[string]", "": ""}[wrapper] + name
        field = owner + "." + re.sub(r"\[.*?\]", "", path)
        found += f" {value}" if found == "number" and type in INTEGERS else ""
        why = f"json: cannot unmarshal {found} into Go struct field {field} of type {wanted}"
        return self._unreadable(why, value, path, fix)

    def _unreadable(self, why: str, value: object, path: str, fix: str = "") -> Refusal:
        if not self._follows_crd(path):
            return self.refusal(why, [path], fix)
        if self._kind is JOBSET:  # whose webhook reads it before its schema is checked
            return Refusal(400, webhook_denial("mjobset.kb.io", why), [path], fix=fix)
        name = metadata.get("name", "") if isinstance(metadata := self._body.get("metadata"), dict) else ""
        return refusal_of(self._kind, str(name), [invalid(path, value, why)], fix)


def _canonical(amount: Decimal, *, is_binary: bool) -> str:
    """As a server writes a quantity: a whole number of the largest unit that allows one."""
    thousandths = math.ceil(amount * 1000)
    if thousandths % 1000:
        return f"{thousandths}m"
    number, units = thousandths // 1000, ["", *(f"{unit}i" for unit in "KMGTPE")] if is_binary else ["", *"kMGTPE"]
    step = 1024 if is_binary else 1000
    while number and not number % step and len(units) > 1:
        number, units = number // step, units[1:]
    return f"{number}{units[0]}"
