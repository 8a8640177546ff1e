"""`docker run --detach` ends with 0 whatever becomes of its container, so that is a workload, to be judged."""

from dataclasses import replace

from doctorial.emulator.containers.engine import Container
from doctorial.results.workloads import Workload


class Detached(list[Container]):
    """Those of all machines."""

    def workloads(self) -> list[Workload]:
        return [as_workload(container) for container in list(self)]


def as_workload(container: Container) -> Workload:
    """Most are servers or idle shells, so nobody waits for one to end."""
    names = f"container-{container.id[:12]}", container.name, "docker"
    logs = dict(zip(("stdout", "stderr"), container.logs, strict=True))
    if (status := container.status) is None:
        return Workload(*names, "running", logs=logs, is_server=True)
    if container.was_stopped or not status:
        return Workload(*names, "deleted" if container.was_stopped else "succeeded", logs=logs)
    telling = "stderr" if container.has_complained else "stdout"
    failed = Workload(*names, "failed", f"its container exited with status {status}", logs=logs, failed_host=telling)
    return replace(failed, reason=str(gap), fix=gap.fix, cause="gap") if (gap := container.gap) else failed
