"""An environment with the front in it, and a package index on this machine."""

import base64
import functools
import http.server
import os
import socket
import subprocess
import threading
import zipfile

import pytest

from doctorial.machine import pythons

HATCH = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        login = self.server.login
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            return self.send_error(401)
        return super().do_GET()

    def log_message(self, *_):
        pass


class Desk:
    """`python3` and `pip` are those of a new environment, and the only index is `self.index`."""

    def __init__(self, root, server, monkeypatch):
        self.root, self.index, self._monkeypatch = root, server, monkeypatch
        self.venv, self.folder, self.log = root / "its python", root / "my projéct", root / "log"
        self.address = f"127.0.0.1:{server.server_port}"
        self.folder.mkdir()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{self.address}/")
        self.renew()

    def renew(self, name="its python"):
        self.venv = self.root / name
        pythons.make_environment(self.venv)
        pythons.add_installers(self.venv)

    def cut_the_network(self):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            self._monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/")

    def publish(self, name, version="1.0", needs=()):
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"def main(): print('{name} {version}')",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            + "".join(f"Requires-Dist: {need}\n" for need in needs),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        (wheel := self.root / "index" / name / f"{name}-{version}-py3-none-any.whl").parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(wheel, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        return wheel

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def project(self, folder=".", more=""):
        self.write(f"{folder}/pyproject.toml", f'{HATCH}[project]\nname = "greet"\nversion = "2"\n{more}')
        self.write(f"{folder}/src/greet/__init__.py", "def main(): print('hello')")

    def provide(self, *requirements, seen_at=None, **options):
        return pythons.provide(self.venv, requirements, self.folder, seen_at or self.folder, **options)

    def variables(self):
        return {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"} | (
            pythons.installer_variables(self.log) | {"HOME": str(self.root), "UV_HTTP_RETRIES": "0"}
        )

    def run(self, script, status=0):
        options = {"cwd": self.folder, "env": self.variables(), "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-ec", script], text=True, **options)
        assert done.returncode == status, done.stdout
        return done.stdout

    def has(self, module):
        return self.run(f"cd /; python3 -c 'import {module}' 2>/dev/null && echo yes || true") == "yes\n"

    @property
    def installs(self):
        return pythons.read_installs(self.log)


@pytest.fixture(scope="session")
def python_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("the cache")


@pytest.fixture
def desk(tmp_path, monkeypatch, python_cache):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {"DOCTORIAL_CACHE": str(python_cache), "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"}
    for name, value in (settings | {"UV_HTTP_RETRIES": "0"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "index").mkdir()
    handler = functools.partial(Handler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.login = [], ""
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield Desk(tmp_path.resolve(), server, monkeypatch)
        server.shutdown()
