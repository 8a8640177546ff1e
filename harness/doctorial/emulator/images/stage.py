"""One stage of a build: the instructions after a FROM, each of which changes the image."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.images.copying import Destination
from doctorial.emulator.images.dockerfile import HEREDOC, WORD, Instruction, expand, expand_body, words
from doctorial.emulator.images.files import Context, absolute
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.layers import Outcome
from doctorial.emulator.images.mounts import Mounts
from doctorial.emulator.images.registry import Images
from doctorial.emulator.images.running import Run
from doctorial.files import remove_tree
from doctorial.machine.cache import key_of
from doctorial.machine.pythons.indexes import index_variables
from doctorial.machine.system_packages import note_packages
from doctorial.results.ledger import Ledger

COPY_FLAGS = {"--from", "--chown", "--chmod", "--link", "--exclude"}
RUN_FLAGS = {"--mount", "--network"}


@dataclass(frozen=True)
class Request:
    """What `docker build` was given."""

    images: Images
    ledger: Ledger
    context: Context
    show: Callable[[bytes], object]
    pause: Callable[[], object]  # raises once the caller has gone
    arguments: Mapping[str, str]
    secrets: Mapping[str, bytes]
    platform: str
    uses_cache: bool
    ready: Image | None  # the profile's stand-in for the whole image


@dataclass
class Stage:
    request: Request
    image: Image
    outer_arguments: Mapping[str, str]  # those before the first FROM
    context_of: Callable[[str], Context]  # of a stage or image, or the build's own for ""
    arguments: dict[str, str] = field(default_factory=dict)
    has_own_cmd: bool = False

    @property
    def variables(self) -> dict[str, str]:
        """Of an ARG and an ENV with one name, the later counts."""
        return self.image.variables | self.arguments

    def follow(self, instruction: Instruction) -> None:
        image, text = self.image, instruction.text
        match instruction.keyword:
            case "ARG":
                self.arguments |= declare(text, self.variables, self.request.arguments, self.outer_arguments)
            case "ENV":
                image.variables |= (assigned := assignments(text, self.variables))
                self.arguments = {name: value for name, value in self.arguments.items() if name not in assigned}
            case "WORKDIR":
                image.workdir = absolute(expand(text, self.variables), image.workdir)
                Destination.on(self.request.images, image).make_folder(image.workdir)
            case "COPY" | "ADD":
                self.copy(instruction)
            case "RUN" if self.request.ready:
                self.request.ledger.note("not checked", "an image's RUN lines", "the profile's `images` stands in")
            case "RUN":
                self.run(instruction)
            case "SHELL":
                if not instruction.listed:
                    raise Failure("SHELL requires the arguments to be in JSON form")
                image.shell = instruction.listed
            case "CMD":
                image.cmd, self.has_own_cmd = self.command(instruction), True
            case "ENTRYPOINT":
                image.entrypoint, image.cmd = self.command(instruction), image.cmd if self.has_own_cmd else []
            case "USER":
                image.user = expand(text, self.variables)
                self.request.ledger.note("not checked", str(instruction), "everything in an image runs as one user")
            case "ONBUILD":
                raise NotModelled("ONBUILD")

    def command(self, instruction: Instruction) -> list[str]:
        if (listed := instruction.listed) is not None:
            return listed
        if instruction.heredocs and HEREDOC.fullmatch(instruction.text):
            return [*self.image.shell, instruction.heredocs[0].body]
        bodies = [heredoc.body + heredoc.marker for heredoc in instruction.heredocs]
        return [*self.image.shell, "\n".join([instruction.text, *bodies])]

    def run(self, instruction: Instruction) -> None:
        request, image, store = self.request, self.image, self.request.images.store
        if not (command := self.command(instruction)):
            raise Failure("RUN requires at least one argument")
        if other := instruction.options.keys() - RUN_FLAGS:
            raise NotModelled(f"RUN {min(other)}")
        if not image.python:
            raise NotModelled("RUN in an image from scratch")
        script = command[-1] if instruction.heredocs and command[-1].startswith("#!") else ""
        scratch, has_run = store.new_folder("run"), False

        def build(tree: Path) -> Outcome:
            nonlocal has_run
            has_run, variables = True, self.variables | mounts.variables
            if image.saw_secret:  # uv would keep the wheels that it builds
                variables["UV_NO_CACHE"] = "1"
            run = Run(
                request.images, image, command, script, variables, mounts.folders, own, request.show, request.pause
            )
            return run.perform(tree)

        try:
            (own := scratch / "own").mkdir()
            mounts = Mounts(store, scratch, image.workdir, request.secrets, self.context_of)
            for text in instruction.values("--mount"):
                mounts.add(expand(text, self.variables))
            outcome = store.run(image, self.key(command, mounts), build, request.pause)
        finally:
            remove_tree(scratch)
        if not has_run:
            request.show(b"CACHED\n")
        self.record(outcome)

    def key(self, command: list[str], mounts: Mounts) -> str:
        """Of all that a RUN's layer depends on. It is empty if the layer must not be shared. Notes any secret."""
        images, image = self.request.images, self.image
        contents, texts = [*images.store.contents(image), *mounts.contents], [*command]
        texts += [f"{name}={value}" for name, value in sorted(self.variables.items())]
        image.saw_secret |= any(one.has_secret for one in contents) or any(map(images.store.secrets.spans, texts))
        if image.saw_secret or image.missed_network or not self.request.uses_cache:
            return ""
        indexes = {name: value for name, value in index_variables().items() if name != "NETRC"}
        digests = [content.digest for content in contents]
        return key_of(digests, texts, image.workdir, list(mounts.folders), indexes, images.contain)

    def record(self, outcome: Outcome) -> None:
        image, ledger = self.image, self.request.ledger
        image.environments += outcome.environments
        image.left_out = sorted({*image.left_out, *outcome.installs.left_out})
        image.system_packages = sorted({*image.system_packages, *outcome.system_packages})
        ledger.note("real", "an image's RUN lines", "contained" if self.request.images.contain else "in a folder")
        outcome.installs.note(ledger)
        note_packages(ledger, outcome.system_packages)
        if outcome.missed_network:
            image.missed_network = True
            ledger.note("not checked", "a download in a RUN line", "the network was out of reach, and the line passed")

    def copy(self, instruction: Instruction) -> None:
        if other := instruction.options.keys() - COPY_FLAGS:
            raise NotModelled(f"{instruction.keyword} {min(other)}")
        listed = [word for word in instruction.listed or instruction.text.split() if not HEREDOC.fullmatch(word)]
        *patterns, name = [expand(word, self.variables) for word in listed or [""]]
        if not name or not (patterns or instruction.heredocs):
            raise Failure(f"{instruction.keyword} requires at least two arguments")
        origin = expand(instruction.options.get("--from", ""), self.outer_arguments)
        context, chmod = self.context_of(origin), expand(instruction.options.get("--chmod", ""), self.variables)
        mode = int(chmod, 8) if re.fullmatch("[0-7]+", chmod) else 0o755 if chmod else None
        exclude = [expand(pattern, self.variables) for pattern in instruction.values("--exclude")]
        sources = [path for pattern in patterns for path in self.sources(instruction, context, pattern)]
        layer, into = Destination.on(self.request.images, self.image), absolute(name, self.image.workdir)
        is_folder = name.endswith(("/", ".")) or layer.is_folder(into)
        for source in sources:
            takes_name = is_folder and not context.real(source).is_dir()
            layer.copy(
                context, source, absolute(posixpath.basename(source), into) if takes_name else into, exclude, mode
            )
        for heredoc in instruction.heredocs:
            file = layer.place_for(absolute(heredoc.marker, into) if is_folder else into)
            file.write_bytes(os.fsencode(expand_body(heredoc, self.variables)))
            file.chmod(0o644 if mode is None else mode | 0o600)
        if context.image:
            self.inherit(context.image, layer.tree)

    def inherit(self, origin: Image, copied: Path) -> None:
        """What is known of another image's files holds for their copies."""
        image = self.image
        made = (absolute(str(path.parent.relative_to(copied))) for path in copied.rglob("pyvenv.cfg"))
        image.environments += [path for path in made if path not in image.all_environments]
        image.saw_secret |= origin.saw_secret
        image.missed_network |= origin.missed_network
        if any(copied.rglob("*.dist-info")):
            image.left_out = sorted({*image.left_out, *origin.left_out})

    def sources(self, instruction: Instruction, context: Context, pattern: str) -> list[str]:
        if instruction.keyword == "ADD" and re.search(r"://|^git@|\.(tar(\.\w+)?|tgz)$", pattern):
            raise NotModelled("ADD of a URL or an archive")
        if found := context.match(pattern):
            return found
        if re.search(r"[*?[]", pattern) and context.match(re.sub(r"[^/]*[*?[].*", "", pattern)):
            return []  # BuildKit accepts a wildcard that matches nothing
        if origin := context.image:
            if self.request.ready:
                self.request.ledger.note("not checked", str(instruction), "the RUN lines that make it were not run")
                return []
            if re.search(r"/\.local(/|$)", pattern):
                raise Gap(f"{pattern} was not made: here `pip install --user` installs beside the other packages")
            if origin.is_ready_made or origin.system_packages or origin.missed_network:
                raise NotModelled(f"COPY --from of {pattern}, which is no part of the stand-in for that image,")
            raise Failure(f'"{absolute(pattern)}": not found')
        if Context(context.root).match(pattern):
            raise Failure(f'"{absolute(pattern)}": not found', "It exists, but .dockerignore leaves it out.")
        raise Failure(f'"{absolute(pattern)}": not found', "Sources are relative to the build context.")


def declare(
    text: str, variables: Mapping[str, str], given: Mapping[str, str], outer: Mapping[str, str]
) -> dict[str, str]:
    """The values that an ARG gives."""
    found = {}
    for name, has_default, default in (word.partition("=") for word in words(text, variables)):
        if (value := given.get(name, default if has_default else outer.get(name))) is not None:
            found[name] = value
    return found


def assignments(text: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The values that an ENV gives."""
    name, *value = text.split(None, 1)
    if "=" not in name:
        if not value:
            raise Failure("ENV must have two arguments")
        return {name: expand(value[0], variables)}
    if stray := [word for word in WORD.findall(text) if "=" not in word]:
        raise Failure(f"Syntax error - can't find = in {stray[0]!r}. Must be of the form: name=value")
    return dict(word.partition("=")[::2] for word in words(text, variables))
