"""A Hugging Face tokenizer with its chat template."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

import jinja2
import tokenizers
from etils import epath
from jinja2.sandbox import ImmutableSandboxedEnvironment

from trainer import files
from trainer.errors import InputError

Messages = Sequence[Mapping[str, str]]


class Tokenizer:
    def __init__(self, definition: str, settings: dict[str, Any]) -> None:
        """Takes the text of tokenizer.json and the contents of tokenizer_config.json."""
        self.definition, self.settings = definition, settings
        loaded: Any = tokenizers.Tokenizer.from_str(definition)
        # A file may carry the padding and truncation of its last use, which would change prompts unseen.
        if hasattr(loaded, "compile"):  # tokenizers 1.0 and later
            loaded.padding = loaded.truncation = None
            loaded = loaded.compile()
        else:
            loaded.no_padding()
            loaded.no_truncation()
        self._codec = loaded
        self.size: int = loaded.get_vocab_size()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and (self.definition, self.settings) == (other.definition, other.settings)

    @classmethod
    def read(cls, folder: epath.Path) -> Tokenizer:
        present = files.children(folder)
        if "tokenizer.json" not in present:
            raise InputError(f"{folder} has no tokenizer.json. Set tokenizer_path to a folder or Hub name with one.")
        settings = files.read_json(folder / "tokenizer_config.json") if "tokenizer_config.json" in present else {}
        if "chat_template.jinja" in present:
            settings["chat_template"] = files.read_text(folder / "chat_template.jinja")
        definition = files.read_text(folder / "tokenizer.json")
        try:
            return cls(definition, settings)
        except Exception as error:  # the library raises plain Exception
            raise InputError(f"{folder / 'tokenizer.json'} is not a tokenizer ({error}). Restore the file.") from None

    def write(self, folder: epath.Path) -> None:
        files.write_text(folder / "tokenizer.json", self.definition)
        files.write_json(folder / "tokenizer_config.json", self.settings)

    @property
    def has_template(self) -> bool:
        return bool(self.settings.get("chat_template"))

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        token = self._codec.token_to_id(self._special_tokens.get("eos_token", ""))
        return () if token is None else (token,)

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        return list(self._codec.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        # A model's vocabulary may be padded beyond its tokenizer's.
        return str(self._codec.decode([token for token in tokens if 0 <= token < self.size], skip_special_tokens=True))

    def encode_chat(self, messages: Messages, *, add_generation_prompt: bool = True) -> list[int]:
        """A conversation in the chat template; without a template, its contents one a line."""
        if not self.has_template:
            return self.encode("\n".join(message["content"] for message in messages))
        return self.encode(self.render(messages, add_generation_prompt=add_generation_prompt), add_special_tokens=False)

    def render(self, messages: Messages, *, add_generation_prompt: bool) -> str:
        try:
            return self._template.render(
                messages=messages, add_generation_prompt=add_generation_prompt, **self._special_tokens
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise InputError(f"the chat template failed ({error}). Change the messages or tokenizer_path.") from None

    def difference(self, other: Tokenizer) -> str | None:
        """Why the two do not give each number the same token, if they do not."""
        if self.definition == other.definition:
            return None
        if self.size != other.size:
            return f"{self.size} tokens against {other.size}"
        for number in range(self.size):
            ours, theirs = self._codec.id_to_token(number), other._codec.id_to_token(number)
            if ours != theirs:
                return f"token {number} is {ours!r} against {theirs!r}"
        return None

    @cached_property
    def _special_tokens(self) -> dict[str, str]:
        named = {key: value for key, value in self.settings.items() if key.endswith("_token")}
        texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in named.items()}
        return {key: text for key, text in texts.items() if isinstance(text, str)}

    @cached_property
    def _template(self) -> jinja2.Template:
        source = self.settings["chat_template"]
        if isinstance(source, list):
            source = next((entry for entry in source if entry["name"] == "default"), source[0])["template"]
        # Templates come with downloaded models, so they run sandboxed, with the names that transformers gives them.
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
        environment.globals.update(raise_exception=_refuse, strftime_now=time.strftime)
        return environment.from_string(source)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def byte_tokenizer() -> Tokenizer:
    """One token for each byte, numbered by its value, and four for the turns of a chat."""
    # The byte-level format writes printable bytes as themselves, and the rest as the characters from U+0100 on.
    hidden = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    vocabulary = {chr(256 + hidden.index(byte) if byte in hidden else byte): byte for byte in range(256)}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    specials = ["<|end|>", "<|system|>", "<|user|>", "<|assistant|>"]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    definition = {
        "version": "1.0",
        "added_tokens": [{"id": 256 + index, "content": text, **flags} for index, text in enumerate(specials)],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|end|>",
        "pad_token": "<|end|>",
        "chat_template": (
            "{% for message in messages %}<|{{ message.role }}|>{{ message.content }}<|end|>{% endfor %}"
            "{% if add_generation_prompt %}<|assistant|>{% endif %}"
        ),
    }
    return Tokenizer(json.dumps(definition) + "\n", settings)
