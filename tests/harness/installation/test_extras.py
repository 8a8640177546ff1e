import json
import shlex
import sys
from importlib import metadata

import pytest

from doctorial.installation.extras import install_command

METADATA = """Name: doctorial
Version: 1
Requires-Dist: pyyaml>=6
Requires-Dist: not-installed-anywhere>=2; extra == 'trainer'
Requires-Dist: pytest; extra == 'trainer'
"""
PIP = [sys.executable, "-m", "pip", "install"]
PACKAGES = ["not-installed-anywhere>=2", "pytest"]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    def install(origin=None, installer="pip"):
        info = tmp_path / "packages" / "doctorial-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(METADATA)
        (info / "INSTALLER").write_text(f"{installer}\n")
        if origin is not None:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(info.parent)
        return metadata.distribution("doctorial")

    return install


def words(distribution):
    return shlex.split(install_command(distribution, "trainer"))


def test_after_a_git_url_it_names_that_commit(installed):
    vcs = {"vcs": "git", "commit_id": "abc123"}
    origin = {"url": "https://example.com/d.git", "vcs_info": vcs, "subdirectory": "in"}
    assert words(installed(origin)) == [
        *PIP,
        "doctorial[trainer] @ git+https://example.com/d.git@abc123#subdirectory=in",
    ]


def test_after_a_wheel_it_names_that_file(installed, tmp_path):
    (wheel := tmp_path / "it's here.whl").touch()
    assert words(installed({"url": wheel.as_uri(), "archive_info": {}})) == [*PIP, f"{wheel}[trainer]"]


def test_an_editable_install_by_uv_stays_so(installed, tmp_path):
    command = words(installed({"url": tmp_path.as_uri(), "dir_info": {"editable": True}}, "uv"))
    assert command == ["uv", "pip", "install", "--python", sys.executable, "--editable", f"{tmp_path}[trainer]"]


@pytest.mark.parametrize("origin", [None, [], {"url": 3}, {"url": "file:///gone/doctorial.whl"}])
def test_with_no_source_to_go_back_to_it_never_asks_an_index_for_our_name(installed, origin):
    assert words(installed(origin)) == [*PIP, *PACKAGES]


def test_a_tutorial_that_needs_the_extra_is_refused_before_anything_runs_but_can_be_planned(site, installed):
    installed()
    outcome = site.run("convert_checkpoint", cluster="emulated")
    assert (outcome.status, outcome.steps) == (2, [])
    assert "convert_checkpoint.md:" in outcome.said
    assert "needs the trainer extra, which is not installed (missing: not-installed-anywhere)" in outcome.said
    assert site.command("plan", "convert_checkpoint").status == 0


def test_another_projects_trainer_is_its_own(site, installed):
    installed()
    site.write("print('trained')", "trainer/fit.py")
    site.write("", "trainer/__init__.py")
    site.step("python3 -m trainer.fit")
    assert site.run(cluster="emulated").status == 0
