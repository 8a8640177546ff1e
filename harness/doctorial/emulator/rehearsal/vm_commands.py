"""`tpu-vm ssh` and `scp` in a rehearsal: skips reach into the command, and a large slice's job is only admitted."""

from doctorial.commands.nested import flag_places
from doctorial.emulator.gke.memory import ALWAYS_TRIED
from doctorial.emulator.rehearsal.checking import refuses_on_vms
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.skip_rules import Skipper
from doctorial.emulator.stand_ins.call import Call
from doctorial.syntax import parse_until_error
from doctorial.tools import Parsed


def adapt_login(record: Record, call: Call, parsed: Parsed) -> None:
    if parsed.path[-2:] not in (("tpu-vm", "ssh"), ("tpu-vm", "scp")) or parsed.problems:
        return
    names = (word.rpartition("@")[2].partition(":")[0] for word in parsed.arguments)
    vm = next(filter(None, map(record.cloud.vms.by_name.get, names)), None)
    command = parsed.value("--command") if "--command" in parsed.given else ""
    is_large = vm and vm.shape.hosts > ALWAYS_TRIED and parsed.value("--worker").lower() == "all"
    if vm and is_large and record.settings.workloads and (command or ":" in parsed.arguments[-1]):
        _replace(call, "--worker", "0")
        call.ledger.note("not checked", f"all but the first worker of the TPU VM {vm.name}", "a rehearsal")
        if command and not parse_until_error(command)[1]:
            _replace(call, "--command", "false" if refuses_on_vms(record, call, command) else "true")
            record.note("not run", call.tool, f"the command for all workers of {vm.name}", "admitted, and not run")
            record.outputs.add_addresses(command)
            record.outputs.has_vm_job = True
    elif command:
        _replace(call, "--command", Skipper(record.settings.skip, may_lack=record.is_rehearsed).rewritten(command))


def _replace(call: Call, flag: str, value: str) -> None:
    for index, offset in list(flag_places(call.words, flag)):
        call.words[index] = call.words[index][:offset] + value
