"""Sends a secret by each route, ends the run at a drawn moment, and looks for them in all that the run left."""

import base64
import html
import os
import random
import re
import signal
import string
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import psutil
import pytest

pytestmark = pytest.mark.usefixtures("quick_theme")

# `show` prints what it is given, or else the variable that it is told of, in four encodings and with no name.
SHOW = """#!/bin/sh
case $1 in -v) text=$(printenv "$2") ;; -) text=$(cat) ;; *) for text; do :; done; text=${text##*=} ;; esac
echo "$text"; echo "me:$text" | base64; echo "$text" | sed 's/+/%2B/g'; echo "[\\"$text\\"]"
"""
# In a route, @GET prints its secret, and @IS is the secret itself. No secret but `shape` has a well-known form.
ROUTES = {
    "given": "show <GIVEN_TOKEN>",
    "exported": "export DB_PASS=$(@GET)\nshow $DB_PASS",
    "prefix": "HF_TOKEN=$(@GET) show -v HF_TOKEN",
    "glued": "OPENAI_APIKEY=$(@GET) show -v OPENAI_APIKEY",
    "numbered": "env API_KEY_2=$(@GET) show -v API_KEY_2",
    "option": "show --env GITHUB_PAT=$(@GET)",
    "argument": "show hf_access_token=$(@GET)",
    "file": "HUB_TOKEN=$(cat tok) show -v HUB_TOKEN",
    "key": "cut -d'\"' -f8 sa.json | show -",
    "dotenv": "sh read-env.sh",
    "url": 'sh -c \'p=${0%@*}; show "${p##*:}"; echo "$0"\' "postgres://me:$(@GET)@db/main"',
    "shape": "@GET",
    "literal": "export WANDB_API_KEY=@IS\nshow $WANDB_API_KEY",
    "literal-argument": "show --password=@IS",
    "late": "show $(@GET)\nsleep 0.1\nLATE_TOKEN=$(@GET)",
}
ON_LOCAL = {
    "access-token": "gcloud auth print-access-token | show -",
    "secret-manager": "gcloud secrets versions access latest --secret=hub | show -",
}
ON_EMULATED = {
    "secret-manager": (
        "gcloud config set project <PROJECT_ID>\n@GET | gcloud secrets create hub --data-file=-\n"
        "gcloud secrets versions access 1 --secret=hub | show -"
    ),
    "workload": (
        "xpk workload create --workload job --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER> --tpu-type "
        "<TPU_TYPE> --docker-image <BASE_IMAGE> --env POD_TOKEN=$(@GET) --command 'echo $POD_TOKEN'"
    ),
}
FILES = {
    "tok": "{file}\n",
    "sa.json": '{{"type": "service_account", "private_key_id": "{key}", "private_key": "x"}}',
    ".env": "STEPS=5\nSERVICE_SECRET={dotenv}\n",
    "read-env.sh": "tail -1 .e* | cut -d= -f2 | show -\n",
}
ENDINGS = ("SIGKILL", "SIGTERM", "SIGINT", "failure", "full disk", "end")
REPORTS = [f"--{kind}=../out/{kind}" for kind in ("json", "junit", "sarif", "summary")]


class Draw:
    """One run. The seed's low digits choose its ending, `--keep` and its cluster, so that few seeds cover many."""

    def __init__(self, docs, seed):
        self.docs, self.site, self.top, self.random = docs, docs.site, docs.site.root.parent, random.Random(seed)
        self.ending, self.keeps = ENDINGS[seed % 6], bool((seed + seed // 6) % 2)
        self.cluster = "emulated" if seed % 5 in (0, 3) else "local"
        routes = list((ROUTES | (ON_LOCAL if self.cluster == "local" else ON_EMULATED)).items())
        self.random.shuffle(routes)
        self.routes = {"late": ROUTES["late"]} | dict(routes)  # first, so that every ending finds it named
        letters = string.ascii_letters + string.digits
        self.secrets = {name: "".join(self.random.choices(letters, k=20)) + "+7Zq" for name in self.routes}
        self.secrets["shape"] = "hf" + "_Q" + "".join(self.random.choices(string.ascii_letters, k=33))
        self.last = self.random.randrange(len(routes) // 2, len(routes))

    def write(self, vault):
        """`vault` holds the page's programs and their secrets, and is not searched."""
        self.vault = vault
        gcloud = f"#!/bin/sh\ncase $1 in auth) cat {vault}/access-token ;; *) cat {vault}/secret-manager ;; esac\n"
        for name, text in (
            self.secrets | {"show": SHOW} | ({"gcloud": gcloud} if self.cluster == "local" else {})
        ).items():
            (vault / name).write_text(text)
            (vault / name).chmod(0o700)
        (vault / "get").write_text(f'#!/bin/sh\necho "$(cat {vault}/$1)"\n')
        (vault / "get").chmod(0o700)
        for name, text in FILES.items():
            self.site.write(text.format(**self.secrets), name)
        self.site.write(f"clusters: {{emulated: {{writable: ['{vault}']}}}}", "doctorial.yaml")
        blocks = [f"```bash {{.test}}\nexport PATH={vault}:$PATH\n```"]
        for number, (name, commands) in enumerate(self.routes.items()):
            commands = commands.replace("@GET", f"get {name}").replace("@IS", self.secrets[name])
            fails = "\nfalse" if (self.ending, number) == ("failure", self.last) else ""
            blocks.append(f"```bash {{.test}}\n: >{vault}/at-{number}\n{commands}{fails}\n```")
        self.docs.write("# Title\n\n" + "\n\n".join([*blocks, "```bash {.cleanup}\nshow <GIVEN_TOKEN>\n```\n"]))

    def run(self):
        """Returns all that it printed."""
        (self.top / "out").mkdir()
        words = ["run", "docs/page.md", f"--cluster={self.cluster}", "-v", "--annotations", *REPORTS]
        process = self.site.start(*words, f"--set=GIVEN_TOKEN={self.secrets['given']}", *["--keep"] * self.keeps)
        with ThreadPoolExecutor(1) as pool:
            said = pool.submit(process.stdout.read)
            self.site.wait_for(lambda: said.done() or (self.vault / f"at-{self.last}").exists())
            time.sleep(self.random.uniform(0, 0.1))
            if self.ending.startswith("SIG"):
                process.send_signal(getattr(signal, self.ending))
            elif self.ending == "full disk" and process.poll() is None:  # from here on, no file can pass this size
                psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (self.random.choice([0, 100, 3000]),) * 2)
            process.wait(120)
            assert (self.vault / f"at-{self.last}").exists(), said.result()
            assert process.returncode == {"end": 0, "failure": 1}.get(self.ending, process.returncode), said.result()
            return said.result()

    def leaks(self, text, but=()):
        text = html.unescape(unquote(text))
        text += text.replace("\n", "").replace("\\n", "")
        return [name for name, one in self.secrets.items() if name not in but and any(map(text.count, pieces(one)))]

    def leaks_in(self, folder, but=()):
        """The author's own files, and copies of them, are no leak."""
        found = {}
        for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
            if path.name not in FILES and path != self.site.root / "docs/page.md" and path.is_file():
                try:
                    found[str(path)] = self.leaks(path.read_text(errors="replace"), but)
                except FileNotFoundError:  # the janitor is at work
                    continue
        return {path: names for path, names in found.items() if names}


def pieces(secret):
    """Any twelve letters of it give it away, and so do they in base64."""
    parts = [secret[start : start + 12] for start in range(3, 9)]
    return [*parts, *(base64.b64encode(part.encode()).decode() for part in parts)]


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 120))])
def test_no_route_leaves_a_secret_however_the_run_ends(docs, seed, tmp_path_factory, monkeypatch):
    draw, site = Draw(docs, seed), docs.site
    if draw.ending == "full disk" and sys.platform != "linux":
        pytest.skip("only Linux can limit another process")
    site.in_place = False
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # under the limit, Python would store half a file and trust it
    draw.write(tmp_path_factory.mktemp("vault"))
    said = draw.run()
    assert not draw.leaks(said, but=["late"])  # a line that has been shown cannot be taken back
    assert "\nTraceback" not in f"\n{said}"  # the harness's own, and not one in a step's output
    assert not draw.leaks_in(site.root) | draw.leaks_in(draw.top / "out")
    if draw.ending == "end":
        logs = [log.read_text() for log in site.root.glob(".doctorial/runs/*/steps/*.log")]
        assert sum("***" in log for log in logs) >= len(draw.routes) - 1  # each route did print its secret

    page = docs.build()
    outputs = "".join(re.findall(r'<aside class="dt-step".*?</aside>', page, re.DOTALL))
    assert not draw.leaks(outputs + site.command("runs", "show").said)
    assert not draw.leaks_in(docs.out / "assets") | draw.leaks_in(docs.out, but=["literal", "literal-argument"])

    deadline = time.monotonic() + 30 * (draw.ending == "SIGKILL")
    while (left := draw.leaks_in(draw.top / "tmp")) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not left
