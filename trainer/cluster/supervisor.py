"""A job's driver, on the head: it keeps a command running on a slice until that ends by itself."""

from __future__ import annotations

import argparse
import fcntl
import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainer import files
from trainer.cluster import entry, job_marks, preflight, terminal
from trainer.cluster.job_data import JobData
from trainer.errors import Failure, InputError
from trainer.path_log import Use


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m trainer.cluster.supervisor")
    parser.add_argument("--tpu")
    parser.add_argument("--max_restarts", type=int, default=100)
    parser.add_argument("--force", action="store_true")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not command:
        parser.error("give the command after `--`")
    prefix, region, types = map(_setting, ("TRAINER_PREFIX", "TRAINER_REGION", "TRAINER_TPU_TYPES"))
    if (tpu_type := arguments.tpu or types.split(",")[0]) not in types.split(","):
        raise InputError(f"this cluster has no {tpu_type}. It has {types}: pass one as --tpu, or add it and restart.")

    runtime_env = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env", {})
    job = job_marks.fingerprint(command, tpu_type, runtime_env, Path.cwd())
    mark = job_marks.Mark(prefix, job)
    files.require_bucket("TRAINER_PREFIX", mark.path)
    with _only_copy(job):
        data = JobData(command, runtime_env.get("env_vars", {}), Path.cwd(), mark.path.parent)
        if not arguments.force and (when := mark.read()):
            if not (change := data.change_since(when, mark.data)):
                print(f"nothing to do: this job finished at {when}, as {mark.path} records. --force runs it again.")
                return
            print(f"this job finished at {when}, but {change}, so it runs again")
        mark.clear()  # or a failure now would pass for that earlier success
        preflight.warn_of_distant_buckets([prefix, *command], region)
        if re.search(r"base_output_directory=(?!['\"]?(gs://|\$))", " ".join(command)):
            terminal.warn(f"base_output_directory is not in a bucket, so it goes with the slice. Use {prefix}/runs.")
        restarts, uses = _keep_running(command, tpu_type, arguments.max_restarts)
        mark.write(tpu_type, restarts, data.record(uses))


def _setting(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"{name} is not set on this cluster. Start it from a config that update-configs made.")
    return os.environ[name]


@contextmanager
def _only_copy(job: str) -> Iterator[None]:
    """Refuse a second copy of a job, which would overwrite the first's checkpoints. All drivers run on the head."""
    with Path(tempfile.gettempdir(), f"trainer-job-{job}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("the same job is already running. `trainer.cluster list-jobs` shows it.") from None
        yield


def _keep_running(command: list[str], tpu_type: str, max_restarts: int) -> tuple[int, list[Use]]:
    """Returns the number of restarts, and the paths that the last attempt used."""
    import ray

    from trainer.cluster import slices

    ray.init(address=os.environ.get("RAY_ADDRESS", "auto"), log_to_driver=False, logging_level=logging.ERROR)
    restarts = 0
    while True:
        print(f"waiting for a {tpu_type} slice")
        name = None
        try:
            with slices.reserve(tpu_type) as reserved:
                name = reserved.name
                print(f"running on {terminal.count(len(reserved.nodes), 'host')} of {name}")
                uses = slices.run(reserved, command, {"TRAINER_RESTARTS": str(restarts)})
            print(f"finished on {name}, after {terminal.count(restarts, 'restart')}")
            return restarts, uses
        except slices.HostLost:
            if name is None:  # it went before the command began
                continue
            if restarts == max_restarts:
                raise Failure(f"lost {name}, and --max_restarts is {max_restarts}. Resubmit to resume.") from None
            restarts += 1
            print(f"lost {name}, so the job starts again on all hosts (restart {restarts} of {max_restarts})")


if __name__ == "__main__":
    entry.run("trainer.ray_run", main)
