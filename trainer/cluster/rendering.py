"""`update-configs`: the template and clusters.yaml make a config for each region."""

from __future__ import annotations

import json
import shlex
import traceback
from pathlib import Path

import jinja2

from trainer import files
from trainer.cluster import configs, settings, terminal
from trainer.cluster.shapes import shape
from trainer.errors import Failure, InputError
from trainer.files import read_text

TEMPLATE = Path(__file__).with_name("template.yaml")
_MARK = "# Made by `python3 -m trainer.cluster update-configs`"


def render(template: Path, region: str, values: settings.Region) -> str:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"text": lambda value: json.dumps(value, ensure_ascii=False), "shell": shlex.quote}
    source = read_text(template)
    try:
        body = environment.from_string(source).render(values.model_dump(), region=region, shape=shape)
    except (jinja2.TemplateError, TypeError, ValueError) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        line = getattr(error, "lineno", None) or (frames[-1].lineno if frames else 1)
        raise InputError(f"{template}:{line}: {str(error).rstrip('.')}.") from None
    return f"{_MARK}. Edit {settings.FILE}, not this file.\n{body}"


def update(folder: Path, *, check: bool) -> None:
    """Nothing is written unless every region's config is valid."""
    template = own if (own := folder / TEMPLATE.name).exists() else TEMPLATE
    texts = {
        folder / f"{values.name}-{region}.yaml": render(template, region, values)
        for region, values in settings.load(folder).items()
    }
    for path, text in texts.items():
        try:
            configs.parse(path, text)
        except InputError as error:
            raise InputError(f"{template} makes a bad config, so nothing was written: {error}") from None
        if path.exists() and not _is_generated(path):
            raise InputError(f"{path} was not made by this command. Move it away first.")
    changed = [path for path, text in texts.items() if not path.exists() or read_text(path) != text]
    if check and changed:
        raise Failure(f"out of date: {', '.join(map(str, changed))}. Run update-configs without --check.")
    for path, text in texts.items():
        if path in changed:
            files.write_text(files.locate(str(path)), text)
        print(f"{'wrote' if path in changed else 'unchanged:'} {path}")
    for path in sorted(folder.glob("*.yaml")):
        if path not in texts and _is_generated(path):
            terminal.warn(f"{path} is no longer in {settings.FILE}. Stop its cluster, then delete the file.")


def _is_generated(path: Path) -> bool:
    return path.is_file() and _MARK.encode() in path.read_bytes()[:100]
