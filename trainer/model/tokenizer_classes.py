"""What the tokenizer classes of transformers 5 make of tokenizer.json.

A class for a family of models takes only the vocabulary, the merges and the post-processor from that file, and has
its own rules for splitting text. Every class adds the tokens that tokenizer_config.json names.
"""

from __future__ import annotations

import json
from typing import Any

PLAIN_CLASS = "PreTrainedTokenizerFast"
JSON_ONLY = "tokenizer_json_only"
"""In a checkpoint's settings: whether tokenizer.json is used as it stands, with no class and no more tokens."""

_PLAIN = ("", "PreTrainedTokenizer", "TokenizersBackend", "PythonBackend", "BloomTokenizer")
# By model_type: the class that overrides a declared one, and the class where none is declared.
_FORCED = {"qwen2": "Qwen2Tokenizer"} | dict.fromkeys(("mistral", "mixtral", "phi3"), PLAIN_CLASS)
_USUAL = {"gpt2": "GPT2Tokenizer", "qwen3": "Qwen2Tokenizer"}
_RULES = ("normalizer", "pre_tokenizer")
_END = "<|endoftext|>"
_DEFAULT_TOKENS = {
    "GPT2Tokenizer": {"bos_token": _END, "eos_token": _END, "unk_token": _END},
    "LlamaTokenizer": {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    "Qwen2Tokenizer": {"eos_token": _END, "unk_token": _END, "pad_token": _END},
}
# Those that the vocabulary lacks are numbered in this order.
STANDARD_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Token = str | dict[str, Any]
"""A token's text, alone or with the flags that say where it matches."""


def choose(settings: dict[str, Any], model_config: dict[str, Any]) -> str | None:
    """The class that AutoTokenizer takes, given tokenizer_config.json and config.json."""
    declared = settings.get("tokenizer_class") or model_config.get("tokenizer_class")
    model_type = model_config.get("model_type")
    if forced := _FORCED.get(str(model_type)):
        return declared if _plain_name(declared) == forced else forced
    if declared or model_type in (None, "llama"):
        return declared
    return _USUAL.get(str(model_type), f"(the default for {model_type})")


def is_known(name: object) -> bool:
    return _plain_name(name) in (*_PLAIN, *_DEFAULT_TOKENS)


def has_rules(name: object) -> bool:
    """Whether the class splits text in its own way."""
    return _plain_name(name) in _DEFAULT_TOKENS


def json_only(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with which tokenizer.json is used as it stands, by transformers too."""
    if has_rules(settings.get("tokenizer_class")):
        # In transformers 4, the plain class would also give token_type_ids, which `generate` refuses.
        settings = settings | {"tokenizer_class": PLAIN_CLASS, "model_input_names": ["input_ids", "attention_mask"]}
    return settings | {JSON_ONLY: True}


def overriding_class(stored: dict[str, Any], settings: dict[str, Any], model_type: str) -> str | None:
    """The class that AutoTokenizer forces on a model of this type, if that splits text differently."""
    if (forced := _FORCED.get(model_type)) is None:
        return None
    if _is_byte_level(stored) and "merges" in stored["model"]:
        ours, theirs = build(stored, settings)[0], _splitting(forced, stored, settings)
        if all(_without_offsets(ours.get(key)) == _without_offsets(theirs[key]) for key in _RULES):
            return None
    return forced


def build(stored: dict[str, Any], settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The contents of a tokenizer.json that needs no class, and the special tokens by their names."""
    # A file may carry the padding and truncation of its last use, which would change prompts unseen.
    pipeline: dict[str, Any] = stored | {"padding": None, "truncation": None}
    if settings.get(JSON_ONLY):
        return pipeline, {key: content(token) for key, token in named_tokens(settings).items()}
    name = _plain_name(settings.get("tokenizer_class"))
    if name == "LlamaTokenizer" and _is_byte_level(stored):  # as DeepSeek's models are mislabelled
        name = ""
    added = {token["id"]: dict(token) for token in pipeline.get("added_tokens", ())}
    declared = settings.get("added_tokens_decoder", added)
    if name in _DEFAULT_TOKENS:
        pipeline |= _splitting(name, pipeline, settings)
        added = {}
    tokens = {token["content"]: token for token in added.values()}
    for number in sorted(declared, key=int):
        tokens[declared[number]["content"]] = added_token(declared[number], special=False) | {"id": int(number)}
    named = named_tokens(_DEFAULT_TOKENS.get(name, {}) | settings)
    for token in (*named.values(), *listed_tokens(settings)):
        entry = tokens.setdefault(content(token), added_token(token, special=True))
        if name == "Qwen2Tokenizer":
            entry |= added_token(content(token), special=True)
        elif token in named.values():
            entry["special"] = True
    pipeline["added_tokens"] = _numbered(list(tokens.values()), pipeline)
    return pipeline, {key: content(token) for key, token in named.items()}


def named_tokens(settings: dict[str, Any]) -> dict[str, Token]:
    extra = settings.get("extra_special_tokens")
    named = dict.fromkeys(STANDARD_TOKENS) | {key: value for key, value in settings.items() if key.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    return {key: token for key, token in named.items() if token and isinstance(token, str | dict)}


def listed_tokens(settings: dict[str, Any]) -> list[Token]:
    """The special tokens that have no name."""
    listed = settings.get("extra_special_tokens") or settings.get("additional_special_tokens")
    return listed if isinstance(listed, list) else []


def content(token: Token) -> str:
    return token if isinstance(token, str) else token["content"]


def added_token(token: Token, special: bool) -> dict[str, Any]:
    """An entry of added_tokens, with the flags that `token` leaves out."""
    given = token if isinstance(token, dict) else {}
    special = given.get("special", special)
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special, "special": special}
    return {"content": content(token), **{flag: given.get(flag, default) for flag, default in flags.items()}}


def _plain_name(name: object) -> str:
    return str(name or "").removesuffix("Fast")


def _without_offsets(rule: Any) -> Any:
    """A rule without trim_offsets, which changes no token."""
    if isinstance(rule, dict):
        return {key: _without_offsets(value) for key, value in rule.items() if key != "trim_offsets"}
    return list(map(_without_offsets, rule)) if isinstance(rule, list) else rule


def _is_byte_level(pipeline: dict[str, Any]) -> bool:
    return '"ByteLevel"' in json.dumps([part for key, part in pipeline.items() if key != "model"])


def _numbered(tokens: list[dict[str, Any]], pipeline: dict[str, Any]) -> list[dict[str, Any]]:
    """The library numbers added tokens in turn, whatever a file says. A gap would shift them off their embeddings."""
    vocabulary = pipeline["model"]["vocab"]
    numbers = vocabulary if isinstance(vocabulary, dict) else {text: n for n, (text, _) in enumerate(vocabulary)}
    filed = {token["content"]: token["id"] for token in pipeline.get("added_tokens", ())}
    free = len(numbers)
    for token in tokens:
        text = token["content"]
        number = numbers.get(text, free)
        free += text not in numbers
        for stated in (token.get("id", number), filed.get(text, number)):
            if stated != number:
                raise ValueError(f"its files number {text} as {stated}, and transformers would number it {number}")
        token["id"] = number
    return tokens


def _splitting(name: str, pipeline: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The parts of tokenizer.json that the class replaces."""
    is_llama, prefix = name == "LlamaTokenizer", settings.get("add_prefix_space")
    if "merges" not in pipeline["model"] or not (is_llama or _is_byte_level(pipeline)):
        raise ValueError(f"transformers would read it as a {name}, which needs another kind of vocabulary")
    model = {key: pipeline["model"][key] for key in ("vocab", "merges")}
    model |= {"type": "BPE", "fuse_unk": is_llama, "byte_fallback": is_llama}
    if is_llama:
        scheme = "never" if prefix is False else "always" if settings.get("legacy") else "first"
        decoders: list[dict[str, Any]] = [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}]
        decoders += [{"type": "ByteFallback"}, {"type": "Fuse"}]
        if prefix is not False:
            decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        words = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
        decoder = {"type": "Sequence", "decoders": decoders}
        return {"model": model, "normalizer": None, "pre_tokenizer": words, "decoder": decoder}
    byte_level = {"type": "ByteLevel", "add_prefix_space": bool(prefix), "trim_offsets": True, "use_regex": True}
    if name == "GPT2Tokenizer":
        return {"model": model, "normalizer": None, "pre_tokenizer": byte_level, "decoder": byte_level}
    split = {"type": "Split", "pattern": {"Regex": _QWEN_WORDS}, "behavior": "Isolated", "invert": False}
    words = {"type": "Sequence", "pretokenizers": [split, byte_level | {"use_regex": False}]}
    return {"model": model, "normalizer": {"type": "NFC"}, "pre_tokenizer": words, "decoder": byte_level}
