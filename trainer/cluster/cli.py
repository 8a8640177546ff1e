"""The commands of `python3 -m trainer.cluster`."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from trainer.cluster import configs, dashboard, lifecycle, options, preflight, shells, status, tpu_processes
from trainer.cluster.configs import Cluster
from trainer.errors import InputError, nearest

Arguments = argparse.Namespace


def main() -> int | None:
    arguments = options.parse(_parser())
    if arguments.command and not arguments.takes_command:
        raise InputError(f"{arguments.name} runs no command. Remove `--` and what follows.")
    return arguments.action(arguments)


def _cluster(arguments: Arguments) -> Cluster:
    cluster = configs.choose(arguments.config, arguments.region, arguments.folder)
    known = cluster.tpu_types
    if (wanted := getattr(arguments, "tpu_type", None)) is not None and wanted not in known:
        hint = f" Did you mean {nearest(wanted, known)}?" if known else ""
        raise InputError(f"{cluster.path} has no TPU type '{wanted}'.{hint}")
    return cluster


def _update_configs(arguments: Arguments) -> None:
    from trainer.cluster import rendering

    rendering.update(arguments.folder, check=arguments.check)


def _check_config(arguments: Arguments) -> None:
    preflight.check(cluster := _cluster(arguments))
    print(f"{cluster.path} is ready to start")


def _submit_job(arguments: Arguments) -> None:
    from trainer.cluster import jobs

    jobs.run(arguments, _cluster(arguments))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m trainer.cluster", description="Manage a Ray cluster of TPU slices.", allow_abbrev=False
    )
    options.add_cluster(parser)
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")

    def add(
        name: str, does: str, action: Callable[[Arguments], int | None], *, asks: bool = False, runs: bool = False
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=does, description=does, allow_abbrev=False)
        command.set_defaults(action=action, takes_command=runs)
        options.add_cluster(command)
        if asks:
            command.add_argument("--yes", "-y", action="store_true", help="go ahead without asking")
        return command

    add("update-configs", "make each region's config from the template", _update_configs).add_argument(
        "--check", action="store_true", help="write nothing, and fail if a config is out of date"
    )
    add("list-configs", "list the configs", lambda a: configs.show_all(a.folder))
    add("check-config", "check a config, and its image, secrets and bucket", _check_config)

    add("start-cluster", "start the head", lambda a: lifecycle.start(_cluster(a)))
    add("stop-cluster", "delete the head and every TPU", lambda a: lifecycle.stop(_cluster(a), yes=a.yes), asks=True)
    add("restart-cluster", "stop, then start", lambda a: lifecycle.restart(_cluster(a), yes=a.yes), asks=True)

    add("get-status", "show the machines and the autoscaler's view", lambda a: status.show(_cluster(a)))
    add("list-jobs", "list the jobs", lambda a: status.list_jobs(_cluster(a), as_json=a.json)).add_argument(
        "--json", action="store_true", help="as JSON, with whole commands"
    )
    options.add_job(add("submit-job", "run the command after `--`, as trainer.ray_run does", _submit_job, runs=True))

    monitor = add(
        "monitor-cluster",
        "count slices, chips and jobs",
        lambda a: status.monitor(_cluster(a), a.samples, a.interval, a.wandb_project if a.wandb else None),
    )
    monitor.add_argument(
        "--samples", type=options.whole_number(0), default=1, help="0 goes on until Ctrl-C (default: 1)"
    )
    monitor.add_argument(
        "--interval", type=options.whole_number(1), default=60, help="seconds between samples (default: 60)"
    )
    monitor.add_argument("--wandb", action="store_true", help="log to Weights & Biases too")
    monitor.add_argument("--wandb-project", default="ray-clusters", help="(default: ray-clusters)")

    logs = add(
        "show-logs", "print the autoscaler's log", lambda a: shells.show_logs(_cluster(a), a.tail, follow=a.follow)
    )
    logs.add_argument("--tail", type=options.whole_number(0), default=100, metavar="LINES", help="(default: 100)")
    logs.add_argument("--follow", "-f", action="store_true", help="go on until Ctrl-C")

    add(
        "open-dashboard", "forward the dashboard here", lambda a: dashboard.hold_open(_cluster(a), a.port)
    ).add_argument(
        "--port",
        type=options.whole_number(0, 65535),
        default=dashboard.PORT,
        help="0 takes any free one (default: 8265)",
    )

    shell = "open a shell, or run the command after `--`, on"
    add("ssh-head", f"{shell} the head", lambda a: shells.on_head(_cluster(a), a.command), runs=True)
    ssh = add("ssh-tpu", f"{shell} a TPU", lambda a: shells.on_tpu(_cluster(a), a.tpu, a.worker, a.command), runs=True)
    ssh.add_argument("tpu", help="a TPU's name, or the internal address of one of its hosts")
    ssh.add_argument("--worker", help="a host's number, or `all` with a command")

    for cleaner in (
        add(
            "clean-tpu-processes",
            "end the processes that hold the chips",
            lambda a: tpu_processes.clean(_cluster(a), a.tpu_type, dry_run=a.dry_run, yes=a.yes),
            asks=True,
        ),
        add(
            "clean-preempted-tpus",
            "delete the TPUs that were preempted",
            lambda a: lifecycle.clean_preempted(_cluster(a), a.tpu_type, dry_run=a.dry_run, yes=a.yes),
            asks=True,
        ),
    ):
        cleaner.add_argument("--dry-run", action="store_true", help="only list them")
        cleaner.add_argument("--tpu-type", metavar="TYPE", help="only on TPUs of this type")
    return parser
