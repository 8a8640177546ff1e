"""python3 -m trainer.ray_run"""

import argparse
import os

from trainer.cluster import entry
from trainer.errors import InputError


def main() -> None:
    from trainer.cluster import configs, dashboard, jobs, options

    parser = argparse.ArgumentParser(
        prog="python3 -m trainer.ray_run",
        usage="%(prog)s [options] -- COMMAND ...",
        description="Run a command on a Ray cluster, with this folder and its dependencies, and follow its log.",
        allow_abbrev=False,
    )
    parser.add_argument("--address", help=f"an open dashboard (default: $RAY_ADDRESS, or port {dashboard.PORT} here)")
    options.add_cluster(parser)
    options.add_job(parser)
    arguments = options.parse(parser)
    if arguments.config is not None or arguments.region is not None:
        if arguments.address:
            raise InputError("pass --address, --config or --region, and only one of them.")
        return jobs.run(arguments, configs.choose(arguments.config, arguments.region, arguments.folder))
    address = arguments.address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS")
    if address and not address.startswith(("http://", "https://")):
        raise InputError(f"'{address}' is not a dashboard's address, such as http://127.0.0.1:{dashboard.PORT}.")
    return jobs.run(arguments, address or f"http://127.0.0.1:{dashboard.PORT}")


if __name__ == "__main__":
    entry.run("trainer.ray_run", main)
