"""Find a model in Hugging Face format: the bundled one, a folder or a Hub name."""

from __future__ import annotations

import re
from pathlib import Path

from etils import epath

from trainer import files
from trainer.errors import InputError
from trainer.model import tokenizer_files
from trainer.model.tokenizer import Tokenizer

BUNDLED = "doctorial-tiny"
TOKENIZER_FILES = tokenizer_files.NAMES
CONFIG_FILES = ["config.json", "generation_config.json", "adapter_config.json"]


def find(key: str, name: str, wanted: list[str], token: str | None) -> epath.Path:
    """The folder that `key=name` means. From the Hub, only the `wanted` files are downloaded."""
    if name == BUNDLED:
        return epath.Path(Path(__file__).parent / "tiny")
    if files.children(folder := files.locate(name)):
        return folder
    advice = f"Give {BUNDLED}, a folder in Hugging Face format, or a Hub name such as OWNER/MODEL."
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(f"{key}={name}: there is no such folder, or it is empty. {advice}")
    from huggingface_hub import snapshot_download

    try:
        return epath.Path(snapshot_download(name, allow_patterns=wanted, token=token))
    except Exception as error:  # the classes vary with the library's version and its HTTP client
        reason = str(error).strip().split("\n")[0]
        raise InputError(
            f"{key}={name}: there is no such folder, and the Hub did not give it ({reason}). {advice} "
            "A gated or private model needs hf_access_token."
        ) from None


def find_tokenizer(name: str, token: str | None) -> Tokenizer:
    return Tokenizer.read(find("tokenizer_path", name, TOKENIZER_FILES, token))
