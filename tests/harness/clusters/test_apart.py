"""The emulator that plays a real cluster: its tools use its APIs, and its faults reach them."""

import subprocess

import pytest

pytestmark = pytest.mark.real_path
CONNECT = "gcloud container clusters get-credentials demo-cluster --location us-east5-a --project demo-project"


def test_a_fault_stops_the_requests_of_a_tool_that_is_called_by_its_path(real, cloud):
    def run(script):
        variables = cloud.environment | {"PATH": f"{cloud.stand_ins}:{cloud.environment['PATH']}"}
        return subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True, timeout=60)

    assert run(real.submit("true")).returncode == 0
    assert "server: https://127.0.0.1:" in run("cat ~/.kube/config").stdout
    for fault, says in {"offline": "Unable to connect to the server", "expired": "Unauthorized"}.items():
        (cloud.faults / fault).touch()
        assert says in run(CONNECT).stderr
        assert says in run("kubectl delete jobset job").stderr
        (cloud.faults / fault).unlink()
    assert cloud.jobsets() == ["job"]
    assert run("kubectl delete jobset job").returncode == 0
    assert cloud.jobsets() == []
