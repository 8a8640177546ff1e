import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from trainer.cluster.shapes import shape

EAST, EUROPE = Path("infra/trainer-us-east5.yaml"), Path("infra/trainer-europe-west4.yaml")
ROOT = Path(__file__).parents[3]


def made(project, path=EAST):
    project.run("update-configs")
    return yaml.safe_load(path.read_text())


def unknown_fields(value, schema, schemas):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    if isinstance(value, list):
        return [field for item in value for field in unknown_fields(item, schema["items"], schemas)]
    if not isinstance(value, dict):
        return [] if value in schema.get("enum", [value]) else [value]
    known = schema["properties"]
    return [f for k, v in value.items() for f in (unknown_fields(v, known[k], schemas) if k in known else [k])]


@pytest.mark.parametrize("path", [EAST, EUROPE])
@pytest.mark.parametrize("extra", ["", "external_ips: false\nsetup_commands: ['echo \"a: b\"']\n"])
def test_rays_launcher_and_googles_apis_take_each_config(project, path, extra):
    import googleapiclient
    from ray.autoscaler._private.gcp.config import _configure_subnet
    from ray.autoscaler._private.gcp.node_provider import GCPNodeProvider
    from ray.autoscaler._private.util import prepare_config, validate_config

    project.edit("regions:", f"{extra}regions:")
    config = GCPNodeProvider.fillout_available_node_types_resources(prepare_config(made(project, path)))
    validate_config(config)
    assert _configure_subnet(config, compute=None) == config
    assert not any("pip install" in line for line in config["head_setup_commands"] + config["worker_setup_commands"])

    documents = Path(googleapiclient.__file__).parent / "discovery_cache" / "documents"
    for name, node_type in config["available_node_types"].items():
        file, resource = ("compute.v1.json", "Instance") if name == "head" else ("tpu.v2alpha1.json", "Node")
        schemas = json.loads((documents / file).read_text())["schemas"]
        assert unknown_fields(node_type["node_config"], {"$ref": resource}, schemas) == []


def test_a_region_has_its_own_values_over_the_shared_ones(project):
    east, europe = made(project), made(project, EUROPE)
    assert (east["max_workers"], europe["max_workers"]) == (3, 1)
    assert europe["docker"]["image"] == "europe-west4-docker.pkg.dev/demo-project/ray/trainer:v1"
    assert east["available_node_types"]["head"]["resources"] == {"CPU": 0}
    slices = europe["available_node_types"]["tpu-v6e-8"]
    assert (slices["min_workers"], slices["resources"]["TPU"]) == (1, 8)
    assert slices["node_config"]["schedulingConfig"] == {"preemptible": False}
    assert re.search(r"trainer-us-east5 +us-east5-a +v5p-16,v5p-8 +infra/", project.run("list-configs"))


def test_the_documented_settings_make_configs(project):
    project.settings.write_text(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ray.md").read_text(), re.S)[1])
    assert made(project, EUROPE)["provider"]["availability_zone"] == "europe-west4-a"


@pytest.mark.parametrize("name", ["v4-8", "v4-64", "v5p-16", "v5litepod-1", "v5litepod-8", "v6e-4", "v6e-16"])
def test_shapes_agree_with_ray(name):
    tpu = pytest.importorskip("ray._private.accelerators.tpu")
    hosts, chips, _ = shape(name)
    assert chips == tpu.get_num_tpu_visible_chips_per_host(name)
    assert hosts * chips == tpu.get_total_chips_from_accelerator_type(name)


def test_a_variable_stays_text(project):
    value = 'it\'s $(touch x) "é": # {{ 1 }}'
    project.edit("regions:", f"env: {{NOTE: {json.dumps(value)}, N: 3}}\nregions:")
    assert shlex.split(" ".join(made(project)["docker"]["run_options"]))[-4:] == ["-e", f"NOTE={value}", "-e", "N=3"]


@pytest.mark.parametrize("key", ["head_start_ray_commands", "worker_start_ray_commands"])
def test_ray_starts_only_once_its_secrets_are_read(project, key):
    start = made(project)[key][-1]
    script = f'ray() {{ echo "started with $HF_TOKEN"; }}; {start}'
    project.answer("--secret=hf-token", "a b")
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "started with a b\n"
    project.answer("--secret=hf-token", "denied", status=1)
    denied = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (denied.returncode, denied.stdout) == (1, "")


BAD_SETTINGS = [
    ("version: 1", "version: 2", ":1: this trainer reads version 1"),
    ("project:", "projcet:", ":2: unknown key 'projcet'. Did you mean 'project'?"),
    ("demo-project", "My Project", ":2: project: 'My Project' is not a project's id"),
    ("max_slices: 2", "max_slice: 2", ":6: unknown key 'max_slice'. Did you mean 'max_slices'?"),
    ("max_slices: 2", "min_slices: 2", ":6: tpus.v5p-16: min_slices is above max_slices"),
    ("v5p-8:", "v5e-8:", ":7: tpus.v5e-8: 'v5e-8' is not a TPU type"),
    ("v5p-8:", "v5p-12:", ":7: tpus.v5p-12: there is no v5p-12"),
    ("v5p-8:", "v5p-16:", ":7: v5p-16 is set twice"),
    ("v6e-8: {min_slices: 1", "v6e-8: {min_slices: x", ":16: tpus.v6e-8.min_slices: it should be a valid integer"),
    ("zone: us-east5-a", "zone: us-east1-d", ":10: the zone us-east1-d is not in us-east5"),
    ("    prefix: gs://east/ray/\n", "", ":9: prefix is not set"),
    ("secrets: {HF_TOKEN: hf-token}", "env: {DEBUG: yes}", ":4: env.DEBUG: YAML does not read this as text"),
    ("secrets: {HF_TOKEN: hf-token}", "env: &a {A: *a}", ":1: there are over 100,000 values"),
    ("hf-token}", "hf-token", ":5: not valid YAML"),
]


@pytest.mark.parametrize(("old", "new", "message"), BAD_SETTINGS)
def test_bad_settings_are_refused_at_their_line_and_nothing_is_written(project, old, new, message):
    project.edit(old, new)
    assert f"infra/clusters.yaml{message}" in project.run("update-configs", status=2)
    assert not EAST.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_workers: 3", "max_worker: 3", "Ray has no key 'max_worker' here. Did you mean 'max_workers'?"),
        ("min_workers: 0", "min_workers: few", "'few' is not of type 'integer'"),
        ("type: gcp", "type: aws", "only `type: gcp`"),
        ("head_node_type: head", "head_node_type: boss", "must name one of"),
    ],
)
def test_a_bad_config_is_refused_at_its_line_before_any_call(project, old, new, message):
    made(project)
    project.edit(old, new, EAST)
    line = EAST.read_text().partition(new)[0].count("\n") + 1
    said = project.run("--config", str(EAST), "start-cluster", status=2)
    assert f"{EAST}:{line}: " in said and message in said
    assert project.calls() == []


def test_a_config_written_by_hand_is_never_replaced(project):
    EUROPE.write_text("cluster_name: mine\n")
    assert "was not made by this command" in project.run("update-configs", status=2)
    assert EUROPE.read_text() == "cluster_name: mine\n" and not EAST.exists()


def test_check_fails_on_a_stale_config_and_a_dropped_region_is_kept(project):
    made(project)
    project.run("update-configs", "--check")
    project.edit("max_slices: 2", "max_slices: 5")
    assert project.run("update-configs", "--check", status=1).startswith(f"out of date: {EAST}.")
    project.settings.write_text(project.settings.read_text().partition("  europe")[0])
    assert f"{EUROPE} is no longer in clusters.yaml" in project.run("update-configs")
    assert EUROPE.exists()


def test_a_projects_own_template_takes_the_place_of_the_bundled_one(project):
    template = (ROOT / "trainer/cluster/template.yaml").read_text()
    Path("infra/template.yaml").write_text(template + "upscaling_speed: 2\n")
    assert made(project)["upscaling_speed"] == 2
    Path("infra/template.yaml").write_text("a: 1\nb: {{ zoen }}\n")
    assert "infra/template.yaml:2: 'zoen' is undefined" in project.run("update-configs", status=2)


def test_a_cluster_must_be_named(project):
    made(project)
    assert "--config FILE or --region REGION" in project.run("stop-cluster", status=2)
    assert "It has europe-west4, us-east5" in project.run("stop-cluster", "--region", "us-east1", status=2)


@pytest.mark.parametrize("module", ["trainer.cluster", "trainer.ray_run"])
def test_without_ray_the_install_command_is_printed(module):
    done = subprocess.run([sys.executable, "-ESm", module, "list-configs"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == f"{module}: error: Ray is not installed. In a clone, run: pip install '.[ray]'\n"
