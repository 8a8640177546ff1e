"""Parquet files and Hugging Face data sets, in folders. test_hub.py has those on a Hub."""

import json
import shutil
import sys

import pytest

from trainer.config.tuning import ExampleKeys
from trainer.data.data_sets import read_split
from trainer.data.rows import read_rows
from trainer.errors import InputError


def fields(rows):
    return [row.fields for row in rows]


def read(folder, split):
    return read_split(ExampleKeys(hf_path=str(folder)), "train_split", split)


def write_parquet(path, rows):
    import pyarrow.parquet

    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


@pytest.fixture
def rows(chats):
    return fields(read_rows(f"{chats}/train.jsonl"))


def test_parquet_gives_the_rows_of_json_lines(rows, tmp_path):
    write_parquet(tmp_path / "rows.parquet", rows)
    found = read_rows(f"{tmp_path}/rows.parquet")
    assert fields(found) == rows
    assert found[2].place.endswith("rows.parquet, row 3")


def test_a_broken_parquet_file_is_refused(tmp_path):
    (tmp_path / "rows.parquet").write_text("{}")
    with pytest.raises(InputError, match=r"rows.parquet: not a Parquet file"):
        read_rows(f"{tmp_path}/rows.parquet")


def test_a_missing_library_is_answered_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(InputError, match=r"pip install '.\[trainer,data\]'"):
        read("owner/name", "train")


def test_a_folder_gives_its_splits_and_slices_of_them(rows, tmp_path):
    write_parquet(tmp_path / "data/train_sft-00000-of-00002.parquet", rows[:5])
    write_parquet(tmp_path / "data/train_sft-00001-of-00002.parquet", rows[5:9])
    write_parquet(tmp_path / "data/test-00000-of-00001.parquet", [])
    assert fields(read(tmp_path, "train_sft")) == rows[:9]
    with pytest.raises(InputError, match=r"has no split 'train'. Set train_split to one of: .*train_sft"):
        read(tmp_path, "train")
    with pytest.raises(InputError, match=r"the split 'test' is empty. Set train_split"):
        read(tmp_path, "test")
    (tmp_path / "data/test-00000-of-00001.parquet").unlink()
    assert fields(read(tmp_path, "train_sft[3:7]")) == rows[3:7]


def test_a_bad_line_in_a_folder_is_reported_with_its_file_and_line(chats, tmp_path):
    shutil.copy(chats / "test.jsonl", tmp_path)
    (tmp_path / "train.jsonl").write_text('{"messages": []}\n{"messages": \n')
    with pytest.raises(InputError, match=r"train.jsonl:2: not valid JSON"):
        read(tmp_path, "train")


def test_other_formats_go_through_the_library(rows, tmp_path):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_list(rows)).save_to_disk(tmp_path / "saved")
    (tmp_path / "array").mkdir()
    (tmp_path / "array/train.json").write_text(json.dumps(rows, indent=2))
    assert fields(read(tmp_path / "saved", "train")) == fields(read(tmp_path / "array", "train")) == rows


def test_a_data_set_and_a_pattern_are_read_from_the_bucket(launch, upload, base, rows, tmp_path):
    write_parquet(tmp_path / "rows.parquet", [*rows[:4], {"messages": None}])
    upload("set/data/train-00000-of-00001.parquet", (tmp_path / "rows.parquet").read_bytes())
    run = f"load_parameters_path={base}", "base_output_directory=out", "run_name=r"
    for source in ("hf_path=gs://demo/set", "hf_train_files=gs://demo/set/*/train-*.parquet"):
        [(status, log)] = launch("sft", *run, source)
        assert 'gs://demo/set/data/train-00000-of-00001.parquet, row 5: the row has no "messages"' in log
        assert status == 2
