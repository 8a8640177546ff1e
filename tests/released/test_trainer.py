"""What the trainer of release 0.1.0 stored still opens.

That release wrote all of trainer-0.1.0.tar.xz, on the emulated cluster, so never make it again with a later one.
`bucket/` is part of gs://demo-bucket after the commands below. `exports/` has that release's `trainer.convert` of the
checkpoints, and `metrics.txt` what its `trainer.metrics` printed. The one edit: the RAM disk's path reads /local in
the backup, whose hashes follow that.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.trainer.cluster import TIERS, Cluster, events
from trainer.cluster.job_marks import Mark

RUNS = "gs://demo-bucket/runs"
MODEL = """base_emb_dim=4 base_mlp_dim=4 base_num_decoder_layers=1 base_num_query_heads=1 base_num_kv_heads=1
    head_dim=4 per_device_batch_size=2 max_target_length=32"""
# Of this run, the checkpoint of step 2 and the metrics are kept. The run `lora` is `trainer.sft` on that checkpoint.
PLAIN = "run_name=plain steps=5 checkpoint_period=2"
# Of this one, only the replicator's backup of the RAM disks is kept.
TIERED = f"run_name=tiered steps=3 {TIERS} local_checkpoint_period=2 multi_tier_checkpointing_backup_interval_steps=2"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("trainer-0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def cluster(stored, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), installed=["doctorial[trainer]"])
    try:
        cluster.ok(f"gcloud storage cp --recursive {stored}/bucket/* gs://demo-bucket/")
        yield cluster
    finally:
        cluster.session.close()


@pytest.fixture
def assert_exports_as(cluster, stored, tmp_path):
    def compare(checkpoint, name, tolerance=0.0):
        cluster.ok(
            f"python3 -m trainer.convert load_parameters_path={RUNS}/{checkpoint} base_output_directory={tmp_path}"
        )
        found = safetensors.numpy.load_file(cluster.session.machine.outside(f"{tmp_path}/model.safetensors"))
        expected = safetensors.numpy.load_file(stored / "exports" / f"{name}.safetensors")
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            np.testing.assert_allclose(found[key], values, rtol=0, atol=tolerance, err_msg=key)

    return compare


def test_a_checkpoint_has_the_parameters_that_were_saved(assert_exports_as):
    assert_exports_as("plain/checkpoints/2/items", "plain_2")


def test_training_resumes_from_a_checkpoint_and_ends_where_the_release_did(cluster, assert_exports_as):
    cluster.train(PLAIN, model=MODEL)
    cluster.succeeds()
    assert "resumed after step 2," in cluster.log()
    assert_exports_as("plain/checkpoints/4/items", "plain_4", tolerance=1e-4)  # processors round differently


def test_training_resumes_from_a_backup_of_the_ram_disks(cluster, assert_exports_as):
    cluster.train(TIERED, model=MODEL)
    cluster.succeeds()
    assert [(event["step"], event["tier"]) for event in events(cluster.log(), "restore")] == [(2, "backup")]
    assert_exports_as("tiered/checkpoints/2/items", "tiered_2")


def test_an_adapter_finds_its_base_and_merges_with_it(assert_exports_as):
    assert_exports_as("lora/checkpoints/2/model_params merge_lora=true", "lora_2", tolerance=1e-6)


def test_metrics_give_the_same_summary(cluster, stored):
    said = cluster.ok(f"python3 -m trainer.metrics base_output_directory={stored}/bucket/runs run_name=plain plot=none")
    assert said.split() == (stored / "metrics.txt").read_text().split()


def test_a_finished_ray_job_is_still_finished(stored):
    assert Mark(f"{stored}/bucket/ray", "job").read() == "2026-12-30T04:48:47Z"
