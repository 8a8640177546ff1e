from pathlib import Path

import pytest

from doctorial.emulator.images.in_folder import InFolder
from doctorial.machine.layers import flatten


@pytest.mark.parametrize(
    "wanted",
    [
        "rm -rf @/var/lib/apt/lists/* @/*",
        "echo x >@/etc/motd 2>/dev/null; cd @/ && ln -sf @/usr/bin/env @/usr/bin/other",
        "pip install --target=@/opt/lib -r '@/app/a.txt' https://example.com/a/b ./c/d $HOME/e",
        "sed -i -e '/drop/d' @/etc/hosts | cut -d / -f 1 | awk '/a/'",
        "printf '#!/bin/sh' > @/usr/local/bin/tool",
    ],
)
def test_each_absolute_path_is_led_into_the_folder(tmp_path, wanted):
    rewritten = InFolder(tmp_path, Path("/ROOT")).rewrite(wanted.replace("@", ""))
    assert rewritten == wanted.replace("@", "/ROOT")


def test_the_systems_files_are_lent_and_only_changes_are_kept(tmp_path):
    for name in ("same", "gone", "changed"):
        (tmp_path / "lower/app").mkdir(parents=True, exist_ok=True)
        (tmp_path / "lower/app" / name).write_text(name)
    flatten([tmp_path / "lower"], tree := tmp_path / "tree")
    in_folder = InFolder(tree, tree)
    in_folder.rewrite("cat /etc/passwd")
    assert (tree / "etc/passwd").read_bytes() == Path("/etc/passwd").read_bytes()
    (tree / "app/gone").unlink()
    (tree / "app/changed").write_text(f"{tree}/app")
    (tree / "app/source.pth").write_text(f"{tree}/app/src")
    in_folder.finish()
    kept = {path.name: path.read_text() for path in tree.rglob("*") if path.is_file()}
    assert kept == {".wh.gone": "", "changed": "/app", "source.pth": "src"}
