"""Puts the checks into text that is known only as a page runs: what it gives to `eval`, or to another shell.

This is a program, not a module. Its start delays the page, so it imports little. Run it with `python -I -S` and:

    eval KEY OFFSET                                 with eval's arguments on standard input, each ended by NUL
    watch REPORTS VARIABLES KEY OFFSET [SCRIPT]     with the script on standard input, if it is not given
"""

import contextlib
import os
import sys
from pathlib import Path

REWRITER = (sys.executable, "-I", "-S", __file__)


def rewritten(job: str, *arguments: str) -> str:
    sys.path.append(str(Path(__file__).parents[2]))
    if job == "eval":
        from doctorial.shell.instrument import instrument_evaluated
        from doctorial.shell.origins.telling import telling

        words = sys.stdin.buffer.read().decode(errors="surrogateescape").split("\0")[:-1]
        return telling(instrument_evaluated(" ".join(words), *map(int, arguments)))
    from doctorial.shell.watching import Watch, watched

    reports, variables, key, offset, *given = arguments
    script = os.fsencode(given[0]) if given else sys.stdin.buffer.read()
    return watched(script.decode(errors="surrogateescape"), Watch(reports, int(key), int(offset), variables == "1"))


if __name__ == "__main__":
    data = rewritten(*sys.argv[1:]).encode(errors="surrogateescape")
    with contextlib.suppress(BrokenPipeError), os.fdopen(1, "wb") as output:  # a shell may exit early
        output.write(data)
