"""Submitting a command through Ray's Jobs API, and following it to its end."""

from __future__ import annotations

import argparse
import asyncio
import logging
import os
import re
import secrets
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trainer.cluster import dashboard, environment, programs, terminal
from trainer.cluster.configs import Cluster
from trainer.cluster.shapes import shape
from trainer.errors import Failure, InputError

_USES_DEVICES = re.compile(
    r"(^|[\s/])python[\d.]* (-\w )*-m trainer\.(pretrain|sft|distill|rl|convert|decode|evaluate)\b"
)
_SECONDS_TO_STOP = 30


class JobFailed(Failure):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = 1 if not status else status if status > 0 else 128 - status


def run(arguments: argparse.Namespace, target: Cluster | str) -> None:
    """`target` is a cluster to open a tunnel to, or a dashboard's address."""
    request = describe(arguments)
    if isinstance(target, str):
        _submit(target, request, wait=not arguments.no_wait)
    else:
        with dashboard.tunnel(target) as (address, _):
            _submit(address, request, wait=not arguments.no_wait)


def describe(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of Ray's `submit_job`."""
    if not arguments.command:
        raise InputError("there is no command. Put it last, after `--`, as in: -- python3 hello.py")
    if not arguments.working_dir.is_dir():
        raise InputError(f"--working_dir {arguments.working_dir} is not a folder.")
    if arguments.no_project_deps and arguments.extra:
        raise InputError("--extra would be ignored with --no_project_deps. Remove one.")
    if arguments.submission_id is not None and not re.fullmatch(r"\w[\w.-]{0,99}", arguments.submission_id, re.ASCII):
        raise InputError("--submission_id takes up to 100 letters, digits, '_', '.' and '-'.")
    variables = environment.variables(arguments.env_vars)
    project = None if arguments.no_project_deps else arguments.working_dir
    packages = environment.requirements(project, arguments.extra, arguments.pip_deps)
    command = programs.as_command(arguments.command)
    return {
        "entrypoint": shlex.join(_supervisor(arguments) + command),
        "submission_id": arguments.submission_id or f"job-{time.strftime('%m%d-%H%M%S')}-{secrets.token_hex(2)}",
        "metadata": {"command": shlex.join(command)},
        "runtime_env": {
            "working_dir": str(arguments.working_dir.absolute()),
            "excludes": [".env"],
            "env_vars": {"PYTHONUNBUFFERED": "1"} | variables,
            **({"pip": {"packages": packages, "pip_check": False}} if packages else {}),
        },
    }


def _supervisor(arguments: argparse.Namespace) -> list[str]:
    """What goes before a command that is for a slice."""
    if arguments.tpu is None and not _USES_DEVICES.search(" ".join(arguments.command)):
        if arguments.force or arguments.max_restarts is not None:
            raise InputError("--force and --max_restarts are for a job on a slice. Add --tpu TYPE, or remove them.")
        return []
    words = ["python3", "-m", "trainer.cluster.supervisor"]
    if arguments.tpu is not None:
        try:
            shape(arguments.tpu)
        except ValueError as error:
            raise InputError(f"--tpu: {error}.") from None
        words.append(f"--tpu={arguments.tpu}")
    if arguments.max_restarts is not None:
        words.append(f"--max_restarts={arguments.max_restarts}")
    return [*words, *["--force"] * arguments.force, "--"]


@contextmanager
def _explained(what: str) -> Iterator[None]:
    import aiohttp
    from ray.exceptions import RayError

    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, RuntimeError, ValueError, KeyError, RayError, aiohttp.ClientError) as error:
        last_line = (str(error).strip(" .\n") or type(error).__name__).splitlines()[-1]  # of the server's traceback
        raise Failure(f"{what}\n{last_line[:500]}") from None


def _submit(address: str, request: dict[str, Any], *, wait: bool) -> None:
    # The client prefers these to the address that it is given, and they may name another cluster.
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        os.environ.pop(name, None)
    os.environ["no_proxy"] = f"127.0.0.1,localhost,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    logging.disable(logging.INFO)
    job = request["submission_id"]
    absent = f"no Ray dashboard answers at {address}. Run open-dashboard, or pass --config or --region."
    with _explained(absent):
        try:
            client = JobSubmissionClient(address)
        except AuthenticationError:  # with no token at all, this comes before any connection
            raise Failure(dashboard.WRONG_TOKEN if dashboard.is_reachable(address.rstrip("/")) else absent) from None
    with _explained(f"the job {job} was not submitted:"):
        client.submit_job(**request)
    lost = f"lost contact with the cluster. The job may still be running: see `ray job logs --follow {job}`."
    with _explained(lost):
        try:
            print(f"submitted {job}")
            if wait:
                _follow(client, job)
        except KeyboardInterrupt:
            _stop(client, job)
            raise


def _follow(client: Any, job: str) -> None:
    shown = 0

    async def stream() -> None:
        nonlocal shown
        repeated = shown  # each connection starts from the top
        async for text in client.tail_job_logs(job):
            news, repeated = text[repeated:], max(repeated - len(text), 0)
            shown += len(news)
            print(news, end="", flush=True)

    while not (info := client.get_job_info(job)).status.is_terminal():
        if info.status == "RUNNING":
            asyncio.run(stream())
        time.sleep(0.3)
    sys.stdout.write(client.get_job_logs(job)[shown:])
    if info.status == "STOPPED":
        raise Failure(f"the job {job} was stopped.")
    if info.status == "FAILED" and info.driver_exit_code is None:  # it never ran, so the reason is in no log
        raise Failure(f"the job {job} could not run:\n" + "\n".join((info.message or "").strip().splitlines()[-12:]))
    if info.status == "FAILED":
        raise JobFailed(f"the job {job} failed with status {info.driver_exit_code}.", info.driver_exit_code)
    print(f"the job {job} succeeded")


def _stop(client: Any, job: str) -> None:
    print(f"\nstopping {job}")
    client.stop_job(job)
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while not client.get_job_status(job).is_terminal():
        if time.monotonic() > deadline:
            terminal.warn(f"{job} has not stopped yet. Check it with list-jobs.")
            return
        time.sleep(0.3)
