"""A program: `python -I -S login.py COMMAND...` runs the command on the terminal that is its input, as sshd does."""

import os
import signal
import sys

if __name__ == "__main__":
    if sys.platform == "linux":
        os.login_tty(os.dup(0))
    else:  # there, a keeper finds only the processes that stay in its session
        for stream in (1, 2):
            os.dup2(0, stream)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[1], sys.argv[1:])
    except OSError as error:
        print(f"{sys.argv[1]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
