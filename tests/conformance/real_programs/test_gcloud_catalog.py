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


def test_the_list_has_the_names_of_this_gcloud(programs):
    release, listing = make_catalogs.gcloud(Path(programs["gcloud"]).resolve().parents[1])
    assert len(listing) > 10_000
    if release != version_of("gcloud"):
        pytest.skip(f"the list is of {version_of('gcloud')}: `nox -s catalogs -- gcloud` makes one of {release}")
    for path, (commands, flags) in listing.items():
        known = {name for depth in range(len(path) + 1) for name in entry_for("gcloud", path[:depth]).flags}
        assert set(entry_for("gcloud", path).commands) == set(commands), path
        assert entry_for("gcloud", path).flags.keys() <= flags.keys() <= known, path


def test_gcloud_refuses_just_the_lines_with_a_sure_slip(lint):
    ours = {line: not any(slip.is_sure for slip in read_listed("gcloud", line.split()).slips) for line in LINES}
    assert {line: verdict["success"] for line, verdict in lint(LINES).items()} == ours
