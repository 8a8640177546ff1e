"""A machine that is only a folder, and the flattening of layers."""

import os
import subprocess

from doctorial import processes
from doctorial.machine import Layout, flatten, open_machine


def test_paths_lead_into_the_folder_and_a_closed_one_is_a_layer(site):
    script = site.write("cat /app/data > /results/copy; rm /app/data; echo a > /tmp/a\n", "image/app/run.sh")
    text, own, results = script.read_text(), site.root / "own", site.root / "results"
    site.write("data", "image/app/data")
    results.mkdir()
    layout = Layout(own, "system", "a", is_root=True, layers=[site.root / "image"], shared={"/results": results})
    machine = open_machine(layout, contain=False)
    launch = processes.detached(site.root, os.environ, subprocess.DEVNULL, subprocess.DEVNULL)
    assert machine.start(["sh", "-ec", machine.localise(". /app/run.sh")], launch, folder="/app").wait() == 0
    assert machine.outside("/results/copy").read_text() == "data"
    machine.close()

    flatten([*layout.layers, own], flat := site.root / "flat")
    files = {str(path.relative_to(flat)): path.read_text() for path in flat.rglob("*") if not path.is_dir()}
    assert files == {"app/run.sh": text, "tmp/a": "a\n"}
    assert script.with_name("data").exists()


def test_flattening_never_writes_through_a_link(site):
    real = site.write("real", "real/file")
    site.write("new", "upper/folder/file")
    (site.root / "lower").mkdir()
    (site.root / "lower/folder").symlink_to(real.parent)
    flatten([site.root / "lower", site.root / "upper"], site.root / "flat")
    assert (real.read_text(), (site.root / "flat/folder/file").read_text()) == ("real", "new")
