"""A skipped installer may bring any program, but not a slip for a known one."""

import pytest


@pytest.mark.parametrize(("program", "causes"), [("xkp", ["page"]), ("kubcetl", ["page"]), ("hopper", [])])
def test_a_slip_fails_after_a_skipped_installer(site, program, causes):
    site.write("clusters: {rehearsal: {kind: emulated, rehearse: {skip: [curl]}}}", "doctorial.yaml")
    site.step(f"curl https://example.invalid/install.sh | sh\n{program} version")
    assert [failure["cause"] for failure in site.run(cluster="rehearsal").failures] == causes
