"""The release of JAX that a workload runs, where its page fixes one."""

import posixpath
import re

from doctorial.checks.reading.context import RuleContext
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import flag_values
from doctorial.tools.pathways import JAX_RELEASE

PIN = re.compile(rf"(?<![\w-])jax(?:\[[\w, -]*\])? *== *({JAX_RELEASE})(?![\w.*+])")
GOOGLES_IMAGE = re.compile(r"/cloud-tpu-images/jax-[\w-]+/\w+:jax(\d+\.\d+\.\d+)-rev\d+$")
INSTALL = re.compile(r"\b(?:pip3? install|uv (?:sync|add)|poetry|conda install)\b.*")
ARGUMENT = re.compile(r"(?mi)^ARG +(\w+)=[\"']?([^\s\"']*)")


def jax_of(context: RuleContext, submit: Call, image: str) -> str | None:
    """`submit` runs `image`. None unless the last word on JAX is an exact pin."""
    inner = (" ".join(call.texts) for call in context.calls if call.scope.launcher is submit)
    if installs := INSTALL.findall("\n".join(inner)):
        return _last_pin(installs)
    if found := GOOGLES_IMAGE.search(image):
        return found[1]
    for call in reversed([call for call in context.calls if call.program == "docker" and call.at < submit.at]):
        if not image.strip(HOLE):
            break
        if call.texts[1:2] == ["tag"] and call.texts[3:] == [image]:
            image = call.texts[2]
        elif "build" in call.texts[1:3] and image in _values(call, "--tag", "-t"):
            return _last_pin(INSTALL.findall(_dockerfile(context, call)))
    return None


def _last_pin(installs: list[str]) -> str | None:
    """Any later install may move JAX, through its own requirements."""
    pins = PIN.findall(installs[-1]) if installs else []
    return pins[0] if len(set(pins)) == 1 and len(INSTALL.findall(re.sub(r"&&|;", "\n", installs[-1]))) == 1 else None


def _dockerfile(context: RuleContext, build: Call) -> str:
    """With its arguments filled in, and each instruction on one line. Empty if it has stages, or is not to be had."""
    name = posixpath.normpath([f"{build.texts[-1]}/Dockerfile", *_values(build, "--file", "-f")][-1])
    blocks = (block for page in (*context.required, context.page) for block in page.blocks)
    saved = [block.text for block in blocks if block.tags and block.tags.file == name]
    folder = context.folder_of(build).path
    text = saved[-1] if saved else "" if folder is None else context.repository.text(posixpath.join(folder, name))
    text = re.sub(r"(?m)^\s*#.*\n|\\\n", "", text)
    values = dict(ARGUMENT.findall(text)) | dict(one.partition("=")[::2] for one in _values(build, "--build-arg"))
    text = re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda found: values.get(found[1] or found[2], HOLE), text)
    return text if len(re.findall(r"(?mi)^FROM ", text)) == 1 else ""


def _values(call: Call, *flags: str) -> list[str]:
    return [word.text for word in flag_values(call.words, *flags)]
