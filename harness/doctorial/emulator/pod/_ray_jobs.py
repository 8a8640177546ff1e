"""Tells the emulator what becomes of Ray's jobs. `ray/jobs.py` is the other end."""

import json
import os
import time
from typing import Any

import _ray_machine


def tell(news: str, *details: str) -> str:
    return _ray_machine.ask(news, json.dumps([os.environ.get("DOCTORIAL_HOST", ""), *details]), "ray-jobs")


def wait_as_a_reader(*names: str) -> None:
    """For the end of the jobs that are about to be stopped. With no names, that is all."""
    while tell("must-wait", *names):
        time.sleep(0.1)


def patch_store(module: Any) -> None:
    put = module.JobInfoStorageClient.put_info

    async def put_and_tell(self: object, job_id: str, job_info: Any, overwrite: bool = True, **options: object) -> bool:
        is_new = await put(self, job_id, job_info, overwrite, **options)
        if is_new or overwrite:
            tell("changed", job_id, job_info.status.value, (job_info.message or "")[:500])
        return is_new

    module.JobInfoStorageClient.put_info = put_and_tell


def patch_commands(module: Any) -> None:
    run, client = module.submit.callback, module.JobSubmissionClient
    submit, stop = client.submit_job, client.stop_job

    def submit_and_tell(self: object, **options: object) -> str:
        tell("left-running", name := submit(self, **options))
        return name

    def run_and_tell(**options: object) -> object:
        client.submit_job = submit_and_tell if options["no_wait"] else submit
        return run(**options)

    def stop_when_a_reader_would(self: object, job_id: str) -> object:
        wait_as_a_reader(job_id)
        return stop(self, job_id)

    module.submit.callback, client.stop_job = run_and_tell, stop_when_a_reader_would
