"""The page's calls to programs of the repository that take `key=value` arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from doctorial.checks.reading.config import YAML, Config
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.program_calls import ProgramCall, program_calls
from doctorial.commands.programs import KEY
from doctorial.commands.words import Word
from doctorial.errors import nearest

if TYPE_CHECKING:
    from doctorial.checks.programs.fields import Record
    from doctorial.checks.programs.hydra import Absent, Composition

STARTS_ANOTHER_COMMAND = re.compile(r"--|python[\d.]*|torchrun|accelerate|bash")


class ConfigCall(NamedTuple):
    """A call to a program whose keys are known: from Hydra's composition, from classes, or else from its YAML."""

    use: ProgramCall
    config: Config
    named: str | None  # the config file on its command line
    arguments: Sequence[Word]
    keys: list[tuple[str, Word]]
    is_sure: bool  # that is plainly where its keys are kept
    composition: Composition | None = None
    classes: Sequence[Record] = ()  # the one that has the most of its keys comes first
    absent: Absent | None = None  # what keeps Hydra from composing its config, so that no key is judged

    @property
    def files(self) -> list[str]:
        """Those that its keys were read from."""
        sources = (one.place.module.path for record in self.classes for one in record.lineage)
        return [
            *self.config.files,
            *self.config.nearby,
            *sources,
            *(self.composition.files if self.composition else ()),
        ]


@lru_cache(maxsize=1)  # several rules ask in turn
def config_calls(context: RuleContext) -> list[ConfigCall]:
    found: list[ConfigCall] = []
    for use in program_calls(context):
        with suppress(RecursionError):  # source that is nested too deeply to follow
            found += filter(None, [_config_call(context, use)])
    return found


def _config_call(context: RuleContext, use: ProgramCall) -> ConfigCall | None:
    repository = context.repository
    arguments = list(takewhile(lambda word: not STARTS_ANOTHER_COMMAND.fullmatch(word.text), use.arguments))
    keys = list(_keys(arguments))
    if not keys and not any(one.text.startswith(("--", "+")) for one in arguments):
        return None
    if _picks_by_hand(repository.text(use.file), keys):
        return None
    paths = (inside(use.folder, one.text) for one in arguments if one.text.endswith(YAML))
    named = next((path for path in paths if path in repository.files), None)
    config = repository.memo.setdefault(("config", use.file), Config(repository, use.file))
    if named and named not in config.files:
        config = repository.memo.setdefault(("config", use.file, named), Config(repository, use.file, named))
    call = ConfigCall(use, config, named, arguments, keys, is_sure=False)
    if "hydra" in repository.text(use.file):
        from doctorial.checks.programs import hydra

        if main := hydra.main_of(use.program):
            # A config that the source registers has keys that no YAML shows.
            is_registered = any(repository.holding("ConfigStore", config.nearby))
            texts = [word.text for word in arguments]
            if not is_registered and (composition := hydra.compose(use.program, main, texts, use.folder)):
                if isinstance(composition, hydra.Absent):
                    return call._replace(absent=composition, keys=[], is_sure=use.is_sure)
                known = sum(composition.has(key) for key, _ in keys)
                return call._replace(composition=composition, is_sure=use.is_sure or 2 * known > len(keys))
            if not is_registered or any(text.startswith(("--config", "-c")) for text in texts):
                return None  # the config may be the reader's own
    known = sum(config.has(key) for key, _ in keys)
    if named or known or (config.keys and (not keys or config.is_read)) or _is_near(keys, config):
        return call._replace(is_sure=bool(named) or 2 * known >= len(keys))
    return _by_classes(call)


def _keys(arguments: Sequence[Word]) -> Iterator[tuple[str, Word]]:
    for before, argument in zip(["", *(one.text for one in arguments)], arguments, strict=False):
        # After a flag, `key=value` is that flag's value.
        if (key := KEY.match(argument.text)) and not key[1].isupper() and not re.fullmatch(r"-[\w-]+", before):
            yield key[1], argument


def _picks_by_hand(source: str, keys: Sequence[tuple[str, Word]]) -> bool:
    """Whether a program looks for one of these arguments in `sys.argv`. That one may decide who parses the rest."""
    return "sys.argv" in source and any(f"startswith({quote}{key}=" in source for key, _ in keys for quote in "\"'")


def _is_near(keys: Sequence[tuple[str, Word]], config: Config) -> bool:
    return any(nearest(key, config.keys, 0.8) for key, _ in keys)


def _by_classes(call: ConfigCall) -> ConfigCall | None:
    """For a program with no YAML: the classes that it names, if one of them has most of the keys."""
    if not call.keys:
        return None
    from doctorial.checks.programs import schema

    repository, keys = call.config.repository, [key for key, _ in call.keys]
    firsts = [key.partition(".")[0] for key in keys]
    if not any(schema.declares(repository, call.config.nearby, first) for first in firsts):
        return None
    classes = schema.classes_named_in(repository, call.use.file)
    counts = {record: sum(first in record.fields for first in firsts) for record in classes}
    classes = sorted((record for record in classes if counts[record]), key=lambda record: -counts[record])
    if not classes:
        return None
    known = counts[classes[0]]
    has_one_slip = len(keys) == 2 and all(nearest(first, classes[0].fields, 0.8) for first in firsts)
    if known >= max(2, len(keys) / 2) or has_one_slip or known == len(keys):
        return call._replace(classes=classes, is_sure=2 * known > len(keys))
    return None
