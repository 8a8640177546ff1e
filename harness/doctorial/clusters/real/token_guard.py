"""Keeps GKE's token from a kubeconfig that would lead round the gateway, such as one that the page brings along.

With any kubeconfig from gcloud, a client gets its token from one program on PATH, and tells that the server's address.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator.programs import write_script

PLUGIN = "gke-gcloud-auth-plugin"
WHY = "a kubeconfig that this page's own get-credentials did not write"
FIX = "Have the page run `gcloud container clusters get-credentials`, and use the kubeconfig that this writes."
SCRIPT = """case $KUBERNETES_EXEC_INFO in *'"server":'*)
  server=${{KUBERNETES_EXEC_INFO#*'"server":'}}; server=${{server#*'"'}}; server=${{server%%'"'*}}
  is_known=; while read -r known; do [ "$known" = "${{server%/}}" ] && is_known=yes; done <{allowed}
  if [ -z "$is_known" ]; then
    printf '%s\\n' "$server" >>{refused}
    printf 'doctorial: no token for %s, which is named by %s\\n' "$server" {why} >&2
    exit 1
  fi
esac
exec {plugin} "$@"
"""


class TokenGuard:
    """`environment` is added to the page's."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._allowed, self._refused = folder / "allowed", folder / "refused"
        self._count = 0  # of the refusals that have been told
        self.environment: dict[str, str] = {}
        folder.mkdir(exist_ok=True)
        for path in (self._allowed, self._refused):
            path.write_text("")
        if plugin := shutil.which(PLUGIN, path=environment.get("PATH")):
            words = {"allowed": self._allowed, "refused": self._refused, "why": WHY, "plugin": Path(plugin).absolute()}
            write_script(folder / PLUGIN, SCRIPT.format_map({key: shlex.quote(str(one)) for key, one in words.items()}))
            self.environment["PATH"] = os.pathsep.join([str(folder), environment.get("PATH", os.defpath)])

    def allow(self, server: str) -> None:
        with self._allowed.open("a") as file:
            print(server, file=file)

    def new_refusals(self) -> list[tuple[str, str]]:
        """A message and a fix if any request has been refused since this was last asked."""
        servers = []
        with contextlib.suppress(OSError):
            servers = self._refused.read_text(errors="replace").splitlines()
        new, self._count = dict.fromkeys(servers[self._count :]), max(self._count, len(servers))
        return [(f"a request was not sent to {server}, because it would go unseen, by {WHY}", FIX) for server in new]
