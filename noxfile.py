"""The project's chores. `nox -l` lists them."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "docs"]
nox.options.reuse_venv = "yes"

PYPROJECT = Path(__file__).with_name("pyproject.toml")
RAY_TUTORIAL = PYPROJECT.parent / "docs" / "tutorials" / "ray_cluster.md"
# The cheap ones come first.
BENCHMARKS = (
    "gpu_utilisation start_up steps project_size check_speed check_scale gate_speed "
    "checkpoint_stall tutorial against_release hosts slices peer repeats mutants shrunk"
)
REAL_PROGRAMS = ("google-cloud-sdk", "kubernetes-client", "kubernetes-server", "etcd")
FLAGS_WITHOUT_A_VALUE = {"--keep", "--update", "--check-first", "--annotations", "--yes", "-v", "--verbose"}


def install(session: nox.Session, extras: Sequence[str], *groups: str) -> None:
    """Install the project with these extras and dependency groups, unless this environment already has them."""
    if session.venv_backend == "none":
        return
    project = hashlib.sha256(bytes(PYPROJECT) + PYPROJECT.read_bytes()).hexdigest()
    wanted = {project, *extras, *groups}
    stamp = Path(session.virtualenv.location, "installed.txt")
    if stamp.exists() and wanted <= set(stamp.read_text().split()):
        return
    requirements = ["-e", f".[{','.join(extras)}]" if extras else "."]
    requirements += nox.project.dependency_groups(nox.project.load_toml(PYPROJECT), *groups)
    # Unlike `session.install`, this tells a skipped install (--no-install) from one that was done.
    pip = ["uv", "pip"] if session.venv_backend == "uv" else ["python", "-m", "pip"]
    if session.run_install(*pip, "install", *requirements, silent=True, external=pip[0] == "uv") is not None:
        stamp.write_text("\n".join(sorted(wanted)))


def install_everything(session: nox.Session) -> None:
    """The sessions that call this need the same, so .ci/run gives them one environment."""
    install(session, ["all"], "tests", "lint")


def install_from_conda_forge(session: nox.Session, prefix: Path, *packages: str) -> None:
    if not shutil.which("micromamba"):
        session.skip(f"micromamba is needed, to install {', '.join(packages)}")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix), "-c", "conda-forge"]
    session.run_install(*create, *packages, external=True)


def may_run_ray(arguments: Sequence[str]) -> bool:
    """Whether these arguments of `doctorial run` give no page, the Ray tutorial, or a folder that holds it."""
    pages = [
        Path(word)
        for before, word in pairwise(["", *arguments])
        if not word.startswith("-") and (not before.startswith("-") or "=" in before or before in FLAGS_WITHOUT_A_VALUE)
    ]
    return not pages or any(page.stem == RAY_TUTORIAL.stem or page.resolve() in RAY_TUTORIAL.parents for page in pages)


def run_marked(session: nox.Session, marker: str) -> None:
    install_everything(session)
    session.run("pytest", "-m", marker, *session.posargs)


@nox.session
def tutorials(session: nox.Session) -> None:
    """Run tutorials on the emulated cluster: `nox -s tutorials -- ARGS` is `doctorial run ARGS`."""
    install(session, ["trainer", "ray"] if may_run_ray(session.posargs) else ["trainer"])
    # After Ctrl-C, nox would kill the run in half a second, before its cleanup has run and its logs are archived.
    session.run("doctorial", "run", *session.posargs, interrupt_timeout=None)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the quick tests: those with no marker that has a session of its own. Arguments go to pytest."""
    install_everything(session)
    markers = nox.project.load_toml(PYPROJECT)["tool"]["pytest"]["ini_options"]["markers"]
    quick = " and ".join(f"not {marker.partition(':')[0]}" for marker in markers)
    session.run("pytest", "-m", quick, *(session.posargs or ["-n", "2", "--dist=loadgroup"]))


@nox.session
def planted(session: nox.Session) -> None:
    """Plant one mistake in each family of tutorials, and see that the page fails. `acceptance` plants the rest."""
    run_marked(session, "planted")


@nox.session
def ray(session: nox.Session) -> None:
    """Run the tests that start a Ray cluster."""
    run_marked(session, "ray")


@nox.session
def browser(session: nox.Session) -> None:
    """Test the site and the HTML report in headless Chromium, which must be installed."""
    run_marked(session, "browser")


@nox.session
def real_path(session: nox.Session) -> None:
    """Test the code for real clusters, against an emulator that is started apart from it."""
    run_marked(session, "real_path")


@nox.session
def package(session: nox.Session) -> None:
    """Install the wheel and a git URL in new environments, and run the main tutorial from the wheel."""
    run_marked(session, "package")


@nox.session
def conformance(session: nox.Session) -> None:
    """Compare the stand-ins and `check` with the real tools and libraries."""
    install(session, [], "conformance")
    session.run("pytest", "-m", "conformance", *(session.posargs or ["tests/conformance"]))


@nox.session(venv_backend="venv")  # pip, unlike uv, follows a machine's own settings for finding a CPU build of torch
def references(session: nox.Session) -> None:
    """Compare the trainer with transformers, TRL, PEFT and TensorBoard. Downloads SmolLM2-135M-Instruct."""
    install(session, ["trainer"], "references")
    session.run("pytest", "-m", "references", *(session.posargs or ["tests/trainer/references"]))


@nox.session
def acceptance(session: nox.Session) -> None:
    """Run the tests that take minutes: every planted mistake, training over several seeds, and thirty kills.

    That includes the longer tutorials through the code for real clusters, then `real_programs` and `large_project`.
    """
    run_marked(session, "slow and not ray and not real_path")  # .ci/run has the sessions of those two
    if not session.posargs:
        session.notify("real_programs")
        session.notify("large_project")


@nox.session
def real_programs(session: nox.Session) -> None:
    """Run the code for real clusters with the real gcloud, kubectl and xpk, on a real API server. Needs Linux."""
    install(session, [], "conformance")
    programs = Path(session.virtualenv.location, "programs")
    if not (programs / "bin" / "etcd").exists():
        install_from_conda_forge(session, programs, *REAL_PROGRAMS)
    # With loopback alone, none of them can reach a real service.
    offline = ["unshare", "-Urn", "sh", "-c", 'ip link set lo up && PATH="$PATH:$0" exec "$@"', str(programs / "bin")]
    tests = session.posargs or ["tests/conformance/real_programs"]
    session.run(*offline, "pytest", "-m", "real_programs", *tests, external=True)


@nox.session(venv_backend="none")  # nox makes environments only from a Python that is there before the session starts
def large_project(session: nox.Session) -> None:
    """Run the guide for large projects, which trains MaxText, on conda-forge's Python 3.12. Needs Linux."""
    folder = PYPROJECT.parent / ".nox" / "large_project"
    conda, venv = folder / "conda", folder / "venv"
    if not (conda / "bin" / "python3.12").exists():
        install_from_conda_forge(session, conda, "python=3.12")
    # Any install there makes Doctorial build MaxText's image again, so only a change of requirements leads to one.
    project = nox.project.load_toml(PYPROJECT)["project"]
    stamp, wanted = venv / "installed.txt", "\n".join(project["dependencies"])
    if not stamp.exists() or stamp.read_text() != wanted:
        session.run(conda / "bin" / "python3.12", "-m", "venv", venv)
        session.run(venv / "bin" / "pip", "install", "-e", ".", "pytest", silent=True)
        stamp.write_text(wanted)
    tests = session.posargs or ["tests/tutorials/test_large_projects.py"]
    session.run(venv / "bin" / "pytest", "-m", "large_project", *tests)


@nox.session
def lint(session: nox.Session) -> None:
    """Check the code with ruff and mypy, the import rules, and the docs with `doctorial check`."""
    install_everything(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("mypy", "--platform", "darwin", "--cache-dir", ".mypy_cache/darwin")  # finds calls that macOS lacks
    session.run("lint-imports", "--no-cache", "--no-logo")
    session.run("python", "docs/generate.py", "--check")
    session.run("doctorial", "check")


@nox.session
def generate(session: nox.Session) -> None:
    """Remake the parts of the manual that are generated from the code."""
    install(session, ["trainer"])
    session.run("python", "docs/generate.py")


@nox.session
def catalogs(session: nox.Session) -> None:
    """List anew the commands and flags of gcloud and the package managers, or of those named. Needs Debian."""
    install(session, [])
    programs = Path(session.create_tmp(), "programs").resolve()
    install_from_conda_forge(session, programs, "google-cloud-sdk", "conda", "mamba", "poetry")
    path = os.pathsep.join([session.bin, str(programs / "bin"), os.environ["PATH"]])
    session.run("python", "tests/conformance/make_catalogs.py", *session.posargs, env={"PATH": path})


@nox.session
def docs(session: nox.Session) -> None:
    """Build the site into site/, with warnings as errors."""
    install(session, ["site"])
    session.run("mkdocs", "build", "--strict", env={"NO_MKDOCS_2_WARNING": "1"})


@nox.session(venv_backend="venv")  # as for `references`
def bench(session: nox.Session) -> None:
    """Measure speed and memory: `nox -s bench -- NAME ARGS` runs tests/benchmarks/NAME.py, and no NAME runs all."""
    chosen = [session.posargs] if session.posargs else [[name] for name in BENCHMARKS.split()]
    names = {name for name, *_ in chosen}
    extras = ["trainer", "ray"] if "mutants" in names else ["trainer"]
    install(session, extras, "bench", *(names & {"peer"}))
    root = {"PYTHONPATH": str(PYPROJECT.parent)}
    for name, *arguments in chosen:
        session.run("python", f"tests/benchmarks/{name}.py", *arguments, env=root)
