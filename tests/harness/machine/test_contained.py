"""A machine in namespaces. test_surroundings.py runs these again as an ordinary user, and on other file systems."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from doctorial import processes
from doctorial.machine import Layout, View, flatten, machine_of, open_machine, sudo_script
from doctorial.processes.activity import is_idle
from doctorial.shell.terminal import _Spawn

pytestmark = pytest.mark.usefixtures("namespaces")


class Computer:
    """A folder with an awkward name and a home in it, and the machines that a test opens."""

    def __init__(self, folder, held):
        self.folder, self.home, self.held = folder, folder / "home", held

    def write(self, name, text="text"):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def open(self, name="own", *, pod=False, **more):
        layout = Layout(self.folder / name, "system" if pod else "everything", "box-0", is_root=pod, **more)
        self.held.callback((machine := open_machine(layout, contain=True)).close)
        machine.outside("/dev/shm/sudo").write_text(f"#!/bin/sh\n{sudo_script(machine, keep=['KEPT'])}\n")
        machine.outside("/dev/shm/sudo").chmod(0o755)
        return machine

    def start(self, machine, script, output=subprocess.DEVNULL, **options):
        variables = {"PATH": "/dev/shm:/usr/bin:/bin", "HOME": str(self.home), "HERE": str(self.folder)}
        launch = processes.detached(Path("/"), variables, output, output)
        return machine.start(["bash", "-ec", script], launch, folder="/", **options)

    def run(self, machine, script):
        with tempfile.TemporaryFile() as output:
            status = (child := self.start(machine, script, output)).wait(60)
            child.stop()
            output.seek(0)
            said = output.read().decode()
        assert status == 0, said
        return said.splitlines()


@pytest.fixture
def computer(site, tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "a, b: é\\").mkdir()
    (folder / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder / "home"))
    with contextlib.ExitStack() as held:
        yield Computer(folder, held)


def test_writes_last_only_in_shared_folders_and_in_the_machines_own(computer):
    real, results = computer.write("real"), computer.write("results/old").parent
    machine = computer.open(shared={"/results": results})
    computer.run(machine, 'echo new >"$HERE/real"; echo new >/results/new; rm /results/old')
    assert (real.read_text(), machine.outside(str(real)).read_text()) == ("text", "new\n")
    assert [path.name for path in results.iterdir()] == ["new"]
    machine.close()
    assert not (computer.folder / "own.work").exists()
    assert computer.run(computer.open(), 'cat "$HERE/real"') == ["new"]


def test_the_systems_folders_need_sudo(computer):
    script = """
    for folder in / /mnt /opt /etc /usr/local/bin; do
      if touch $folder/doctorial-test 2>/dev/null; then echo "$folder is open"; fi
      sudo touch $folder/doctorial-test
    done
    sudo mkdir -p /mnt/disks/a; sudo chown -R reader: /mnt/disks; touch /mnt/disks/a/file /tmp/a /var/tmp/a
    echo A=1 | sudo tee -a /etc/environment; whoami; sudo whoami
    """
    machine = computer.open()
    assert computer.run(machine, script) == ["A=1", "reader", "root"]
    machine.close()
    assert not Path("/etc/doctorial-test").exists()
    (computer.folder / "own/usr/local/bin/doctorial-test").unlink()  # no folder is left read-only


def test_sudo_has_its_flags_and_drops_variables(computer):
    script = """
    export A=1 KEPT=2; show='echo "$A,$KEPT,$B,$SUDO_USER"'
    sudo sh -c "$show"; sudo -nE sh -c "$show"; sudo --preserve-env=A B=3 sh -c "$show"
    sudo --preserve-env -u reader -- whoami; sudo -v; sudo -s echo 'a  b'; sudo absent || echo $?
    sudo yes | head -1; sudo sh -c 'exit 7' || echo $?
    """
    expected = [",2,,reader", "1,2,,reader", "1,2,3,reader", "reader", "a  b", "sudo: absent: command not found", "1"]
    assert computer.run(computer.open(), script) == [*expected, "y", "7"]


def test_credentials_are_not_in_view(computer, monkeypatch, site):
    secrets = [".ssh/id", ".config/gcloud/a", ".netrc", ".unheard-of/a", ".cache/huggingface/token", ".local/state/a"]
    for name in [*secrets, "dotfiles/aws/a", ".docker/config.json", "../key.json", "../out/key", "../out/mine/a"]:
        computer.write(f"home/{name}", "fake secret")
    for name in (".pyenv/a", ".docker/bin/a", "notes", "../out/mine/shown/a"):
        computer.write(f"home/{name}", "open")
    (computer.home / ".aws").symlink_to("dotfiles/aws")
    out = computer.folder / "out"
    monkeypatch.chdir(computer.folder)  # the names of the variables' files may not hold a colon
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    monkeypatch.setenv("KUBECONFIG", "absent:out/key")
    (site.root / "bin").symlink_to(computer.home / ".docker/bin")
    monkeypatch.setenv("PATH", f"{site.root}/bin")
    machine = computer.open(shared={str(out): out}, hidden=[out / "mine"], visible=[out / "mine/shown"])
    script = """
    if sudo umount -l "$HERE/out/key" 2>/dev/null; then echo unmounted; fi
    cd "$HERE"; sudo grep -rh . home out key.json 2>/dev/null || true
    """
    assert computer.run(machine, script) == ["open"] * 4


def test_other_runs_and_sockets_are_out_of_reach(computer, site, monkeypatch):
    earlier = tempfile.mkdtemp(prefix="doctorial-run-")
    monkeypatch.chdir(computer.folder)
    with socket.socket(socket.AF_UNIX) as agent, socket.socket(socket.AF_UNIX) as client:
        agent.bind("agent")
        agent.listen()
        machine = computer.open()
        monkeypatch.chdir(machine.outside(str(computer.folder)))
        assert client.connect_ex("agent") != 0
        monkeypatch.chdir(site.root)
    tempfile.mkdtemp(prefix="doctorial-run-")
    site.wait_for(lambda: not list(machine.outside(tempfile.gettempdir()).glob("doctorial-run-*")))
    assert not machine.outside(earlier).exists()


def test_a_pod_sees_the_system_its_layers_and_what_it_is_given(computer):
    computer.write("image/app/main.py", "main\n")
    computer.write("unseen")
    shown, log = computer.write("shown", "shown\n"), computer.write("log", "")
    pod = computer.open(pod=True, layers=[computer.folder / "image"], visible=[shown], shared={"/dev/log-file": log})
    script = """
    cat /app/main.py "$HERE/shown"; ls "$HERE"; ls -A /mnt; hostname; getent ahostsv4 box-0 localhost | head -1
    if (echo >"$HERE/shown") 2>/dev/null; then echo written; fi
    echo ended >/dev/log-file; touch /a; tar -cf /a.tar --owner 123 -C / a; tar -xf /a.tar -C /tmp
    """
    *said, address = computer.run(pod, script)
    assert (said, address.split()[0]) == (["main", "shown", "shown", "box-0"], "127.0.0.1")
    assert log.read_text() == "ended\n"


def test_a_closed_machine_is_a_layer_with_its_deletions(computer):
    for name in ("src/a", "app/old", "app/kept", "tmp/again/old"):
        computer.write(f"image/{name}")
    layers = [computer.folder / "image", computer.folder / "own"]
    machine = computer.open(pod=True, layers=layers[:1])
    computer.run(machine, "rm -r /src /app/old /tmp/again; mkdir /tmp/again; touch /tmp/again/new")
    machine.close()
    script = "ls -d /sr[c] 2>/dev/null || true; ls -A /app; ls -A /tmp/again"
    assert computer.run(computer.open("next", pod=True, layers=layers), script) == ["kept", "new"]
    machine = computer.open(pod=True, layers=layers[:1])
    assert computer.run(machine, script) == ["kept", "new"]
    machine.close()
    flatten(layers, flat := computer.folder / "flat")
    assert sorted(str(path.relative_to(flat)) for path in flat.rglob("*") if path.is_file()) == [
        "app/kept",
        "tmp/again/new",
    ]


def test_a_view_hides_paths_and_leaves_its_folder_alone(computer):
    for name in ("project/a/ignored", "project/a/page", "project/.git/real", "upper/.git/made"):
        computer.write(name)
    view = View(computer.folder / "project", computer.folder / "upper", ["a/ignored", ".git", "absent/too"])
    said = computer.run(computer.open(views={"/copy": view}), "cd /copy; find -mindepth 1 | sort; rm a/page; touch a/b")
    assert said == ["./.git", "./.git/made", "./a", "./a/page"]
    assert sorted(path.name for path in (view.lower / "a").iterdir()) == ["ignored", "page"]


def test_links_lead_the_harness_nowhere_else(computer):
    real = computer.write("real")
    pod = computer.open(pod=True)
    (identity,) = computer.run(pod, 'ln -s "$HERE/real" /a; ln -s ../../../.. /b; readlink /proc/self/ns/mnt')
    assert not pod.outside("/a").exists()
    assert not pod.outside(f"/b{real}").exists()
    assert machine_of(identity) is pod
    pod.close()
    assert machine_of(identity) is None


def test_statuses_signals_and_descendants_are_as_outside(computer, site):
    machine = computer.open()
    launch = processes.detached(Path("/"), {}, subprocess.DEVNULL, subprocess.DEVNULL)
    assert [machine.start([name], launch, folder="/").wait() for name in ("absent", "/etc/hosts")] == [127, 126]
    child = computer.start(machine, "(setsid sleep 601 &); exec sleep 600")
    below = psutil.Process(child.keeper.pid).children
    site.wait_for(lambda: sum(process.name() == "sleep" for process in below(recursive=True)) == 2)
    started = below(recursive=True)
    assert psutil.Process(child.pid).cmdline() == ["sleep", "600"]
    child.send_signal(signal.SIGTERM)
    assert child.wait() == 143
    site.wait_for(lambda: not any(site.is_running(process.pid) for process in started))

    busy, done = (computer.start(machine, script, linger=True) for script in ("sleep 600 &", "true"))
    assert (busy.wait(), done.wait(), is_idle(busy), is_idle(done)) == (0, 0, False, True)


def test_no_process_of_the_harness_goes_by_the_name_python(computer):
    said = computer.run(computer.open(), "cat /proc/[0-9]*/comm /proc/[0-9]*/cmdline")
    assert "doctorial" in said
    assert not any("python" in line for line in said)


def test_a_terminal_has_a_name_and_job_control(computer):
    terminals = []

    def launch(keeper, descriptor):
        terminals.append(_Spawn(keeper, descriptor, env={"PATH": "/usr/bin:/bin"}, timeout=60))
        return terminals[0]

    child = computer.open().start(["bash", "--norc", "-i"], launch, folder="/")
    (terminal,) = terminals
    terminal.sendline(
        f"{sys.executable} -c 'import os; os.openpty()' && tty >/dev/tty && sh -c 'echo $((6*7)); exec cat'"
    )
    terminal.expect(r"(?s)/dev/tty\d+\s.*42")  # its number may hold a 42 too
    terminal.sendcontrol("z")
    terminal.expect("Stopped")
    terminal.sendline("kill -9 %1; wait; exit 5")
    terminal.sendline("exit 5")
    assert child.wait(60) == 5
    child.stop()
    terminal.close()


def test_a_host_sees_its_containers_processes_and_lends_them_folders(computer, site):
    host = computer.open()
    computer.run(host, "mkdir /tmp/lent")
    container = computer.open("container", pod=True, parent=host, shared={"/data": host.outside("/tmp/lent")})
    child = computer.start(container, "exec sleep 600 3>/data/device")
    site.wait_for(host.outside("/tmp/lent/device").exists)
    computer.run(host, "sudo kill $(sudo find /proc/[0-9]*/fd -lname /data/device 2>/dev/null | cut -d/ -f3)")
    assert child.wait(60) == 143


def test_a_machine_ends_with_a_harness_that_is_killed(computer, site):
    program = """if True:
        import pathlib, sys
        from doctorial import machine, processes
        opened = machine.open_machine(machine.Layout(pathlib.Path(sys.argv[1]), "system", "a", True), contain=True)
        child = opened.start(["sleep", "600"], processes.detached("/", {}, 1, 2), folder="/")
        print(child.pid, flush=True)
        child.wait()
    """
    with subprocess.Popen([sys.executable, "-c", program, computer.folder / "own"], stdout=subprocess.PIPE) as harness:
        command = int(harness.stdout.readline())
        started = [process.pid for process in psutil.Process(harness.pid).children(recursive=True)]
        os.kill(harness.pid, signal.SIGKILL)
    assert command in started
    site.wait_for(lambda: not any(map(site.is_running, started)))
