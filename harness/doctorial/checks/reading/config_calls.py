"""The page's calls to programs of the repository that take `key=value` arguments."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from doctorial.checks.reading.config import YAML, Config, SchemaConfig
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import inside, python_target
from doctorial.commands.programs import KEY
from doctorial.commands.words import Word
from doctorial.errors import nearest


class ConfigCall(NamedTuple):
    """A call to a program whose keys are known."""

    name: str
    file: str
    config: Config
    named: str | None  # the config file on its command line
    arguments: Sequence[Word]
    keys: list[tuple[str, Word]]
    is_sure: bool  # the YAML is plainly where its keys are kept


@lru_cache(maxsize=1)  # several rules ask in turn
def config_calls(context: RuleContext) -> list[ConfigCall]:
    repository, found = context.repository, []
    folders = {id(mention.call): mention.folder.path or "" for mention in context.mentions}
    for call in context.calls:
        folder = folders.get(id(call), "")
        if target := python_target(call.words):
            word, role, arguments = target
            file = repository.module_file(word.text, (folder,)) if role == "module" else inside(folder, word.text)
        elif (
            call.words
            and any(KEY.match(text) for text in call.texts[1:])
            and (module := repository.console_scripts.get(call.program))
        ):
            word, arguments, file = call.words[0], call.words[1:], repository.module_file(module)
        else:
            continue
        if not file or file not in repository.files:
            continue
        # After a flag, `key=value` is that flag's value.
        keys = [
            (key[1], argument)
            for before, argument in zip(["", *(one.text for one in arguments)], arguments, strict=False)
            if (key := KEY.match(argument.text)) and not key[1].isupper() and not re.fullmatch(r"-[\w-]+", before)
        ]
        paths = (inside(folder, one.text) for one in arguments if one.text.endswith(YAML))
        named = next((path for path in paths if path in repository.files), None)
        if not keys and not any(one.text.startswith("--") for one in arguments):
            continue
        config = repository.memo.setdefault(("config", file), Config(repository, file))
        if named and named not in config.files:
            config = repository.memo.setdefault(("config", file, named), Config(repository, file, named))
        known = sum(config.has(key) for key, _ in keys)
        is_near = not known and any(nearest(key, config.keys, 0.8) for key, _ in keys)
        is_sure = bool(named) or 2 * known >= len(keys)
        if named or known or is_near or (config.keys and (not keys or config.is_read)):
            found.append(ConfigCall(word.text, file, config, named, arguments, keys, is_sure))
        elif keys:
            schema = repository.memo.setdefault(("schema", file), SchemaConfig(repository, file))
            known = sum(schema.has(key) for key, _ in keys)
            has_one_slip = known == 1 and len(keys) == 2 and all(nearest(key, schema.keys, 0.8) for key, _ in keys)
            if known >= max(2, len(keys) / 2) or has_one_slip:
                found.append(ConfigCall(word.text, file, schema, None, arguments, keys, is_sure=False))
    return found
