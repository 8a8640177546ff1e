"""A program: `python -I -S login.py TERMINAL COMMAND...` runs the command on that terminal, as sshd does."""

import os
import signal
import sys

if __name__ == "__main__":
    terminal = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
    if sys.platform == "linux":
        os.login_tty(terminal)
    else:  # there, a keeper finds only the processes that stay in its session
        for stream in (0, 1, 2):
            os.dup2(terminal, stream)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[2], sys.argv[2:])
