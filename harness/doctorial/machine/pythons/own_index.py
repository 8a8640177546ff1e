"""Our own packages as an index that uv resolves against. Its wheels hold only metadata: see take.py."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.machine.cache import cached, key_of
from doctorial.machine.pythons import accelerators, take
from doctorial.machine.pythons.interpreters import OWN
from doctorial.machine.pythons.ours import distributions, editable_packages, fingerprint, is_unreleased

SIMPLE, LEFT_OUT, SPARED, OVERRIDES = "simple", "left-out", "spared", "overrides.txt"
NOTHING = "0+left.out"  # the version of the empty wheel that takes an accelerator package's place
PURE = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
FILL = 'import runpy, sysconfig; runpy.run_path({take!a})["fill"](sysconfig.get_path("purelib"))'


def own_index() -> Path:
    left_out = accelerators.DEVICES, accelerators.LIBRARIES, accelerators.SPARED
    return cached("index", key_of(fingerprint(), take.__file__, left_out), _build)


def _build(folder: Path) -> None:
    offered = set()
    for name, info in distributions().items():
        # A reader's pip would not find the author's own build.
        if name == "doctorial" or not is_unreleased(info):
            with contextlib.suppress(FileNotFoundError):  # system packages often have no list of their files
                offered.add(_offer(folder / SIMPLE, name, info))
    # A CUDA build of PyTorch in our environment cannot be imported without its libraries.
    libraries = [name for name in accelerators.LIBRARIES if name not in offered]
    _offer_nothing(folder / LEFT_OUT, [*accelerators.DEVICES, *libraries])
    _offer_nothing(folder / SPARED, [name for name in accelerators.SPARED if name not in offered])


def _offer_nothing(folder: Path, names: Sequence[str]) -> None:
    folder.mkdir()
    for name in names:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {NOTHING}\n"
        stem = f"{name.replace('-', '_')}-{NOTHING}"
        _write_wheel(folder, stem, {"METADATA": metadata.encode(), "WHEEL": PURE.encode()}, {})
    (folder / OVERRIDES).write_text("".join(f"{name}=={NOTHING}\n" for name in names))


def _offer(index: Path, name: str, info: Path) -> str:
    (info / "RECORD").stat()
    metadata = {part: (info / part).read_bytes() for part in ("METADATA", "WHEEL")}
    if (info / "entry_points.txt").exists():
        metadata["entry_points.txt"] = (info / "entry_points.txt").read_bytes()
    stem = f"{name}-{info.stem.partition('-')[2]}"
    packages = list(map(str, editable_packages())) if name == "doctorial" else []
    source = {"name": f"{stem}.dist-info", "info": str(info), "python": OWN.version, "packages": packages}
    marker = f"#{json.dumps(source)}\n{FILL.format(take=take.__file__)}\n"
    page = index / re.sub(r"_+", "-", name)
    wheel = _write_wheel(page, stem, metadata, {f"{take.MARKER}{name}.pth": marker.encode()})
    (page / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>\n')
    return page.name


def _write_wheel(folder: Path, stem: str, metadata: Mapping[str, bytes], others: Mapping[str, bytes]) -> Path:
    """It keeps the tags of the original, by which uv tells whether another Python can use it."""
    import zipfile

    tags = re.findall(r"^Tag: *([^-\s]+)-([^-\s]+)-(\S+)", metadata["WHEEL"].decode(), re.MULTILINE)
    tag = "-".join(".".join(dict.fromkeys(part)) for part in zip(*tags, strict=True)) or "py3-none-any"
    files = {**others, **{f"{stem}.dist-info/{name}": data for name, data in metadata.items()}}
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel := folder / f"{stem}-{tag}.whl", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return wheel
