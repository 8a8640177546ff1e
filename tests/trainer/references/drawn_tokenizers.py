"""Small random tokenizers, written without the trainer's code, in the files that people publish."""

import json

import tokenizers

TEXT = "the user assistant system tool name add think answer is 12 3456 it's été ... ?\n\n \n   {\""
BEGIN, END, OPEN, CLOSE = "<s>", "</s>", "<|open|>", "<|close|>"
BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
WORDS = {"type": "Split", "pattern": {"Regex": r" ?\p{L}+|\p{N}{1,3}|\s*\n+|\S|\s"}, "behavior": "Isolated"}
BYTE_PIPELINES = [
    {"pre_tokenizer": BYTES},
    {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, BYTES]}},
    {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [WORDS | {"invert": False}, BYTES | {"use_regex": False}]}},
    {"pre_tokenizer": BYTES, "normalizer": {"type": "NFC"}},
]
SPACES = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
PIECE_PIPELINES = [
    {"normalizer": {"type": "Sequence", "normalizers": SPACES}},
    {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}},
]
PIECE_DECODERS = [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
]


def draw_tokenizer(folder, draw, model_type=None):
    """Write a tokenizer with no chat template. `model_type` is that of the config.json which will lie beside it."""
    is_bytes = model_type in ("qwen2", "qwen3", "gpt2") or draw.random() < 0.6
    definition = _draw_bytes(draw) if is_bytes else _draw_pieces(draw)
    own = ["GPT2Tokenizer", "Qwen2Tokenizer", "Qwen2TokenizerFast"] if is_bytes else ["LlamaTokenizer"]
    name = draw.choice([*own, "LlamaTokenizerFast", "PreTrainedTokenizerFast", "TokenizersBackend", None])
    settings = {"tokenizer_class": name} if name else {}
    for key in ("add_bos_token", "add_eos_token", "legacy", "add_prefix_space", "clean_up_tokenization_spaces"):
        if draw.random() < 0.4:
            settings[key] = draw.choice([True, False])
    if not is_bytes and draw.random() < 0.3:
        settings["add_prefix_space"] = None
    others = _draw_added_tokens(draw, definition, settings)
    if draw.random() < 0.5:
        definition["post_processor"] = _framing(definition["model"]["vocab"], closed=draw.random() < 0.2)
    if draw.random() < 0.2:
        definition["truncation"] = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    folder.mkdir(parents=True, exist_ok=True)
    for file, contents in {"tokenizer.json": definition, "tokenizer_config.json": settings, **others}.items():
        (folder / file).write_text(json.dumps(contents))


def place_template(folder, draw, template, for_tools):
    """Store `template` in one of the ways that make transformers choose it over a decoy."""
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    decoy = "{{ raise_exception('the wrong template was chosen') }}"
    named = {"default": decoy, "tool_use": template} if for_tools else {"tool_use": decoy, "default": template}
    place = draw.choice(["settings", "file", "named in settings", "named files"])
    if place == "settings":
        settings["chat_template"] = template
    elif place == "named in settings":
        settings["chat_template"] = [{"name": name, "template": text} for name, text in named.items()]
    else:
        settings |= draw.choice([{}, {"chat_template": decoy}])
        (folder / "chat_template.jinja").write_text(template if place == "file" else named["default"])
    if place == "named files":
        (folder / "additional_chat_templates").mkdir()
        (folder / "additional_chat_templates" / "tool_use.jinja").write_text(named["tool_use"])
    if draw.random() < 0.2:
        (folder / "chat_template.json").write_text(json.dumps({"chat_template": decoy}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _draw_bytes(draw):
    [(spelt, _)] = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(TEXT)
    model = _model(draw, sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), spelt)
    return {"model": model | {"ignore_merges": draw.random() < 0.3}, "decoder": BYTES, **draw.choice(BYTE_PIPELINES)}


def _draw_pieces(draw):
    spelt = TEXT.replace("\n", "").replace(" ", "▁")
    model = _model(draw, [*(f"<0x{byte:02X}>" for byte in range(256)), *sorted(set(spelt))], spelt)
    model |= {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"}
    return {"model": model, "decoder": {"type": "Sequence", "decoders": PIECE_DECODERS}, **draw.choice(PIECE_PIPELINES)}


def _model(draw, alphabet, spelt):
    """Merges of neighbours in `spelt`, with no regard for words, so that the rules for splitting text matter."""
    pieces, merges = list(spelt), {}
    for _ in range(len(pieces) // 2):
        at = draw.randrange(len(pieces) - 1)
        merges[pieces[at], pieces[at + 1]] = None
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    vocabulary = dict.fromkeys(["<unk>", BEGIN, END, *alphabet, *map("".join, merges)])
    return {"type": "BPE", "vocab": {text: n for n, text in enumerate(vocabulary)}, "merges": list(map(list, merges))}


def _draw_added_tokens(draw, definition, settings):
    """Spread the added and special tokens over the files. Returns those besides the two that are given."""

    def entry(text, special):
        flags = {"single_word": False, "lstrip": False, "rstrip": draw.random() < 0.1}
        return {"content": text, **flags, "normalized": not special and draw.random() < 0.5, "special": special}

    size = len(definition["model"]["vocab"])
    tokens = {n: entry(text, True) for n, text in enumerate(["<unk>", BEGIN, END])}
    for number, text in enumerate([OPEN, CLOSE, "<think>", "</think>", "<call>"], size):
        tokens[number] = entry(text, text in (OPEN, CLOSE) or draw.random() < 0.3)
    filed = list(tokens)[: draw.choice([3, 5, 8, 8])]
    definition["added_tokens"] = [{"id": number, **tokens[number]} for number in filed]
    special = {"bos_token": BEGIN, "eos_token": draw.choice([END, CLOSE])}
    special |= draw.choice([{}, {"pad_token": "<pad>"}, {"pad_token": END, "unk_token": None}, {"unk_token": "<unk>"}])
    special |= draw.choice([{}, {"call_token": "<call>"}, {"extra_special_tokens": {"call_token": "<call>"}}])
    listing = draw.choice(["additional_special_tokens", "extra_special_tokens", None])
    if listing and "extra_special_tokens" not in special:
        special[listing] = [OPEN, CLOSE, "<extra>"]
    long = {k: entry(v, True) for k, v in special.items() if k in ("bos_token", "eos_token") and draw.random() < 0.3}
    typed = {key: token | {"__type": "AddedToken"} for key, token in long.items()}
    layout = draw.choice(["decoder", "decoder", "old files", "settings alone"])
    if layout == "old files":
        settings |= draw.choice([{}, {"bos_token": "<unk>"}])  # which the map overrides
        numbers = {token["content"]: number for number, token in tokens.items() if number >= size}
        return {"special_tokens_map.json": special | long, "added_tokens.json": numbers}
    settings |= special | typed
    if layout == "settings alone":
        return {}
    settings["added_tokens_decoder"] = tokens
    return draw.choice([{}, {"special_tokens_map.json": {"bos_token": "<unk>"}}])  # which is ignored


def _framing(vocabulary, closed):
    begin, end = ({"SpecialToken": {"id": text, "type_id": 0}} for text in (BEGIN, END))
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    special = {text: {"id": text, "ids": [vocabulary[text]], "tokens": [text]} for text in (BEGIN, END)}
    single = [begin, first, end] if closed else [begin, first]
    return {"type": "TemplateProcessing", "single": single, "pair": [*single, second], "special_tokens": special}
