"""Ray clusters that a page starts on a real profile. The quick tests send its provider's requests without Ray."""

import sys
from pathlib import Path

import pytest
import yaml

from doctorial.machine.pythons import provide
from tests.harness.clusters.test_real_machines import AT, CLEAN, colleague, go_on, listed, start_and_pause
from tests.harness.emulator.ray import configs

pytestmark = pytest.mark.real_path

# `python provider.py head|worker|relabel NAME`, with Google's client library as Ray uses it. It is given Google's own
# addresses, unless DIRECT is set, and cannot look up any host but loopback.
PROVIDER = """
import os, socket, sys

look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *more: look_up(host, *more) if host == "127.0.0.1" else sys.exit(f"not {host}")

import httplib2
from googleapiclient.discovery import build

class SignedIn(httplib2.Http):
    def request(self, uri, method="GET", body=None, headers=None, **more):
        return super().request(uri, method, body, {**(headers or {}), "authorization": "Bearer test"}, **more)

def client(api, version, path=""):
    own = {"api_endpoint": os.environ[f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{api.upper()}"] + path}
    return build(api, version, http=SignedIn(proxy_info=None), client_options=own if "DIRECT" in os.environ else None)

role, name = sys.argv[1:]
labels, at = {"ray-cluster-name": "demo", "ray-node-type": role}, {"project": "demo-project", "zone": "us-east5-a"}
nodes, parent = client("tpu", "v2").projects().locations().nodes(), "projects/demo-project/locations/us-east5-a"
nodes.list(parent=parent).execute()
if role == "worker":
    node = {"acceleratorType": "v5p-8", "runtimeVersion": "v2-alpha-tpuv5", "labels": labels}
    nodes.create(parent=parent, nodeId=name, body=node).execute()
    sys.exit()
instances = client("compute", "v1", "compute/v1/").instances()
if role == "head":
    disk = {"boot": True, "initializeParams": {"sourceImage": "ubuntu"}}
    vm = {"name": name, "machineType": "zones/us-east5-a/machineTypes/n2-standard-4", "disks": [disk], "labels": labels}
    instances.insert(**at, body=vm).execute()
else:
    instances.setLabels(**at, instance=name, body={"labels": labels | {"ray-node-type": "head"}}).execute()
"""


@pytest.fixture
def elsewhere(real, site, cloud):
    """Makes a node from another machine: the cluster's head, or a colleague's laptop."""
    pytest.importorskip("googleapiclient")
    real.pages = {"page.md": {"installed": ["google-api-python-client"]}}
    real.profile()
    script = site.write(PROVIDER, "provider.py")
    return lambda role, name: colleague(cloud, f"DIRECT=1 '{sys.executable}' '{script}' {role} {name}")


def machines(cloud):
    return sorted(listed(cloud, "instances") | listed(cloud))


def test_the_head_and_the_workers_that_it_makes_count_and_go_but_older_nodes_stay(real, site, cloud, elsewhere):
    real.profile(max_chip_hours=0.037)  # 4 chips for 33.3 seconds, of which 30.5 are kept for stopping
    elsewhere("worker", "orphan")
    run = start_and_pause(site, "export PYTHONPATH=src\npython3 provider.py head ours")
    elsewhere("worker", "scaled-up")
    site.wait_for(lambda: machines(cloud) == ["orphan"])
    said, status = go_on(site, run)
    assert status == 1 and 'the Ray cluster "demo" was stopped at the cap' in said
    assert 'The TPU VM "scaled-up" was deleted, with the Ray cluster "demo".' in said


def test_after_a_crash_clean_takes_workers_made_since_but_not_those_of_a_later_cluster(real, site, cloud, elsewhere):
    run = start_and_pause(site, "python3 provider.py head ours")
    run.kill()
    run.wait()
    elsewhere("worker", "scaled-up")
    assert 'TPU VM "scaled-up" in us-east5-a, of the Ray cluster "demo"' in site.command(*CLEAN, "--dry-run").said
    elsewhere("head", "their-head")
    elsewhere("worker", "their-worker")
    assert site.command(*CLEAN, "--yes").status == 0
    assert (machines(cloud), real.journals()) == (["their-head", "their-worker"], [])


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("python3 provider.py relabel theirs", 'take over the Ray cluster "demo"'),
        (f"gcloud compute instances delete theirs {AT} --quiet", 'delete the VM "theirs"'),
    ],
)
def test_a_page_may_change_its_own_head_and_not_one_that_it_finds(real, site, cloud, elsewhere, command, why):
    elsewhere("head", "theirs")
    site.step(f"python3 provider.py head ours\npython3 provider.py relabel ours\n{command} || true  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert f"tried to {why}" in outcome.said and machines(cloud) == ["theirs"]


def test_the_hook_leaves_the_pages_own_sitecustomize_working(real, site):
    site.write("print('customized')", "src/sitecustomize.py")
    site.step("export PYTHONPATH=src\npython3 -c 'import sitecustomize; print(sitecustomize.__file__)'")
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert outcome.log().count("customized") == 1 and "src/sitecustomize.py" in outcome.log()


def test_a_sitecustomize_before_the_hook_may_run_it(real, site):
    chain = "import runpy, sys\nprint('customized')\nrunpy.run_path(f'{hook}/sitecustomize.py', run_name=__name__)"
    site.write(f"import os\nhook = os.environ['PYTHONPATH'].split(':')[1]\n{chain}", "src/sitecustomize.py")
    site.step("PYTHONPATH=src:$PYTHONPATH python3 -c pass")
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert outcome.log().count("customized") == 1 and "Error" not in outcome.log()


@pytest.mark.slow
def test_ray_itself_is_followed_and_may_not_shut_down_or_restart_a_cluster_that_it_found(real, site, cloud):
    pytest.importorskip("ray")
    ray = Path(cloud.stand_ins).parent / "python" / "bin" / "ray"  # whose ssh leads to the emulated machines
    provide(ray.parents[1], ["doctorial[ray]"], site.root, site.root)
    settings = configs.config(idle_timeout_minutes=60)
    settings["available_node_types"]["slice"] = configs.tpu("v5p-8") | {"min_workers": 1}
    site.write(yaml.safe_dump(settings), "cluster.yaml")
    site.write(configs.DOCKERFILE, "Dockerfile")
    site.write("", "baked.txt")
    Path(cloud.environment["HOME"], ".ssh").mkdir()  # with a new key in each run, Ray would replace the head it finds
    colleague(cloud, f"PROJECT_ID=demo-project ZONE=us-east5-a\n{configs.PREPARE}")

    run = start_and_pause(site, f"{ray} up -y --no-config-cache cluster.yaml", seconds=600)
    site.wait_for(lambda: listed(cloud), 300)
    run.kill()
    run.wait()
    (head,), (worker,) = listed(cloud, "instances"), listed(cloud)

    site.step(f"{ray} down -y cluster.yaml  # here")  # to another run, it is a colleague's
    outcome = real.run()
    assert site.blames(outcome)
    assert 'tried to shut down the Ray cluster "demo"' in outcome.said and "Stopped all" not in outcome.log()
    site.step(f"{ray} up -y --no-config-cache cluster.yaml  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert 'tried to take over the Ray cluster "demo"' in outcome.said, outcome.said
    assert "ray stop" not in outcome.log()
    assert machines(cloud) == sorted([head, worker])
    assert site.command(*CLEAN, "--yes").status == 0
    assert machines(cloud) == []

    site.step(f"{ray} up -y --no-config-cache cluster.yaml\n{ray} down -y cluster.yaml")
    outcome = real.run()
    assert (outcome.status, machines(cloud), real.journals()) == (0, [], []), outcome.said
