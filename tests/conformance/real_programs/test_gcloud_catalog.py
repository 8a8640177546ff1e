"""The real gcloud judges our list of its names."""

from pathlib import Path

import pytest

from doctorial.tools.catalog import entry_for, version_of
from doctorial.tools.listed import read_listed
from tests.conformance import make_catalogs
from tests.conformance.real_programs.test_gcloud_parser import lint

__all__ = ["lint"]
pytestmark = pytest.mark.real_programs
LINES = """\
compute networks create n --subnet-mdoe=custom
compute networks create n --subnet_mode=custom
compute networks create n --subnet-mod=custom
compute networks create n --Subnet-mode=custom
compute networks create n --subnet-mode=custom --no-enable-ula-internal-ipv6 --http-timeout=5
compute tpus tpu-vm list --zones=z
compute instances create vm --no-address --machine-type m
compute instance list
pubsub topics create t --lables=a=b
pubsub topics create t --labels=a=b
auth print-refresh-token""".splitlines()


def test_no_name_of_this_gcloud_is_taken_for_a_slip(programs):
    """When a newer release fails this, `nox -s catalogs -- gcloud` remakes the list."""
    release, listing = make_catalogs.gcloud(Path(programs["gcloud"]).resolve().parents[1])
    assert len(listing) > 10_000
    unlisted = []
    for path, (commands, flags) in listing.items():
        entries = [entry_for("gcloud", path[:depth]) for depth in range(len(path) + 1)]
        if all(entries):  # a new command is judged among the names of its group
            known = {*entries[-1].commands, *(name for entry in entries for name in entry.flags)}
            unlisted += [[*path, name] for name in (*commands, *flags) if name not in known]
    assert not [words for words in unlisted if any(slip.is_sure for slip in read_listed("gcloud", words).slips)]
    if release == version_of("gcloud"):
        assert not unlisted
        for path, (commands, flags) in listing.items():
            entry = entry_for("gcloud", path)
            assert {*entry.commands, *entry.flags} <= {*commands, *flags}, path


def test_gcloud_refuses_just_the_lines_with_a_sure_slip(lint):
    ours = {line: not any(slip.is_sure for slip in read_listed("gcloud", line.split()).slips) for line in LINES}
    assert {line: verdict["success"] for line, verdict in lint(LINES).items()} == ours
