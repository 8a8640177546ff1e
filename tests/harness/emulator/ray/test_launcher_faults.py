"""What `ray up` and its kin do with a config that would not work. None of these gets as far as starting Ray."""

import pytest

from tests.harness.emulator.ray import configs

pytestmark = [pytest.mark.ray, pytest.mark.slow]
GOOD = configs.config()


def changed(section, **values):
    return {section: GOOD[section] | values}


def head(**node):
    return changed("available_node_types", head={"resources": {}, "node_config": {"disks": [configs.BOOT_DISK]} | node})


@pytest.fixture(autouse=True)
def needs_ray(reader):
    pytest.importorskip("ray")
    reader.reopen(installed=configs.INSTALLED)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"max_wrokers": 2}, "max_wrokers"),
        (changed("provider", project_id="other"), "The project is demo-project"),
        (changed("provider", availability_zone="us-east5-z"), "Unknown zone"),
        (head(machineType="n2-standard-7"), "n2-standard-7' does not exist"),
        ({"cluster_name": "My_Cluster"}, "Invalid name"),
        (changed("docker", image=f"{configs.IMAGE}0"), 'node:10" was not found'),
        ({"initialization_commands": [configs.INSTALL_DOCKER]}, f"gcloud auth configure-docker {configs.REGISTRY}"),
        ({"initialization_commands": GOOD["initialization_commands"][1:]}, "The boot image has no Docker"),
        ({"setup_commands": ["gcloud secrets versions access 1 --secret wrod"]}, "Did you mean word?"),
    ],
)
def test_a_bad_config_fails_ray_up(reader, changes, says):
    configs.prepare(reader, configs.config(**changes))
    assert says in reader.fails("ray up -y cluster.yaml")
    assert reader.session.unmodelled() == []


@pytest.mark.parametrize(
    "changes",
    [
        {"provider": {"type": "external", "module": "absent.Provider"}, "worker_setup_commands": []},
        {"docker": {}},
        {"setup_commands": ["pkill --version || true", "false"]},
    ],
)
def test_what_is_not_modelled_fails_and_is_recorded(reader, changes):
    configs.prepare(reader, configs.config(**changes))
    assert "not modelled" in reader.fails("ray up -y cluster.yaml")
    assert len(reader.session.unmodelled()) == 1


def test_a_cluster_that_is_not_up_cannot_be_reached(reader):
    configs.prepare(reader)
    assert "Head node of cluster (demo) not found" in reader.fails("ray dashboard cluster.yaml")
    reader.ok("ray get-auth-token --generate")
    assert "Failed to connect to Ray" in reader.fails("ray job submit --address http://localhost:8265 -- true")


def test_status_takes_no_config(reader):
    configs.prepare(reader)
    assert "unexpected extra argument (cluster.yaml)" in reader.fails("ray status cluster.yaml", 2)
