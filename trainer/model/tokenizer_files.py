"""Gather a tokenizer's files into one set of settings, with the precedence that transformers gives them."""

from __future__ import annotations

import json
from typing import Any

from etils import epath

from trainer import files
from trainer.errors import InputError
from trainer.model import tokenizer_classes

_NAMED_TEMPLATES = "additional_chat_templates"
OVERRIDING = ["special_tokens_map.json", "added_tokens.json", "chat_template.jinja", f"{_NAMED_TEMPLATES}/*.jinja"]
"""The files that transformers prefers to what tokenizer_config.json says."""
NAMES = ["tokenizer.json", "tokenizer_config.json", "chat_template.json", "config.json", *OVERRIDING]


def read(folder: epath.Path) -> tuple[str, dict[str, Any]]:
    """The text of tokenizer.json, and a tokenizer_config.json that says all that the folder's other files do."""
    present = files.children(folder)
    if "tokenizer.json" not in present:
        raise InputError(f"{folder} has no tokenizer.json. Set tokenizer_path to a folder or Hub name with one.")

    def optional(name: str) -> dict[str, Any]:
        return files.read_json(folder / name) if name in present else {}

    definition, settings = files.read_text(folder / "tokenizer.json"), optional("tokenizer_config.json")
    if "doctorial.json" in present:  # a checkpoint's were gathered when it was made
        is_json_only = settings.get(tokenizer_classes.JSON_ONLY, True)  # release 0.1.0 read no other file's tokens
        return definition, tokenizer_classes.json_only(settings) if is_json_only else settings
    if "added_tokens_decoder" not in settings:
        # In added_tokens.json, transformers does not count the map's additional tokens as special.
        own_list = {"additional_special_tokens": settings.get("additional_special_tokens")}
        settings = _with_special_tokens(settings, optional("special_tokens_map.json"))
        if added := optional("added_tokens.json"):
            settings["added_tokens_decoder"] = _added_tokens(folder, added, settings | own_list)
    if template := _templates(folder, present) or settings.get("chat_template"):
        settings["chat_template"] = template
    elif "chat_template.json" in present:
        settings["chat_template"] = optional("chat_template.json").get("chat_template")
    if name := tokenizer_classes.choose(settings, optional("config.json")):
        settings["tokenizer_class"] = name
    _require_known(folder / "tokenizer_config.json", settings)
    return definition, settings


def _with_special_tokens(settings: dict[str, Any], special: dict[str, Any]) -> dict[str, Any]:
    def token(value: Any) -> Any:
        return value | {"__type": "AddedToken", "special": True} if isinstance(value, dict) else value

    merged = settings | {key: token(value) for key, value in special.items() if key.endswith("_token")}
    extra, listed = special.get("extra_special_tokens"), tokenizer_classes.listed_tokens(settings)
    if isinstance(extra, dict):
        merged |= extra
    elif extra:
        merged["extra_special_tokens"] = [*listed, *map(token, extra)]
    elif not listed and (additional := special.get("additional_special_tokens")):
        merged["additional_special_tokens"] = list(map(token, additional))
    return merged


def _added_tokens(folder: epath.Path, numbers: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(number, int) for number in numbers.values()):
        raise InputError(f"{folder / 'added_tokens.json'} should give each token a number. Restore the file.")
    named = [*map(settings.get, tokenizer_classes.STANDARD_TOKENS), *tokenizer_classes.listed_tokens(settings)]
    special = {tokenizer_classes.content(token) for token in named if token}
    added = {number: tokenizer_classes.added_token(text, text in special) for text, number in numbers.items()}
    for token in files.read_json(folder / "tokenizer.json").get("added_tokens", ()):
        added[token.pop("id")] = token
    return {str(number): added[number] for number in sorted(added)}


def _templates(folder: epath.Path, present: list[str]) -> str | list[dict[str, str]]:
    paths = {"default": folder / "chat_template.jinja"} if "chat_template.jinja" in present else {}
    if _NAMED_TEMPLATES in present:
        names = (name for name in files.children(folder / _NAMED_TEMPLATES) if name.endswith(".jinja"))
        paths |= {name.removesuffix(".jinja"): folder / _NAMED_TEMPLATES / name for name in names if name[0] != "."}
    texts = {name: files.read_text(path) for name, path in paths.items()}
    for name, text in texts.items():
        if not text.strip():
            raise InputError(f"{paths[name]} is empty. Restore the file, or remove it.")
    if list(texts) == ["default"]:
        return texts["default"]
    return [{"name": name, "template": text} for name, text in texts.items()]


def _require_known(path: epath.Path, settings: dict[str, Any]) -> None:
    if not tokenizer_classes.is_known(name := settings.get("tokenizer_class")):
        raise InputError(
            f"{path}: tokenizer_class={name} is not supported, and may split text differently from tokenizer.json. "
            'To use that file as it stands, set "tokenizer_class" to "PreTrainedTokenizerFast" in a copy.'
        )
    for key in ("split_special_tokens", "sanitize_control_tokens", "fast_tokenizer_files"):
        if settings.get(key):
            raise InputError(f"{path}: {key}={json.dumps(settings[key])} is not supported. Remove it in a copy.")
