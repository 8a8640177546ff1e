"""Puts the checks into text that a page gives to `eval`, which is known only as the page runs.

This is a program, not a module: `python -I -S evaluated.py KEY OFFSET`, with eval's arguments on standard input, each
ended by NUL. Its start delays every `eval`, so it imports little.
"""

import sys
from pathlib import Path


def main() -> None:
    sys.path.append(str(Path(__file__).parents[2]))
    from doctorial.shell.instrument import instrument_evaluated

    words = sys.stdin.buffer.read().decode(errors="surrogateescape").split("\0")[:-1]
    text = instrument_evaluated(" ".join(words), int(sys.argv[1]), int(sys.argv[2]))
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


if __name__ == "__main__":
    main()
