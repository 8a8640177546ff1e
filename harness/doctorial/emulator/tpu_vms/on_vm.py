"""Takes the calls of stand-ins that come from a TPU VM's worker."""

from doctorial.emulator.containers.on_vm import run_on_vm
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.tpu_vms.vms import WORKER_VARIABLE, Vms

GCLOUD_GROUPS = ("storage", "logging")


def intercept(call: Call) -> int | None:
    """The status of a call that differs on a VM, or None for one that does not."""
    name, _, number = call.environment.get(WORKER_VARIABLE, "").partition(" ")
    if not (vm := call.service(Vms).by_name.get(name)):
        return None
    engine = call.service(Vms).engine(vm, worker := int(number))
    return run_on_vm(call, engine, vm.docker[worker], GCLOUD_GROUPS, "a TPU VM")
