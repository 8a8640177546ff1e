"""Reads `doctorial.yaml` into the model, one value at a time, so that each error has its line."""

import functools
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from doctorial.config.model import BUILT_IN, KINDS, SECRET, Config, PageKeys, Profile, SecretSource, Target
from doctorial.errors import Refusal, suggest
from doctorial.text import read_file, shown
from doctorial.yaml_input import Entry, parse_yaml


def read_config(path: Path, root: Path) -> Config:
    return _Reader(root).value(parse_yaml(read_file(path).text, shown(path)), Config)


@functools.cache
def keys_of(model: type, kind: str | None = None) -> dict[str, Any]:
    """The annotation of each key of a model, or of those that one kind of profile has."""
    hints = get_type_hints(model, include_extras=True)
    keys = {name: hint for name, hint in hints.items() if get_origin(hint) is Annotated}
    return {name: hint for name, hint in keys.items() if kind is None or kind in get_args(hint)[1].extra["kinds"]}


def profile_keys(kind: str) -> dict[str, Any]:
    return keys_of(Profile, kind) | (keys_of(Target) if kind == "real" else {})


@dataclass
class _Reader:
    root: Path

    def value(self, entry: Entry, annotation: Any) -> Any:
        wanted, meta = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, msgspec.Meta())
        if NoneType in get_args(wanted):  # None stands for a key that is left out, never for an empty one
            wanted = get_args(wanted)[0]
        if meta.extra and meta.extra["form"]:
            return meta.extra["form"].read(entry, self.root)
        if wanted is SecretSource:
            return self._secret(entry)
        if wanted is PageKeys:
            entry.mapping(keys_of(PageKeys))
            return PageKeys(entry, **self._fields(entry, PageKeys))
        if isinstance(wanted, type) and is_dataclass(wanted):
            entry.mapping(keys_of(wanted))
            return wanted(**self._fields(entry, wanted))
        if get_origin(wanted) is Mapping:
            return dict(self._pair(name, item, *get_args(wanted)) for name, item in entry.mapping().items())
        if get_origin(wanted) is tuple:
            return tuple(self.value(item, get_args(wanted)[0]) for item in entry.items())
        return entry.flag() if wanted is bool else _scalar(entry, wanted, meta)

    def _pair(self, name: str, entry: Entry, of_name: Any, of_value: Any) -> tuple[str, Any]:
        name = self.value(replace(entry, value=name), of_name)
        return name, self._profile(name, entry) if of_value is Profile else self.value(entry, of_value)

    def _fields(self, entry: Entry, model: Any, kind: str | None = None) -> dict[str, Any]:
        given, keys = entry.mapping(), keys_of(model, kind)
        required = [field.name for field in fields(model) if field.default is field.default_factory is MISSING]
        if missing := [name for name in required if name in keys and name not in given]:
            lines = (f"{name}: {example}" for name in missing for example in get_args(keys[name])[1].examples or ())
            raise entry.refuse(f"{entry.name} has no {', '.join(missing)}", "\n".join(lines))
        return {name: self.value(given[name], annotation) for name, annotation in keys.items() if name in given}

    def _profile(self, name: str, entry: Entry) -> Profile:
        given = entry.mapping()
        kind = given["kind"].text() if "kind" in given else name
        if kind not in KINDS:
            raise given.get("kind", entry).refuse(f'cluster "{name}" needs a known kind', suggest(kind, KINDS))
        if kind == "real" and name in BUILT_IN:  # one is the default, and neither name says that it costs money
            raise entry.refuse(f'a real cluster cannot be named "{name}"', "Give the profile a name of its own.")
        for key, item in given.items():
            takers = [other for other in KINDS if key in profile_keys(other)]
            if takers and kind not in takers:
                message = f"{item.name} is only for {' and '.join(takers)} clusters"
                raise item.refuse(message, f"Remove it, or write kind: {takers[0]}.")
        entry.mapping(profile_keys(kind))
        target = self._target(replace(entry, name=f"the real cluster {entry.name}")) if kind == "real" else None
        profile = replace(Profile(name, **self._fields(entry, Profile, kind)), kind=kind, target=target, entry=entry)
        if not profile.shrink:
            return profile
        if profile.rehearse and profile.rehearse.workloads:
            message = "shrink runs workloads, and rehearse.workloads says not to run them"
            raise given["shrink"].refuse(message, "Remove `workloads: true`, or give each a profile of its own.")
        return replace(profile, shrink=replace(profile.shrink, entry=given["shrink"]))

    def _target(self, entry: Entry) -> Target:
        target = Target(**self._fields(entry, Target))
        values = entry.mapping()["values"].mapping() if "values" in entry.mapping() else {}
        if both := [name for name in values if name in target.secrets]:
            raise values[both[0]].refuse(f"{both[0]} is under both values and secrets", "Remove it from values.")
        secrets = {name: replace(one, project=one.project or target.project) for name, one in target.secrets.items()}
        return replace(target, secrets=secrets)

    def _secret(self, entry: Entry) -> SecretSource:
        """What was written is never repeated: it may be the secret itself."""
        name = entry.name.strip('"')
        fix = f"Write {name}: {{env: VARIABLE}} or {name}: {{secret_manager: NAME}}. Never put the secret in this file."
        refusal = entry.refuse(f"the secret {name} needs one source", fix)
        given = entry.mapping(keys_of(SecretSource)) if isinstance(entry.value, dict) else {}
        if len(given) != 1:
            raise refusal
        for item in given.values():
            item.text()  # a list or mapping is refused at its own line
        try:
            source = SecretSource(entry, **self._fields(entry, SecretSource))
        except Refusal:
            raise refusal from None
        if found := re.fullmatch(SECRET, source.secret_manager):
            return replace(source, project=found[1] or "", name=found[2], version=found[3] or source.version)
        return source


def _scalar(entry: Entry, wanted: Any, meta: msgspec.Meta) -> Any:
    try:
        return msgspec.convert(entry.text(), Annotated[wanted, meta], strict=False)
    except msgspec.ValidationError as error:
        name = entry.name.strip('"')
        if get_origin(wanted) is Literal:
            fix = suggest(entry.text(), get_args(wanted))
        else:
            fix = f"Write it like {name}: {meta.examples[0]}" if meta.examples else f"{error}."
        raise entry.refuse(f'"{entry.text()}" is not a valid {name}', fix) from None
