"""Pathways' server images are not those for the workload's JAX."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.image_jax import jax_of
from doctorial.checks.reading.tools import ToolCall, tool_calls
from doctorial.commands.words import flag_values
from doctorial.tools.pathways import EITHER_REPOSITORY, served_jax
from doctorial.tools.tool import Launcher

HELD_BACK = re.compile(r"(?<![\w-])jax(?:\[[\w, -]*\])? *(?:>=? *[\d.]+, *)?(?:==|<|~=)")
NEWEST = re.compile(rf"{EITHER_REPOSITORY}/\w+(?::latest)?")


def check(context: RuleContext) -> Iterator[Fault]:
    for use in tool_calls(context):
        if (launcher := use.tool.launcher) and launcher.is_pathways(use.parsed):
            yield from _judge(context, use, launcher)


def _judge(context: RuleContext, use: ToolCall, launcher: Launcher) -> Iterator[Fault]:
    call, flags = use.call, launcher.pathways_images
    given = {flag: word for flag in flags for word in flag_values(call.words, flag)}
    served = {flag: version for flag, word in given.items() if (version := served_jax(word.text))}
    images = [word.text for word in flag_values(call.words, *launcher.image.split())]
    jax = jax_of(context, call, images[-1] if images else "")
    fix = f"Give {flags[0]} and {flags[1]} the tag jax-{jax or 'VERSION, for the JAX in the image'}."
    for flag, version in served.items():
        first, wanted = next(iter(served.items()))
        if version != (jax or wanted):
            other = f"the workload has JAX {jax}" if jax else f"{first} is for {wanted}"
            at = context.blame(given[flag].origin(len(given[flag].text) - 1), given[flag].at)
            yield Fault(at, f"{flag} is for JAX {version}, and {other}", fix)
            return
    # The workers' image, which only gcluster names apart, is the server's by default.
    newest = [flag for flag in flags[:2] if flag not in given or NEWEST.fullmatch(given[flag].text)]
    # An image that takes the newest JAX may well match the newest servers.
    is_fixed = jax or served or any(map(HELD_BACK.search, (context.source.text, context.repository.requirements)))
    if newest and use.is_whole and (is_fixed or context.is_tagged(call.at)):
        message = (
            f"without a JAX version in {' and '.join(newest)}, Pathways is its latest, which may not match the image"
        )
        yield Fault(call.at, message, fix, certain=False)
