"""Tells when a command in a guest fails, or would, for a lack of the emulator's."""

from collections.abc import Sequence
from pathlib import Path

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.images.image import Image
from doctorial.emulator.machines.guest import Guest
from doctorial.emulator.stand_ins.call import Call

TAIL_BYTES = 4096


class Tail(bytearray):
    def add(self, output: bytes) -> None:
        self.extend(output)
        del self[:-TAIL_BYTES]


def tail_of(log: Path) -> bytes:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - TAIL_BYTES, 0))
        return file.read()


def require_known_command(image: Image, arguments: Sequence[str]) -> None:
    """For a container that leaves its image's ENTRYPOINT in place."""
    if image.is_ready_made and image.pulled_as and (not arguments or arguments[0].startswith("-")):
        raise NotModelled(f"the ENTRYPOINT or CMD of {image.pulled_as}", "Give the container a command.")


def report_gap(call: Call, guest: Guest, status: int, output: Tail, subject: str) -> None:
    if status and (gap := guest.gap(bytes(output), subject)):
        call.ledger.note_gap(str(gap), gap.fix)
