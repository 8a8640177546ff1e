"""`key=value` arguments whose value the field's Literal or enum forbids, or that a Hydra group does not have."""

import re
from collections.abc import Iterator
from posixpath import basename

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_calls import ConfigCall, config_calls
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import is_blank
from doctorial.checks.reading.repository import Repository
from doctorial.errors import nearest, suggest

WORD = re.compile(r"[A-Za-z][\w.+/-]*")
PLAIN_TYPE = re.compile(r"\b(?:str|int|float|bool|list|dict|Any)\b(?![\"'])")
ANNOTATED = re.compile(r"\n[ \t]++([a-z]\w*+): ([^\n=#]*+)(?<!,)")
NEXT_STATEMENT = re.compile(r"\n[A-Za-z_@]")
PLAIN_ALIAS = re.compile(r"\w+ = (?:str|Path)\b")
READERS_OWN = re.compile(r"(?:^|[/_-])(?:mine|new|custom|own|example)(?:$|[_-])")
ADDS_A_CONFIG = re.compile(r"(?i)\b(?:creat|add|writ|your own)\w* (?:\S+ ){0,4}(?:config|yaml)")
TYPING = {"None", "Literal", "Optional", "Union"}
NOT_TEXT = {"none", "null", "true", "false", "yes", "no", "on", "off"}  # to YAML, or to the program


def forbidden_values(context: RuleContext) -> Iterator[Fault]:
    for call in config_calls(context):
        yield from _absent_option(context, call)
        for key, word in call.keys:
            value = word.text.partition("=")[2].strip("'\"")
            is_text = WORD.fullmatch(value) and value.lower() not in NOT_TEXT
            if is_text and not is_blank(word, context.is_tagged(word.at)) and not _is_plainly_right(call, key, value):
                at = context.blame(word.origin(len(key) + 1), word.at)
                yield from _forbidden(call, key, value, at)


def _absent_option(context: RuleContext, call: ConfigCall) -> Iterator[Fault]:
    """Hydra's `group=option` names a file, which the reader may have been told to add."""
    if not call.absent or not WORD.fullmatch(call.absent.option) or not call.absent.options:
        return
    group, option, options = call.absent
    word = next(one for one in call.arguments if re.match(rf"\+*{re.escape(group)}[@=]", one.text))
    is_tagged, file = context.is_tagged(word.at), f"{basename(option).removesuffix('.yaml')}.yaml"
    is_made = any(file in text for one in context.calls for text in (*one.texts, *(out.text for out in one.outputs)))
    if is_blank(word, is_tagged) or is_made or context.shows_file(file) or context.prose_files.is_written(file):
        return
    repository = context.repository
    if any(repository.holding("ConfigStore", repository.under("", (".py",)))):  # the source may register more
        return
    near = nearest(option, options, 0.8)
    is_example = (
        not is_tagged and not near and bool(READERS_OWN.search(option) or ADDS_A_CONFIG.search(context.page.text))
    )
    message = f"the config group {group} of {call.use.name} has no {option}"
    at = context.blame(word.origin(word.text.index("=") + 1), word.at)
    yield Fault(at, message, suggest(option, options), (call.is_sure or bool(near)) and not is_example)


def _modules(call: ConfigCall) -> list[str]:
    own = (one.place.module.path for record in call.classes for one in record.lineage)
    return list(dict.fromkeys(own)) or call.config.config_modules


def _is_plainly_right(call: ConfigCall, key: str, value: str) -> bool:
    """Whether the text alone shows that no such field limits the value. It mostly does, and then nothing is parsed."""
    repository, modules, parts = call.config.repository, _modules(call), key.split(".")
    firsts, lasts = (
        [line for path in modules for line in _declarations(repository, path, parts[at])] for at in (0, -1)
    )
    if not firsts or any(map(PLAIN_TYPE.search, firsts)) or (lasts and all(map(PLAIN_TYPE.search, lasts))):
        return True
    names = (name for line in lasts for name in re.findall(r"\b[A-Z]\w+", line) if name not in TYPING)
    named = [text for name in names for path in modules if (text := _definition(repository, path, name))]
    is_plain_alias = len(parts) == 1 and any(PLAIN_ALIAS.match(text) for text in named)
    return is_plain_alias or any(f'"{value}"' in text or f"'{value}'" in text for text in (*lasts, *named))


def _declarations(repository: Repository, path: str, name: str) -> list[str]:
    """The annotations of this name in a file, up to the end of their line."""
    if ("annotations", path) not in repository.memo:
        found = repository.memo["annotations", path] = {}
        for field, annotation in ANNOTATED.findall(repository.text(path)):
            found.setdefault(field, []).append(annotation)
    annotations: list[str] = repository.memo["annotations", path].get(name, [])
    return annotations


def _definition(repository: Repository, path: str, name: str) -> str:
    """The text of the enum or alias of this name, if the file has one."""
    if ("definition", path, name) not in repository.memo:
        source = repository.text(path)
        start = max(source.find(f"\nclass {name}("), source.find(f"\n{name} = ")) + 1
        end = NEXT_STATEMENT.search(source, start)
        repository.memo["definition", path, name] = source[start : end and end.start()] if start else ""
    return str(repository.memo["definition", path, name])


def _forbidden(call: ConfigCall, key: str, value: str, at: int) -> Iterator[Fault]:
    from doctorial.checks.programs import schema

    config = call.config
    repository, files = config.repository, _modules(call)
    choices = schema.choices_for(repository, files, key)
    if not choices or value in choices.values or schema.is_rewritten(repository, files, key.rpartition(".")[2]):
        return
    # The fields may only share the key's name. Then they lack the call's other keys, or the YAML's own values.
    declared = sum(schema.declares(repository, files, other.partition(".")[0]) for other, _ in call.keys)
    defaults = {one for one in config.values_of(key) if one.lower() not in NOT_TEXT}
    if 2 * declared <= len(call.keys) or value in defaults or (defaults and not defaults & choices.values):
        return
    may_be_mended = config.quotes(value) or value.lower() in map(str.lower, choices.values)
    message = f"{call.use.name} does not accept {value!r} for {key}"
    yield Fault(at, message, suggest(value, choices.values), choices.is_enforced and not may_be_mended)
