"""`installed` gives exactly what it names."""

import json
import shutil

import pytest

from doctorial.machine import pythons


def test_a_new_environment_has_only_pip(desk):
    assert desk.run("pip list --format freeze | cut -d= -f1") == "pip\n"
    assert not desk.has("yaml")


def test_our_packages_come_with_their_needs_and_scripts_and_no_download(desk):
    installs = desk.provide("markdown-it-py>=3", "rich; python_version < '3'")
    assert installs.taken == ["markdown-it-py", "mdurl"]
    assert "markdown-it-py" in desk.run("markdown-it --version")
    assert not desk.has("rich")
    assert desk.index.asked == []


def test_a_namespace_leaks_no_siblings(desk):
    desk.provide("google-auth")
    assert desk.has("google.auth")
    assert not desk.has("google.cloud.storage")


def test_the_index_gives_only_what_ours_cannot(desk):
    desk.publish("mdurl", "99")
    desk.publish("pathspec", "99")
    desk.publish("hello", needs=["mdurl", "pathspec>=99"])
    assert desk.provide("hello").taken == ["mdurl"]
    assert desk.run("hello; pathspec") == "hello 1.0\npathspec 99\n"

    desk.index.asked.clear()
    desk.renew("second")
    desk.provide("hello")
    assert desk.has("hello")
    assert desk.index.asked == []


def test_a_missing_package_is_told_from_a_missing_index(desk):
    with pytest.raises(pythons.InstallError, match="absent") as missing:
        desk.provide("mdurl", "absent>=2")
    assert (missing.value.requirement, missing.value.gap_fix) == ("absent>=2", "")
    desk.cut_the_network()
    with pytest.raises(pythons.InstallError, match="cannot reach") as cut:
        desk.provide("absent")
    assert cut.value.gap_fix


def test_doctorial_is_never_looked_for_on_an_index(desk):
    desk.publish("doctorial", "99")
    with pytest.raises(pythons.InstallError):
        desk.provide("doctorial>=99")
    desk.publish("hello", needs=["doctorial"])
    desk.provide("hello")
    assert "run" in desk.run("doctorial --help")
    assert not [path for path in desk.index.asked if "doctorial" in path]


@pytest.mark.parametrize("spelling", [".[url]", "-e .[url]", "-r more/all.txt"])
def test_a_project_runs_from_the_copy_and_follows_its_own_file(desk, spelling):
    scripts = '[project.scripts]\ngreet = "greet:main"\n'
    desk.project(more=f'optional-dependencies.url = ["mdurl"]\n{scripts}')
    desk.write("more/all.txt", "-r inner.txt  # the rest\n")
    desk.write("more/inner.txt", "-e .[url]\n")
    copy = shutil.copytree(desk.folder, desk.root / "the copy")
    (copy / "src/greet/__init__.py").write_text("def main(): print('edited')")
    desk.provide(spelling, seen_at=copy)
    assert (
        desk.run("greet; python3 -c 'import mdurl, importlib.metadata as m; print(m.version(\"greet\"))'")
        == "edited\n2\n"
    )

    desk.project(more=f"optional-dependencies.url = []\n{scripts}")
    desk.renew("second")
    desk.provide(spelling, seen_at=copy)
    assert not desk.has("mdurl")
    assert desk.index.asked == []


def test_a_build_writes_nothing_in_the_project_and_what_it_makes_is_installed(desk):
    desk.write(
        "lib/setup.py", "import setuptools\nopen('made/v.py', 'w')\nsetuptools.setup(name='m', packages=['made'])"
    )
    desk.write("lib/made/__init__.py", "from . import v")
    before = sorted(desk.folder.rglob("*"))
    desk.provide("./lib")
    assert sorted(desk.folder.rglob("*")) == before
    assert desk.has("made")


def test_a_contained_build_writes_nothing_anywhere(desk, namespaces):
    stray = desk.root / "stray"
    desk.write(
        "setup.py", f"import setuptools\nopen({str(stray)!r}, 'w')\nsetuptools.setup(name='n', py_modules=['n'])"
    )
    desk.write("n.py", "")
    desk.provide(".", "msgspec", contain=True)
    assert desk.has("n, msgspec")
    assert not stray.exists()


def test_the_page_can_uninstall_without_harm_to_the_cache_or_the_project(desk):
    desk.project(more='dependencies = ["msgspec"]')
    desk.provide(".")
    desk.run("pip uninstall -y greet msgspec")
    assert not desk.has("msgspec")
    assert not desk.has("greet")
    desk.renew("second")
    desk.provide(".")
    assert desk.has("greet, msgspec")


@pytest.mark.parametrize("requirement", ["./absent", "-r absent.txt", ".."])
def test_a_wrong_path_is_named(desk, requirement):
    with pytest.raises(pythons.InstallError) as error:
        desk.provide(requirement)
    assert error.value.requirement == requirement


def test_credentials_reach_the_index_but_no_variable_or_file_that_lasts(desk, monkeypatch, python_cache):
    desk.index.login = "me:hush/99"
    desk.publish("private")
    desk.write("pip.conf", f"[global]\nindex-url = http://me:hush%2F99@{desk.address}/\n")
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(desk.folder / "pip.conf"))
    desk.provide("private")
    assert desk.has("private")
    assert "hush" not in desk.run("env; pip install absent", status=1)
    kept = [path for path in [desk.log, *python_cache.rglob("*")] if path.is_file() and path.stat().st_size < 1 << 16]
    assert not [path for path in kept if b"hush/99" in path.read_bytes() or b"hush%2F99" in path.read_bytes()]


def test_the_index_may_be_set_for_uv_alone(desk, monkeypatch):
    desk.publish("hello")
    desk.write("uv.toml", f'[[index]]\nurl = "http://{desk.address}/"\ndefault = true\n')
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_CONFIG_FILE", str(desk.folder / "uv.toml"))
    assert desk.variables()["PIP_INDEX_URL"] == f"http://{desk.address}/"
    desk.provide("hello")
    assert desk.has("hello")


def test_what_one_page_patches_is_whole_for_the_next(desk):
    desk.provide("mdurl")
    desk.run("echo 'raise ImportError' >> \"$(python3 -c 'import mdurl; print(mdurl.__file__)')\"")
    assert not desk.has("mdurl")
    desk.renew("second")
    desk.provide("mdurl")
    assert desk.has("mdurl")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_requirements_file_from_windows_is_read_as_pip_reads_it(desk, encoding):
    (desk.folder / "r.txt").write_bytes("# in C:\\\r\npathspec \\\r\n  >=0.1\r\n".encode(encoding))
    assert desk.provide("-r r.txt").taken == ["pathspec"]


@pytest.mark.parametrize(("origin", "is_offered"), [("archive_info", True), ("dir_info", False), ("vcs_info", False)])
def test_our_own_build_of_a_package_is_not_what_a_reader_gets(desk, monkeypatch, origin, is_offered):
    shutil.unpack_archive(wheel := desk.publish("mine"), site := desk.root / "site-packages", "zip")
    wheel.unlink()
    (site / "mine-1.0.dist-info/direct_url.json").write_text(json.dumps({origin: {}}))
    monkeypatch.syspath_prepend(site)
    desk.renew("second")
    desk.run("pip install mine", status=0 if is_offered else 1)
