"""The rows of a Hugging Face data set, through the `datasets` library."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from etils import epath

from trainer import files
from trainer.config.tuning import ExampleKeys
from trainer.data.columnar import table_rows
from trainer.data.rows import Row, data_library, read_file
from trainer.errors import InputError


def read_split(config: ExampleKeys, key: str, split: str) -> list[Row]:
    """The rows of hf_path's `split`, which the setting `key` named."""
    name = str(config.data_set)
    datasets = data_library("datasets", f"hf_path={name}")
    datasets.disable_progress_bars()
    # These ask other servers than the Hub, for nothing that is needed here: a usage count, and a preview's figures.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    with tempfile.TemporaryDirectory() as scratch:
        location = name
        if name.startswith("gs://"):  # the library finds splits only in local folders and on the Hub
            location = str(Path(scratch, "data_set"))
            _download(files.locate(name), Path(location))
        elif files.children(folder := files.locate(name)):
            location = str(folder)
        try:
            rows = _read(datasets, config, location, key, split, scratch)
        except InputError:
            raise
        except Exception as error:  # the library raises many classes, its own and those of its readers
            reason = str(error.__cause__ or error).strip().split("\n")[0][:300]
            raise InputError(
                f"hf_path={name}: cannot read {key}={split} ({reason}). Check that it is a folder or Hub name with "
                "rows in that split. A gated or private data set needs hf_access_token."
            ) from None
    if not rows:
        raise InputError(f"hf_path={name}: the split '{split}' is empty. Set {key} to one that has rows.")
    return rows


def _read(datasets: Any, config: ExampleKeys, location: str, key: str, split: str, scratch: str) -> list[Row]:
    name = str(config.data_set)

    def require_split(splits: Any) -> None:
        if split not in splits:
            raise InputError(f"hf_path={name} has no split '{split}'. Set {key} to one of: {', '.join(splits)}.")

    if Path(location, "dataset_dict.json").exists():  # written by save_to_disk
        require_split(saved := datasets.load_from_disk(location))
        table = saved[split]
    else:
        is_local = Path(location).is_absolute()
        options = {"name": config.hf_name, "token": config.hub_token, "cache_dir": scratch if is_local else None}
        by_split = datasets.load_dataset_builder(location, **options).config.data_files
        if by_split and split.isidentifier():
            require_split(by_split)
            # Our own readers know the line of a bad row, which the library does not.
            if is_local and all(path.endswith((".jsonl", ".parquet")) for path in by_split[split]):
                return [row for path in by_split[split] for row in read_file(path, path.replace(location, name, 1))]
        table = datasets.load_dataset(location, split=split, **options)
    rows = table_rows(table.with_format("arrow")[:])
    return [Row(f"{name}, split {split}, row {number}", fields) for number, fields in enumerate(rows, 1)]


def _download(folder: epath.Path, target: Path) -> None:
    if not (names := files.children(folder)):
        raise InputError(f"hf_path={folder}: there is no such folder, or it is empty. Check the path.")
    target.mkdir()
    with files.explained("read", folder):
        for name in names:
            if (folder / name).is_dir():
                _download(folder / name, target / name)
            else:
                (target / name).write_bytes((folder / name).read_bytes())
