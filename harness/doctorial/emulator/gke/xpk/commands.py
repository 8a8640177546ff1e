"""xpk: the table of what is modelled."""

from doctorial.emulator.gke.xpk import cluster_commands
from doctorial.emulator.gke.xpk.common import VERSION, say
from doctorial.emulator.gke.xpk.create import create
from doctorial.emulator.gke.xpk.workloads import delete, list_workloads
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn


def version(call: Call) -> None:
    say(call, f"xpk_version: {VERSION}")


SUBMIT = """--workload --command --tpu-type --num-slices --priority --max-restarts --docker-name --docker-image
    --base-docker-image --script-dir --env --env-file --enable-debug-logs --termination-grace-period-seconds
    --ttl-seconds-after-finished --on-demand --reservation --spot --flex --use-parallel-containers --storage
    --output-manifest-file --dry-run"""
ON_HOSTS = """--device-type --num-nodes --restart-on-exit-codes --ramdisk-directory --mtc-enabled --debug-dump-gcs
    --use-pathways"""
PATHWAYS = "--headless --pathways-gcs-location --max-slice-restarts --server-image --proxy-server-image"
# Most of these reach the manifest, but nothing here acts on them.
NO_EFFECT = "--docker-image-pull-secret --colocated-python-sidecar-image --use-vertex-tensorboard --experiment-name"
PATHWAYS_SERVERS = """--custom-pathways-server-args --custom-pathways-worker-args --custom-pathways-proxy-server-args
    --elastic-slices"""
FILTERS = "--filter-by-job --filter-by-status"
HANDLERS = {
    "workload create": Handler(create, f"{SUBMIT} {ON_HOSTS}", f"{NO_EFFECT} --deploy-stacktrace-sidecar --scheduler"),
    "workload create-pathways": Handler(create, f"{SUBMIT} {PATHWAYS}", f"{NO_EFFECT} {PATHWAYS_SERVERS}"),
    "workload list": Handler(list_workloads, f"{FILTERS} --wait-for-job-completion --timeout"),
    "workload delete": Handler(delete, f"{FILTERS} --workload --force"),
    "version": Handler(version),
    **cluster_commands.HANDLERS,
}
STAND_IN = StandIn(
    HANDLERS,
    "[XPK] ",
    "--cluster --project --zone --namespace --quiet",
    ignored="--project-number --skip-validation --dependency-auto-download",
)
