"""`docker build`: builds the stages of a Dockerfile that its target needs."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.images.dockerfile import Instruction, expand, read_instructions, words
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.stage import Request, Stage, declare
from doctorial.errors import suggest
from doctorial.files import remove_tree
from doctorial.machine import MachineError, flatten
from doctorial.machine.cache import NO_ROOM, CacheError

PLATFORM_ARGUMENTS = {
    f"{side}{name}": value
    for side in ("TARGET", "BUILD")
    for name, value in (("PLATFORM", "linux/amd64"), ("ARCH", "amd64"), ("OS", "linux"))
}


class Build:
    def __init__(self, request: Request, source: str, path: Path) -> None:
        self._request, self._path = request, path
        self._arguments = dict(PLATFORM_ARGUMENTS)
        self._stages: list[list[Instruction]] = []  # each starts with its FROM
        self._numbers: dict[str, int] = {}  # of the stages, by name
        self._built: dict[int, Stage] = {}
        self._contexts: dict[str, Context] = {}
        self._steps = 0
        for instruction in read_instructions(source, path):
            with self._blaming(instruction):
                self._sort(instruction)
        if not self._stages:
            raise Failure(f"{path}: the Dockerfile has no FROM instruction")

    def run(self, target: str) -> Image:
        if target and target.lower() not in self._numbers:
            raise Failure(f'target stage "{target}" could not be found', suggest(target, self._numbers))
        try:
            stage = self._stage(self._numbers.get(target.lower(), len(self._stages) - 1))
            return self._request.images.add(stage.image)
        finally:
            for context in self._contexts.values():
                remove_tree(context.root)

    def _sort(self, instruction: Instruction) -> None:
        if instruction.keyword == "FROM":
            _, *rest = words(instruction.text, self._arguments)
            if rest and (len(rest) != 2 or rest[0].upper() != "AS"):
                raise Failure("FROM requires either one or three arguments")
            self._numbers |= {name.lower(): len(self._stages) for name in rest[1:]}
            self._stages.append([instruction])
        elif self._stages:
            self._stages[-1].append(instruction)
        elif instruction.keyword == "ARG":
            self._arguments |= declare(instruction.text, self._arguments, self._request.arguments, self._arguments)
        else:
            raise Failure(f"no build stage in current context: {instruction.keyword} comes before FROM")

    def _stage(self, number: int) -> Stage:
        if number not in self._built:
            first, *rest = self._stages[number]
            with self._blaming(first):
                stage = self._start(first, number)
            self._announce(first)
            for instruction in rest:
                self._announce(instruction)
                with self._blaming(instruction):
                    stage.follow(instruction)
            self._built[number] = stage
        return self._built[number]

    def _start(self, instruction: Instruction, number: int) -> Stage:
        if not (name := words(instruction.text, self._arguments)[0]):
            raise Failure(f"base name ({instruction.text}) should not be blank", "Pass it with --build-arg.")
        image = Image() if name == "scratch" else self._find(name, number).copy()
        platform = expand(instruction.options.get("--platform", ""), self._arguments)
        image.platform = platform or self._request.platform or image.platform
        inherited = dict(earlier.arguments) if (earlier := self._earlier(name, number)) else {}
        return Stage(self._request, image, self._arguments, functools.partial(self._context_of, number), inherited)

    def _earlier(self, name: str, before: int) -> Stage | None:
        number = int(name) if name.isdecimal() else self._numbers.get(name.lower(), before)
        return self._stage(number) if number < before else None

    def _find(self, name: str, before: int) -> Image:
        """An earlier stage, or else an image."""
        images, ready = self._request.images, self._request.ready
        if earlier := self._earlier(name, before):
            return earlier.image
        try:
            image = images.find_local(name) or images.pull(name)
        except NotModelled:
            if not ready:
                raise
            return ready
        # The files of its earlier builds stay, and their packages go.
        if ready and image.python and image.python != ready.python:
            image = image.copy()
            image.python, image.environments = ready.python, []
            image.system_packages += ready.system_packages
            image.layers = [layer for layer in image.layers if not images.store.is_from_run(layer)]
            image.variables["PATH"] = ready.variables["PATH"]
        return image

    def _context_of(self, number: int, name: str) -> Context:
        if not name:
            return self._request.context
        if name not in self._contexts:
            image, images = self._find(name, number), self._request.images
            self._contexts[name] = context = Context(images.store.new_folder("stage"))
            context.image = image
            flatten(images.layers(image), context.root)
        return self._contexts[name]

    def _announce(self, instruction: Instruction) -> None:
        self._steps += 1
        self._request.show(os.fsencode(f"#{self._steps} {instruction}\n"))

    @contextlib.contextmanager
    def _blaming(self, instruction: Instruction) -> Iterator[None]:
        """Puts the instruction's line before an error, unless that of an earlier stage is there already."""
        place = f"{self._path}:{instruction.line}"
        try:
            yield
        except (Failure, NotModelled) as error:
            if str(error).startswith(f"{self._path}:"):
                raise
            raise (Failure if isinstance(error, Failure) else Gap)(f"{place}: {error}", error.fix) from None
        except CacheError as error:
            raise Gap(f"{place}: {error.message}", error.fix) from None
        except ConnectionError:
            raise
        except OSError as error:
            is_ours = isinstance(error, MachineError) or error.errno in NO_ROOM
            raise (Gap if is_ours else Failure)(f"{place}: {instruction}: {error.strerror or error}") from None
