"""The start-up files in a guest's home, as Debian and Ubuntu have them."""

import os
import posixpath
import shlex

from doctorial.emulator.machines.guest import Guest

ONLY_INTERACTIVE = "case $- in *i*) ;; *) return ;; esac\n"
PROFILE = """\
{restore_path}
if [ -n "${{BASH_VERSION-}}" ] && [ -f ~/.bashrc ]; then . ~/.bashrc; fi
"""
USERS_PROGRAMS = 'PATH="$HOME/.local/bin:$HOME/bin:$PATH"\n'


def furnish(guest: Guest, hostname: str, our_path: str, *, is_vm: bool) -> None:
    """/etc/profile resets PATH, so a login shell is given `our_path` again. Files that are there already stay."""
    prompt = shlex.quote(f"{hostname}:\\W\\$ ")
    files = {
        ".bashrc": f"{ONLY_INTERACTIVE * is_vm}PS1={prompt}\n",
        ".profile": PROFILE.format(restore_path=f'PATH={shlex.quote(our_path)}:"$PATH"') + USERS_PROGRAMS * is_vm,
    }
    for name, text in files.items():
        if not os.path.lexists(path := guest.outside(posixpath.join(guest.home if is_vm else "/root", name))):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(os.fsencode(text))
