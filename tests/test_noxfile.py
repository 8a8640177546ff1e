import shlex
from types import SimpleNamespace

import pytest

import noxfile


@pytest.fixture
def tutorials(tmp_path, monkeypatch):
    """Calls the session in one lasting environment, and gives what it installed."""
    monkeypatch.chdir(noxfile.PYPROJECT.parent)

    def call(arguments):
        installed = []
        session = SimpleNamespace(
            posargs=shlex.split(arguments),
            venv_backend="virtualenv",
            virtualenv=SimpleNamespace(location=tmp_path),
            run_install=lambda *command, **_: installed.append(command[-1]) or "",
            run=lambda *_, **__: None,
        )
        noxfile.tutorials.func(session)
        return installed

    return call


@pytest.mark.parametrize("arguments", ["", "--variant Pathways", "docs", "sft ray_cluster", "--keep ray_cluster.md"])
def test_ray_is_installed_when_its_tutorial_may_run(tutorials, arguments):
    assert tutorials(arguments) == [".[trainer,ray]"]


@pytest.mark.parametrize("arguments", ["rl_multihost", "--keep sft", "--jobs=2 sft", "--archive docs lora"])
def test_no_other_tutorial_waits_for_ray(tutorials, arguments):
    assert tutorials(arguments) == [".[trainer]"]


def test_a_second_run_installs_nothing(tutorials):
    calls = [tutorials(arguments) for arguments in ("sft", "sft", "ray_cluster", "sft", "")]
    assert calls == [[".[trainer]"], [], [".[trainer,ray]"], [], []]
