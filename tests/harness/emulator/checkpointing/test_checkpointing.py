"""RAM disks and the replicator, driven by a shell script that speaks the replicator's protocol."""

import pytest

from tests.harness.emulator.reader import CHECKPOINTING, WITH_RAM_DISK, node

HOST = r"""
printf '%s\n' 'job-name: run' 'framework: orbax' "node-rank: $TPU_WORKER_ID" 'nodes: 2' "peers-per-node: $PEERS" \
    'backup-interval-steps: 10' > /local/draft
mv /local/draft /local/replicator.yaml
until [ ! -e /local/replicator.yaml ] && ls /local/*.restore > /dev/null 2>&1; do sleep .02; done
cat /local/*.restore/state 2> /dev/null || echo nothing
for step in $(echo $STEPS | cut -d : -f $((TPU_WORKER_ID + 1))); do
    mkdir /local/draft; echo "step $step of host $TPU_WORKER_ID" > /local/draft/state; mv /local/draft /local/$step
done
"""


@pytest.fixture
def cluster(reader):
    reader.write({"tiers.yaml": CHECKPOINTING, "app/host.sh": HOST})
    reader.ok("gcloud container clusters get-credentials $GKE_CLUSTER --project $PROJECT_ID --location $ZONE")
    return reader


@pytest.fixture
def applied(cluster):
    cluster.ok("kubectl apply -f tiers.yaml")
    return cluster


def run(reader, steps="", peers=1):
    """Save these steps (`HOST0:HOST1` if they differ), and return what each host was given to restore."""
    image = "$SLICE --base-docker-image $BASE_IMAGE --script-dir app --mtc-enabled --ramdisk-directory /local"
    return [lines[0] for lines in reader.outputs(f"STEPS='{steps}' PEERS={peers} bash host.sh", image)]


def restored(step):
    return [f"step {step} of host 0", f"step {step} of host 1"]


def replicator_log(reader):
    query = "resource.labels.namespace_name=gke-managed-checkpointing resource.labels.container_name=replication-worker"
    return reader.ok(f"gcloud logging read '{query}' --project $PROJECT_ID --format 'value(textPayload)'")


def test_a_configuration_is_applied_listed_and_deleted(cluster):
    name = "checkpointconfiguration.checkpointing.gke.io"
    assert cluster.ok("kubectl apply -f tiers.yaml") == f"{name}/tiers created\n"
    assert cluster.ok("kubectl apply -f - < tiers.yaml") == f"{name}/tiers unchanged\n"
    assert cluster.ok("kubectl get cpc tiers -n other -o jsonpath={.spec.inMemoryVolumeSize}") == "1Gi"
    assert cluster.ok("kubectl delete -f tiers.yaml") == f'{name} "tiers" deleted\n'
    assert "NotFound" in cluster.fails("kubectl delete -f tiers.yaml")
    assert cluster.ok("kubectl delete -f tiers.yaml --ignore-not-found; kubectl wait --for=delete cpc/tiers") == ""


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("inMemoryVolumeSize", "inMemoryVolumSize", 'tiers.yaml:7: the manifest is invalid: unknown field "spec.inMem'),
        ("1Gi", "1GB", "tiers.yaml:7: the manifest is invalid: spec.inMemoryVolumeSize: '1GB' is not a size"),
        ("1Gi", "1024", "spec.inMemoryVolumeSize must be a string"),
        ("demo-bucket", "", "tiers.yaml:6: the manifest is invalid: spec.cloudStorageBucketName is required"),
        ("demo-bucket", "gs://demo-bucket", "without gs://"),
        ("Exists", "exists", "tiers.yaml:11: the manifest is invalid: operator must be"),
        ("gke.io/v1", "gke.io/v2", "no matches for kind"),
        ("name: tiers", "name: Tiers", "metadata.name must be"),
        ("  nodeSelector", "\tnodeSelector", "error parsing tiers.yaml:8"),
        (CHECKPOINTING, "[1]", "apiVersion and kind must be set"),
        (CHECKPOINTING, "", "no objects"),
        (CHECKPOINTING, "{apiVersion: v1, kind: Service}", "not modelled"),
    ],
)
def test_a_bad_manifest_is_refused_at_its_line(cluster, old, new, says):
    cluster.write({"tiers.yaml": CHECKPOINTING.replace(old, new)})
    assert says in cluster.fails("kubectl apply -f tiers.yaml")
    assert cluster.ok("kubectl get cpc -o name") == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ct5p-hightpu-4t", "ct6e-standard-4t", "the node has ct5p-hightpu-4t"),
        ("google.com/tpu", "nvidia.com/gpu", "does not tolerate the taint google.com/tpu"),
        ("demo-bucket", "other-bucket", 'the bucket "other-bucket"'),
    ],
)
def test_a_configuration_that_gives_no_disk_is_named_as_the_cause(cluster, old, new, cause):
    cluster.ok("kubectl apply -f -", CHECKPOINTING.replace(old, new))
    cluster.submit("true", WITH_RAM_DISK)
    assert cause in cluster.ended().reason


def test_pods_wait_for_their_ram_disks_until_a_configuration_is_applied(cluster):
    cluster.submit("true", WITH_RAM_DISK)
    assert "no CheckpointConfiguration is applied" in cluster.ended().reason
    assert cluster.ok("kubectl get pods").count("ContainerCreating") == 2
    assert "FailedMount" in cluster.ok("kubectl describe pods")
    cluster.ok("kubectl apply -f tiers.yaml")
    assert cluster.ended().state == "succeeded"


def test_a_ram_disk_outlives_pods_and_sessions_but_not_its_node_or_configuration(applied):
    look = "cat /local/note 2> /dev/null || echo empty"
    applied.outputs("echo host-$TPU_WORKER_ID > /local/note", WITH_RAM_DISK)
    applied.session.close()
    applied.open()
    assert applied.outputs(look, WITH_RAM_DISK) == [["host-0"], ["host-1"]]
    applied.ok(f"kubectl delete node {node(0)}")
    assert applied.outputs(look, WITH_RAM_DISK) == [["empty"], ["host-1"]]
    applied.ok("kubectl delete cpc tiers; kubectl apply -f tiers.yaml")
    assert applied.outputs(look, WITH_RAM_DISK) == [["empty"], ["empty"]]


def test_gcluster_mounts_the_same_disks(applied):
    applied.outputs("echo kept > /local/note", WITH_RAM_DISK)
    applied.ok(
        """gcluster job submit --name other --project $PROJECT_ID --location $ZONE --cluster $GKE_CLUSTER \
        --compute-type $COMPUTE_TYPE --topology $TOPOLOGY --image $BASE_IMAGE --await-job-completion \
        --gke-mtc-enabled --gke-mtc-ramdisk-dir=/tmp/ramdisk --command 'grep kept /tmp/ramdisk/note'"""
    )


def test_the_newest_step_that_every_host_saved_is_restored(applied):
    assert run(applied, "1 2 3:1 2") == ["nothing", "nothing"]
    assert run(applied) == restored(2)


@pytest.mark.parametrize(("peers", "step", "source"), [(1, 12, "in-cluster checkpoint 12"), (0, 10, "backup '")])
def test_a_lost_node_is_made_good_by_its_peer_or_else_the_backup(applied, peers, step, source):
    run(applied, "5 10 12", peers)
    assert "Successful: backup for step 10 to backup/gcs/" in replicator_log(applied)
    assert applied.ok("gcloud storage ls 'gs://demo-bucket/run/*/*.meta'").count("run-s10-") == 2
    applied.ok(f"kubectl delete node {node(1)}")
    assert run(applied, peers=peers) == restored(step)
    assert f"Restoring from {source}" in replicator_log(applied)


@pytest.mark.parametrize(("hosts", "step"), [("0", 12), ("[01]", 10)])
def test_a_damaged_copy_is_passed_over_with_a_warning(applied, hosts, step):
    run(applied, "10 12")
    damage = f"case $TPU_WORKER_ID in {hosts}) for file in /local/*.data/state; do echo oops > $file; done;; esac"
    applied.outputs(damage, WITH_RAM_DISK)
    assert run(applied) == restored(step)
    assert "WARNING: passing over run-s12-n0-w0.meta" in replicator_log(applied)


def test_a_ram_disk_that_is_too_small_fails_the_workload(cluster):
    cluster.ok("kubectl apply -f -", CHECKPOINTING.replace("1Gi", "'30'"))
    with pytest.raises(AssertionError, match="is full: a checkpoint takes 17 bytes"):
        run(cluster, "1 2")


def test_a_save_that_ends_after_its_node_is_lost_is_neither_kept_nor_replicated(applied):
    """A lost node's pod is killed a moment after its disk is erased. The test plays the hosts, to write in between."""
    run(applied, "1")
    driver = applied.session._cloud.scheduler.runner.driver
    driver.mount("127.0.0.1:1")
    for rank, disk in enumerate(driver.disks.values()):
        request = f"{{job-name: run, framework: orbax, node-rank: {rank}, nodes: 2, peers-per-node: 1}}"
        (disk.folder / "replicator.yaml").write_text(request)
    driver.replicate()
    applied.ok(f"kubectl delete node {node(1)}")
    for rank, disk in enumerate(driver.disks.values()):
        (disk.folder / "2").mkdir(parents=True)
        (disk.folder / "2/state").write_text(f"step 2 of host {rank}\n")
    driver.replicate()
    driver.unmount()
    assert applied.outputs("ls /local", WITH_RAM_DISK)[1] == ["jax-init-info.txt"]
    assert run(applied) == restored(1)
