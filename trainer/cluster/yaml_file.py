"""YAML files whose faults are reported with their lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml

from trainer.errors import InputError

_MOST_VALUES = 100_000  # with aliases expanded


class YamlFile:
    def __init__(self, name: object, text: str) -> None:
        self.name = name
        try:
            self._root = yaml.compose(text, yaml.SafeLoader)
            if not isinstance(self._root, yaml.MappingNode):
                raise InputError(f"{name}:1: expected `key: value` lines.")
            self._check_nodes()
            self.value: dict[str, Any] = yaml.safe_load(text)
        except (yaml.YAMLError, ValueError) as error:  # an impossible date is a ValueError
            mark = getattr(error, "problem_mark", None)
            line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
            problem = getattr(error, "problem", None) or getattr(error, "reason", error)
            raise InputError(f"{name}:{line + 1}: not valid YAML ({problem}).") from None
        except RecursionError:
            raise InputError(f"{name}:1: the values are nested too deeply.") from None

    def _check_nodes(self) -> None:
        pending, seen = [self._root], 0
        while pending:
            node = pending.pop()
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                names = set()
                for key, value in node.value:
                    place = f"{self.name}:{key.start_mark.line + 1}"
                    if not isinstance(key, yaml.ScalarNode):
                        raise InputError(f"{place}: a key must be a plain name.")
                    if key.value in names:
                        raise InputError(f"{place}: {key.value} is set twice. Keep one.")
                    names.add(key.value)
                    pending.append(value)
            if (seen := seen + 1) + len(pending) > _MOST_VALUES:
                raise InputError(f"{self.name}:1: there are over {_MOST_VALUES:,} values. Does an alias hold itself?")

    def find(self, path: Sequence[object]) -> tuple[int, int]:
        """How many of the keys in `path` the file has, and the line of the last of those."""
        node, line = self._root, 0
        for depth, part in enumerate(path):
            entries = []
            if isinstance(node, yaml.MappingNode):
                entries = [(key, value) for key, value in node.value if key.value == str(part)]
            elif isinstance(node, yaml.SequenceNode):
                entries = [(item, item) for index, item in enumerate(node.value) if index == part]
            if not entries:
                return depth, line + 1
            line, node = entries[0][0].start_mark.line, entries[0][1]
        return len(path), line + 1

    def fault(self, path: Sequence[object], message: str) -> InputError:
        return InputError(f"{self.name}:{self.find(path)[1]}: {message}")
