"""The project's chores. `nox -l` lists them."""

from __future__ import annotations

import hashlib
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "docs"]
nox.options.reuse_venv = "yes"

PYPROJECT = Path(__file__).with_name("pyproject.toml")


def install(session: nox.Session, extras: str = "", *groups: str) -> None:
    """Install the project and these dependency groups, unless this environment already has just that."""
    requirements = ["-e", f".[{extras}]" if extras else "."]
    requirements += nox.project.dependency_groups(nox.project.load_toml(PYPROJECT), *groups)
    wanted = hashlib.sha256(repr((requirements, PYPROJECT)).encode() + PYPROJECT.read_bytes()).hexdigest()
    stamp = Path(session.virtualenv.location, "installed.sha256")
    if session.venv_backend == "none" or (stamp.exists() and stamp.read_text() == wanted):
        return
    # Unlike `session.install`, this tells a skipped install (--no-install) from one that was done.
    pip = ["uv", "pip"] if session.venv_backend == "uv" else ["python", "-m", "pip"]
    if session.run_install(*pip, "install", *requirements, silent=True, external=pip[0] == "uv") is not None:
        stamp.write_text(wanted)


@nox.session
def tutorials(session: nox.Session) -> None:
    """Run tutorials on the emulated cluster: `nox -s tutorials -- ARGS` is `doctorial run ARGS`."""
    install(session, "trainer")
    # After Ctrl-C, nox would kill the run in half a second, before its cleanup has run and its logs are archived.
    session.run("doctorial", "run", *session.posargs, interrupt_timeout=None)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments go to pytest."""
    install(session, "all", "tests")
    quick = "not slow and not conformance and not references"
    session.run("pytest", "-m", quick, *(session.posargs or ["-n", "2", "--dist=loadgroup"]))


@nox.session
def conformance(session: nox.Session) -> None:
    """Compare the stand-ins with the real tools."""
    install(session, "", "conformance")
    session.run("pytest", "-m", "conformance", *(session.posargs or ["tests/conformance"]))


@nox.session(venv_backend="venv")  # pip, unlike uv, follows a machine's own settings for finding a CPU build of torch
def references(session: nox.Session) -> None:
    """Compare the trainer with transformers, PEFT and TensorBoard. Downloads SmolLM2-135M-Instruct."""
    install(session, "trainer", "references")
    session.run("pytest", "-m", "references", *(session.posargs or ["tests/trainer/references"]))


@nox.session
def acceptance(session: nox.Session) -> None:
    """Run the tests that take minutes: training over several seeds, and tutorials with planted mistakes."""
    install(session, "all", "tests")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check all code with ruff, and the source with mypy."""
    install(session, "all", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the site into site/, with warnings as errors."""
    install(session, "site")
    session.run("mkdocs", "build", "--strict", env={"NO_MKDOCS_2_WARNING": "1"})


@nox.session
def bench(session: nox.Session) -> None:
    """Measure speed and memory: `nox -s bench -- NAME ARGS` runs tests/benchmarks/NAME.py."""
    install(session, "trainer", "bench")
    for name, *arguments in [session.posargs] if session.posargs else [["steps"], ["tutorial"]]:
        session.run("python", f"tests/benchmarks/{name}.py", *arguments)
