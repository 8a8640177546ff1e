"""Shell functions of ours, for the start of a script that another shell runs."""

from pathlib import Path


def on_one_line(*paths: Path) -> str:
    """So that the shell's messages keep their line numbers."""
    lines = (line.strip() for path in paths for line in path.read_text().splitlines())
    return " ".join(line + ";" * (not line.endswith(("{", "(", " do"))) for line in lines if line[:1] not in "#")
