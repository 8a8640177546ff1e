"""`docker build`: follows a Dockerfile's instructions, with a folder for the image."""

import json
import posixpath
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.emulator import venvs
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.dockerfile import WORD, Instruction, expand, read_instructions, words
from doctorial.emulator.images.files import Context, absolute, inside
from doctorial.emulator.images.registry import PYTHON_IMAGE, Image, Images, full_name
from doctorial.emulator.images.runs import INERT, Run
from doctorial.errors import suggest
from doctorial.results.ledger import Ledger

# These exist in every base image, so COPY into one needs no slash at the end.
SYSTEM_FOLDERS = frozenset(
    """/ /bin /etc /home /lib /media /mnt /opt /root /run /sbin /srv /tmp /usr /usr/bin /usr/lib /usr/local
    /usr/local/bin /usr/local/lib /usr/local/share /usr/share /usr/src /var /var/lib /var/log /var/tmp""".split()  # noqa: SIM905
)
PLATFORM_ARGUMENTS = {"TARGETPLATFORM": "linux/amd64", "BUILDPLATFORM": "linux/amd64", "TARGETARCH": "amd64"}


def derive(images: Images, ledger: Ledger, base: Image, name: str) -> Image:
    """A new image that starts as a copy of `base`, which the page calls `name`."""
    if PYTHON_IMAGE.fullmatch(name := full_name(name).partition("@")[0]):
        ledger.note("replaced", f"the image {name}", f"this machine's shell tools and Python {venvs.VERSION} stand in")
    image = images.add(Image(base.packages, workdir=base.workdir, platform=base.platform))
    image.variables, image.skipped = dict(base.variables), list(base.skipped)
    image.has_entrypoint = base.has_entrypoint
    shutil.copytree(images.files(base), images.files(image), symlinks=True, dirs_exist_ok=True)
    return image


def string_list(text: str) -> list[str] | None:
    """The JSON form of an instruction's arguments, if it has it."""
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else None


@dataclass
class Build:
    images: Images
    ledger: Ledger
    context: Context
    given: Mapping[str, str]  # --build-arg
    platform: str
    report: Callable[[str], object]
    stages: dict[str, Image] = field(default_factory=dict)  # by number and by name
    outer_arguments: dict[str, str] = field(default_factory=lambda: dict(PLATFORM_ARGUMENTS))

    def run(self, source: str, path: Path, target: str) -> Image:
        self.arguments = self.outer_arguments
        for number, instruction in enumerate(read_instructions(source, path), 1):
            if instruction.keyword == "FROM" and target.lower() in self.stages:
                break
            self.report(f"#{number} {instruction}")
            try:
                self.follow(instruction)
            except Failure as failure:
                raise Failure(f"{path}:{instruction.line}: {failure.message}", failure.fix) from None
            except OSError as error:
                raise Failure(f"{path}:{instruction.line}: {instruction}: {error.strerror}") from None
        if not self.stages:
            raise Failure(f"{path}: the Dockerfile has no FROM instruction")
        if target and target.lower() not in self.stages:
            raise Failure(f'target stage "{target}" could not be found', suggest(target, self.stages))
        return self.image

    @property
    def variables(self) -> dict[str, str]:
        return self.arguments | (self.image.variables if self.stages else {})

    @property
    def root(self) -> Path:
        return self.images.files(self.image)

    def follow(self, instruction: Instruction) -> None:
        text = instruction.text
        match instruction.keyword:
            case "FROM":
                self.begin_stage(instruction)
            case "ARG":
                for word in words(text, self.variables):
                    name, has_default, default = word.partition("=")
                    value = self.given.get(name, default if has_default else self.outer_arguments.get(name))
                    if value is not None:
                        self.arguments[name] = value
            case _ if not self.stages:
                raise Failure(f"no build stage in current context: {instruction.keyword} comes before FROM")
            case "ENV":
                self.image.variables |= self.assignments(text)
            case "WORKDIR":
                self.image.workdir = absolute(expand(text, self.variables), self.image.workdir)
                inside(self.root, self.image.workdir).mkdir(parents=True, exist_ok=True)
            case "COPY" | "ADD":
                self.copy(instruction)
            case "RUN":
                if "type=bind" in instruction.options.get("--mount", ""):
                    raise NotModelled("RUN --mount=type=bind")
                script = instruction.heredoc if text.startswith("<<") else " ".join(string_list(text) or [text])
                Run(self.image, self.root, self.variables, self.ledger).perform(script.replace("\\\n", ""))
            case "ONBUILD":
                raise NotModelled("ONBUILD")
            case "USER" | "SHELL":
                self.ledger.note("not checked", str(instruction), "hosts run as the harness's user, in bash")
            case "ENTRYPOINT":
                self.image.has_entrypoint = string_list(text) != []
            # The rest have no effect on a workload, whose command replaces CMD and ENTRYPOINT.

    def begin_stage(self, instruction: Instruction) -> None:
        name, *rest = words(instruction.text, self.outer_arguments)
        if rest and (len(rest) != 2 or rest[0].upper() != "AS"):
            raise Failure("FROM requires either one or three arguments")
        if not name:
            raise Failure(f"base name ({instruction.text}) should not be blank", "Pass it with --build-arg.")
        if name == "scratch":
            self.image = self.images.add(Image("scratch"))
        else:
            self.image = derive(self.images, self.ledger, self.find(name), name)
        platform = expand(instruction.options.get("--platform", ""), self.outer_arguments)
        self.image.platform = platform or self.platform or self.image.platform
        self.stages[str(sum(map(str.isdigit, self.stages)))] = self.image
        self.stages |= {alias.lower(): self.image for alias in rest[1:]}
        self.arguments = {}

    def find(self, name: str) -> Image:
        return self.stages.get(name.lower()) or self.images.find_local(name) or self.images.pull(name)

    def assignments(self, text: str) -> dict[str, str]:
        name, *value = text.split(None, 1)
        if "=" not in name:
            if not value:
                raise Failure("ENV must have two arguments")
            return {name: expand(value[0], self.variables)}
        if stray := [word for word in WORD.findall(text) if "=" not in word]:
            raise Failure(f"Syntax error - can't find = in {stray[0]!r}. Must be of the form: name=value")
        return dict(word.partition("=")[::2] for word in words(text, self.variables))

    def copy(self, instruction: Instruction) -> None:
        if other := instruction.options.keys() - {"--from", "--chown", "--chmod", "--link"}:
            raise NotModelled(f"{instruction.keyword} {min(other)}")
        if instruction.text.startswith("<<"):
            raise NotModelled(f"{instruction.keyword} from a here-document")
        listed = string_list(instruction.text) or instruction.text.split()
        *patterns, destination = [expand(word, self.variables) for word in listed]
        if not patterns:
            raise Failure(f"{instruction.keyword} requires at least two arguments")
        context, origin = self.context, None
        if "--from" in instruction.options:
            origin = self.find(expand(instruction.options["--from"], self.outer_arguments))
            context = Context(self.images.files(origin))
        sources = [path for pattern in patterns for path in self.sources(instruction, context, origin, pattern)]
        into = absolute(destination, self.image.workdir)
        is_folder = destination.endswith(("/", ".")) or into in SYSTEM_FOLDERS or inside(self.root, into).is_dir()
        for source in sources:
            is_file = not inside(context.root, source).is_dir()
            target = absolute(posixpath.basename(source), into) if is_file and is_folder else into
            context.copy(source, self.root, target)
            if mode := instruction.options.get("--chmod"):
                bits = int(mode, 8) | 0o600 if re.fullmatch("[0-7]+", mode) else 0o755
                for path in filter(Path.is_file, [inside(self.root, target), *inside(self.root, target).rglob("*")]):
                    path.chmod(bits)

    def sources(self, instruction: Instruction, context: Context, origin: Image | None, pattern: str) -> list[str]:
        if instruction.keyword == "ADD" and re.search(r"://|^git@|\.(tar(\.\w+)?|tgz)$", pattern):
            raise NotModelled("ADD of a URL or an archive")
        if found := context.match(pattern):
            return found
        if origin and any(text.split()[0] not in INERT for text in origin.skipped):
            raise NotModelled(f"COPY --from of {pattern}, which only a RUN line could have made,")
        if re.search(r"[*?[]", pattern) and context.match(re.sub(r"[^/]*[*?[].*", "", pattern)):
            return []  # BuildKit accepts a wildcard that matches nothing
        if Context(context.root).match(pattern):
            raise Failure(f'"{absolute(pattern)}": not found', "It exists, but .dockerignore leaves it out.")
        raise Failure(
            f'"{absolute(pattern)}": not found', f"Sources are relative to the build context, {context.root}."
        )
