"""A Hugging Face tokenizer with its chat template.

It matches transformers without importing it, which would cost each process over a second.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import tokenizers
from etils import epath

from trainer import files
from trainer.errors import InputError
from trainer.model import tokenizer_classes, tokenizer_files
from trainer.model.chat_template import ChatTemplate, Messages, text_of


class Tokenizer:
    def __init__(self, definition: str, settings: dict[str, Any]) -> None:
        """Takes the text of tokenizer.json and the contents of tokenizer_config.json."""
        self.definition, self.settings = definition, settings
        stored = json.loads(definition)
        self.own_size = max([len(stored["model"]["vocab"]), *(t["id"] + 1 for t in stored.get("added_tokens", ()))])
        """Without the tokens that only the settings add, such as a pad_token for which the model has no room."""
        pipeline, self.special_tokens = tokenizer_classes.build(stored, settings)
        self._templates = _by_name(settings.get("chat_template"))
        built = json.dumps(pipeline, sort_keys=True)
        loaded: Any = tokenizers.Tokenizer.from_str(built)
        self._codec = loaded.compile() if hasattr(loaded, "compile") else loaded  # tokenizers 1.0 and later
        self.size: int = self._codec.get_vocab_size()
        chat = json.dumps([self.special_tokens, self._templates], sort_keys=True)
        self.identity = hashlib.sha256((built + chat).encode()).hexdigest()
        """Differs for tokenizers that may give some text or conversation different tokens."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self.identity == other.identity

    @classmethod
    def read(cls, folder: epath.Path) -> Tokenizer:
        try:
            return cls(*tokenizer_files.read(folder))
        except InputError:
            raise
        except json.JSONDecodeError as error:
            place = f"{folder / 'tokenizer.json'}:{error.lineno}"
            raise InputError(f"{place}: not valid JSON ({error.msg}). Restore the file.") from None
        except Exception as error:  # the library raises plain Exception, and a field may have any shape
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(
                f"cannot use the tokenizer in {folder}: {reason}. Correct tokenizer.json or tokenizer_config.json, "
                "or set tokenizer_path."
            ) from None

    def write(self, folder: epath.Path, *, in_checkpoint: bool = False) -> None:
        settings = dict(self.settings)
        is_json_only = settings.pop(tokenizer_classes.JSON_ONLY, False)
        if in_checkpoint:
            settings[tokenizer_classes.JSON_ONLY] = is_json_only
        elif not settings.get("tokenizer_class"):  # or transformers would choose one by the model's type
            settings["tokenizer_class"] = tokenizer_classes.PLAIN_CLASS
        files.write_text(folder / "tokenizer.json", self.definition)
        files.write_json(folder / "tokenizer_config.json", settings)

    def is_json_only_form_of(self, other: Tokenizer) -> bool:
        """Whether this is `other` as a checkpoint of release 0.1.0 holds it: its tokenizer.json, with no class."""
        if not self.settings.get(tokenizer_classes.JSON_ONLY):
            return False
        return self.definition == other.definition and self._templates == other._templates

    def overriding_class(self, model_type: str) -> str | None:
        """The class with other rules as which AutoTokenizer would read this, beside a model of that type."""
        return tokenizer_classes.overriding_class(json.loads(self.definition), self.settings, model_type)

    @property
    def has_template(self) -> bool:
        return bool(self._templates)

    @property
    def writes_date(self) -> bool:
        """Whether a prompt's tokens may change from day to day, as Llama 3.2's do."""
        return any("strftime_now" in source for source in self._templates.values())

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        return () if (token := self.special_token_id("eos_token")) is None else (token,)

    def special_token_id(self, name: str) -> int | None:
        """The number of a token such as "pad_token". One that only the settings add may lie beyond a model's."""
        token: int | None = self._codec.token_to_id(self.special_tokens[name]) if name in self.special_tokens else None
        return token

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        return list(self._codec.encode(text, add_special_tokens=add_special_tokens).ids)

    def encode_document(self, text: str) -> list[int]:
        """A whole text, closed by eos_token unless it is already."""
        end = self.special_tokens.get("eos_token", "")
        return self.encode(text.removesuffix(end) + end)

    def decode(self, tokens: Sequence[int], *, skip_special_tokens: bool = True) -> str:
        known = [token for token in tokens if 0 <= token < self.size]  # a model's vocabulary may be padded
        return str(self._codec.decode(known, skip_special_tokens=skip_special_tokens))

    def template(self, variables: Mapping[str, Any] | None = None) -> ChatTemplate:
        return ChatTemplate(self._templates, {**self.special_tokens, **(variables or {})})

    def encode_chat(self, messages: Messages, variables: Mapping[str, Any] | None = None) -> list[int]:
        """A conversation in the chat template, ready for a reply; without a template, its contents one a line."""
        if not self.has_template:
            return self.encode("\n".join(map(text_of, messages)))
        template = self.template(variables)
        text = template.render(template.readable(messages), add_generation_prompt=True)
        return self.encode(text, add_special_tokens=False)

    def difference(self, other: Tokenizer) -> str | None:
        """Why the two do not give each number the same token, if they do not."""
        if self == other:
            return None
        if self.size != other.size and self.own_size != other.own_size:
            return f"{self.size} tokens against {other.size}"
        for number in range(min(self.size, other.size)):
            ours, theirs = self._codec.id_to_token(number), other._codec.id_to_token(number)
            if ours != theirs:
                return f"token {number} is {ours!r} against {theirs!r}"
        return None


def _by_name(templates: Any) -> dict[str, str]:
    if isinstance(templates, list):
        return {entry["name"]: entry["template"] for entry in templates}
    if isinstance(templates, str) and templates:
        return {"default": templates}
    return dict(templates or {})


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
