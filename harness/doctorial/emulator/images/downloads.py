"""Answers for curl and wget when a RUN fetches uv's installer, gcloud's, or gcloud's apt key.

Usage: downloads.py LOG UV_INSTALLER curl|wget ARGUMENT...
"""

import io
import re
import sys
import tarfile
from pathlib import Path

EMPTY_SCRIPT = b"#!/bin/sh\n"
# One packet that says nothing, so that `gpg --dearmor` accepts it.
KEY = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nqANQR1A=\n-----END PGP PUBLIC KEY BLOCK-----\n"


def archive() -> bytes:
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        for name in ("install.sh", "path.bash.inc", "completion.bash.inc"):
            entry = tarfile.TarInfo(f"google-cloud-sdk/{name}")
            entry.size, entry.mode = len(EMPTY_SCRIPT), 0o755
            tar.addfile(entry, io.BytesIO(EMPTY_SCRIPT))
    return data.getvalue()


def output_of(tool: str, words: list[str], address: str) -> str:
    """The file to write, or - for standard output."""
    names_file = r"(?:-[a-zA-Z]*?o|--output)=?(.*)" if tool == "curl" else r"(?:-[a-zA-Z]*?O|--output-document)=?(.*)"
    for word, after in zip(words, [*words[1:], "-"], strict=True):
        if found := re.fullmatch(names_file, word):
            return found[1] or after
    keeps_name = tool == "wget" or any(re.fullmatch(r"-[a-zA-Z]*O[a-zA-Z]*|--remote-name", word) for word in words)
    return address.rpartition("/")[2] if keeps_name else "-"


def main(log: str, uv_installer: str, tool: str, *words: str) -> None:
    address = next(word for word in words if ".google.com" in word or "//astral.sh" in word)
    if "//astral.sh" in address:
        data = Path(uv_installer).read_bytes()
    elif "//packages." in address:
        data = KEY
    else:
        data = archive() if address.endswith(".tar.gz") else EMPTY_SCRIPT
        with Path(log).open("a") as file:
            print("google-cloud-sdk", file=file)
    if (output := output_of(tool, list(words), address)) == "-":
        sys.stdout.buffer.write(data)
    else:
        Path(output).write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
