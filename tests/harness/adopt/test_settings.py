"""What `init` has the config say: values, where a page starts, what comes before it, and what is skipped."""

import codecs

import pytest
import yaml

from doctorial.adopt.yaml_output import Lines, Noted, extended

SUBMIT = "xpk workload create --workload a --command ls"
HEAVY = '[project]\nname = "kit"\ndependencies = ["jax"]\nscripts = {xpk = "kit.x:main", kit-fit = "kit.fit:main"}\n'


def block(commands):
    return f"```bash\n{commands}\n```\n\n"


def adopt(site, text, name="docs/page.md", *words):
    site.write(f"# Title\n\n{text}", name)
    outcome = site.command("init", "--write", "--no-baseline", *words)
    assert outcome.status == 0, outcome.said
    return yaml.load((site.root / "doctorial.yaml").read_text(), yaml.BaseLoader)


def keys(config, name="docs/page.md"):
    return config["pages"].get(name, {})


def values(config, name="docs/page.md"):
    return config["clusters"]["emulated"].get("values", {}) | keys(config, name).get("values", {})


def rehearse(config):
    return config["clusters"].get("rehearsal", {}).get("rehearse", {})


def test_placeholders_and_prose_become_values_with_which_the_page_passes(site):
    commands = 'export STEPS=<number of steps> # e.g., 20\nexport HF_TOKEN=""  # yours\nexport OWNER=your-name\n'
    commands += "export PROJECT_ID=<PROJECT_ID>\ngcloud storage ls --project $PROJECT_ID gs://<your bucket>\n"
    commands += 'test "$STEPS $COLOUR $PROJECT_ID" = "20 dark red demo-project"'
    config = adopt(site, 'Set `COLOUR` to a colour, for example "dark red".\n\n' + block(commands))
    assert config["clusters"]["emulated"]["values"] == {"HF_TOKEN": "not-a-real-secret"}
    own = {"COLOUR": "dark red", "OWNER": "demo-owner", "STEPS": "20", "<your bucket>": "demo-bucket"}
    assert keys(config)["values"] == own
    outcome = site.run("page", cluster="emulated")
    assert outcome.status == 0, outcome.said


def test_a_variable_that_the_page_forgot_still_fails(site):
    adopt(site, block("echo $FORGOTTEN"))
    assert site.run("page", cluster="emulated").status == 1


@pytest.mark.parametrize(
    ("prose", "name", "is_given"),
    [("", "YOUR_JOB", True), ("", "STEPS", False), ("Follow [this](https://example.com/setup) first.", "ZONE", True)],
)
def test_a_variable_is_given_only_if_the_reader_is_asked_for_it(site, prose, name, is_given):
    assert keys(adopt(site, f"{prose}\n\n{block(f'echo ${name}')}")).get("vars") == ({name: {}} if is_given else None)


@pytest.mark.parametrize(
    ("commands", "declared"),
    [
        (
            "xpk info --zone $ZONE --cluster=${CLUSTER}\nxpk info --namespace $JOB",
            ["ZONE", "CLUSTER", "JOB"],
        ),
        ("xpk info --cluster $CLUSTER_NAME\nxpk workload list --cluster $CLUSTER_NAM", ["CLUSTER_NAME"]),
        ("xpk workload list --filter-by-job $JOB", []),
        ("export PROJECT=oak\nxpk info --project $PROJECT --zone $ZONE # your zone", []),
        ("export JOB=a\nxpk workload list --filter-by-job $JOB --zone $ZONE", ["ZONE"]),
        ("export PROJECT=a\nxpk workload list --project $PROJECT --zone $ZONE", []),
        ("ZONE=us-east5-a\n# Find your pools\nxpk cluster create --reservation=$POOL_ID", ["POOL_ID"]),
        ("RESERVATION=a # your reservation\nxpk cluster create --reservation=$RESERVATION_ID", []),
    ],
)
def test_a_reference_has_variables_for_blanks_and_a_tutorial_has_forgotten_them(site, commands, declared):
    assert list(keys(adopt(site, block(commands))).get("vars", {})) == declared


@pytest.mark.parametrize(("prose", "declared"), [("- `OUT`: where results go", {"OUT": {}}), ("", None)])
def test_a_variable_that_is_set_too_late_is_given_only_if_a_list_above_has_it(site, prose, declared):
    assert keys(adopt(site, f"{prose}\n\n{block('echo $OUT')}{block('export OUT=a; ls')}")).get("vars") == declared


def test_no_value_reaches_another_page(site):
    site.write(block("export STEPS=5 A=1\nexport LOCATION=US\necho $STEPS $LOCATION"), "docs/other.md")
    config = adopt(site, block("export STEPS=<n> # e.g. 9\nexport LOCATION=<where>\necho $STEPS $LOCATION"))
    assert values(config) == {"STEPS": "9", "LOCATION": "us-east5-a"}
    assert values(config, "docs/other.md") == {}


@pytest.mark.parametrize(
    ("use", "value"),
    [
        ("gcloud compute networks subnets list --region $THING", "us-east5"),
        ("gcloud compute tpus tpu-vm list --zone=$THING", "us-east5-a"),
        (f"{SUBMIT} --tpu-type $THING", "v5p-16"),
        (f"{SUBMIT} --docker-image $THING", "gcr.io/demo-project/base"),
        ("export OUT=gs://$THING/runs\necho $OUT", "demo-bucket"),
        ("gcloud storage ls $THING", "gs://demo-bucket/thing"),
        ("gcloud storage buckets create $THING", "gs://demo-new-bucket"),
        ("gcloud storage buckets create gs://$THING", "demo-new-bucket"),
        ("xpk cluster describe --cluster $THING", "demo-cluster"),
        ("gcloud container clusters create $THING\nxpk cluster describe --cluster $THING", "demo-new-cluster"),
        ("cd $THING\nls", "."),
    ],
)
def test_a_value_has_the_shape_that_its_use_needs(site, use, value):
    assert values(adopt(site, block(f"export THING=<fill in>\n{use}"))) == {"THING": value}


def test_a_new_cluster_gets_the_slice_that_is_submitted_to_it(site):
    create = "export SLICE=<type> # e.g. v4-8\nxpk cluster create --cluster c --tpu-type $SLICE\n"
    assert values(adopt(site, block(f"{create}{SUBMIT} --cluster c --device-type v6e-16"))) == {"SLICE": "v6e-16"}


@pytest.mark.parametrize("command", ["gcloud storage cp gs://my-things/a.json .", "xpk workload list --cluster oak"])
def test_a_page_that_needs_only_an_assumption_is_rehearsed(site, command):
    assert keys(adopt(site, block(command)))["clusters"] == ["rehearsal"]
    assert site.run("page", cluster="rehearsal").status == 0


def test_a_value_that_only_repeats_its_name_is_replaced(site):
    assert values(adopt(site, block("DISK=disk_name\nls $DISK"))) == {"DISK": "demo-disk"}


def test_a_files_braces_get_a_value_where_its_comment_says_to_replace_them(site):
    manifest = "Save this as `a.yaml`:\n\n```yaml\nsize: {CAPACITY} # Replace this\nformat: {LEVEL}\n```\n\n"
    assert values(adopt(site, manifest + block("kubectl apply -f a.yaml"))) == {"{CAPACITY}": "100Gi"}


def test_an_example_that_is_no_valid_workload_name_is_passed_over(site):
    config = adopt(site, block("export RUN=<name> # e.g. First_Run\nxpk workload create --workload $RUN"))
    assert values(config) == {"RUN": "demo-run"}


@pytest.mark.parametrize("example", ["a: b #c", "*x", "null", "é\\", "{a}"])
def test_an_example_stays_text_in_the_config(site, example):
    adopt(site, block(f'export WORD=<WORD> # e.g. "{example}"\necho "$WORD"'))
    assert f"WORD={example}  (pages:)" in site.command("plan", "page").said


@pytest.mark.parametrize(
    ("first", "names"), [("", {"EXAMPLE_CLUSTER": "oak"}), ("xpk cluster create --cluster elm\n", {})]
)
def test_a_spelt_out_cluster_exists_unless_the_page_makes_another(site, first, names):
    assert values(adopt(site, block(f"{first}xpk workload list --cluster oak"))) == names


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (block("cat beside.txt"), {"folder": "docs"}),
        (block("wc -l < beside.txt"), {"folder": "docs"}),
        ("Work in `examples/mnist`.\n\n" + block("cat data.csv"), {"folder": "examples/mnist"}),
        (block("pushd /tmp\nls examples\npopd\ncat beside.txt"), {"folder": "docs"}),
        (block("cat data.csv"), {}),  # nothing tells a reader where it is
        (block("cat examples/mnist/data.csv"), {}),
        (block("git clone https://example.com/kit.git\ncd examples"), {"start": "empty"}),
        (block("git clone https://example.com/other.git\nls"), {}),
        (block("pip install kit\nls"), {"start": "empty"}),
    ],
)
def test_a_page_starts_where_its_reader_is(site, text, start):
    site.write(HEAVY, "pyproject.toml"), site.write("", "docs/beside.txt"), site.write("", "examples/mnist/data.csv")
    assert {key: value for key, value in keys(adopt(site, text)).items() if key != "clusters"} == start


@pytest.mark.parametrize(
    ("setup", "is_required"),
    [("export WORD=oak\nls", True), ("export OTHER=oak\nls", False), ("export WORD=oak\nbash missing.sh", False)],
)
def test_a_prerequisite_is_required_if_it_gives_something_and_can_run(site, setup, is_required):
    site.write("Read [the page](page.md) first.\n\n" + block(setup), "docs/setup.md")
    config = adopt(site, "First follow [the setup](setup.md).\n\n" + block('test "$WORD" = oak'))
    assert keys(config).get("requires") == (["docs/setup.md"] if is_required else None)
    if is_required:
        assert site.run("page", cluster="emulated").status == 0


@pytest.mark.parametrize(
    ("prose", "command", "needs", "installed"),
    [
        ("Install it.", "kit-fit", "", ["."]),
        ("Install it.", "python3 -m kit.fit", "", ["."]),
        ("Install it.", "echo kit", "", None),
        ("Install it.", "kit-fit", '"jax"', None),  # it is skipped instead
        ("", "kit-fit", "", None),
        ("You need `pip install six tqdm`.", "python3 -c 'import six'", "", ["six"]),
    ],
)
def test_a_page_gets_what_readers_install_only_where_a_command_needs_it(site, prose, command, needs, installed):
    site.write(HEAVY.replace('"jax"', needs), "pyproject.toml"), site.write("", "src/kit/fit.py")
    assert keys(adopt(site, f"{prose}\n\n{block(command)}")).get("installed") == installed


def test_what_cannot_run_here_is_skipped_and_what_is_wrong_is_not(site):
    site.write(HEAVY, "pyproject.toml"), site.write("import jax", "kit/train.py"), site.write("import os", "tools/a.py")
    skipped = ["pip install", "python3 -m kit.train", "kit-fit", "gsutil", "nvidia-smi", "xpk cluster create-ray"]
    run = ["python3 -m kit.wrong", "python3 tools/a.py", "bash gone.sh", "xpk workload lst", SUBMIT]
    config = adopt(site, block("\n".join([*run, "python3 -m pip install .", *(f"{one} x" for one in skipped)])))
    assert (set(rehearse(config)["skip"]), rehearse(config)["workloads"]) == (set(skipped), "true")
    assert keys(config)["clusters"] == ["rehearsal"]
    assert "PROFILE: rehearsal" in (site.root / ".github/workflows/doctorial.yml").read_text()


def test_a_script_that_reaches_a_stand_in_runs_and_one_that_only_installs_does_not(site):
    site.write(f'source "$(dirname "$0")/env.sh"\nhelm list\n{SUBMIT} --tpu-type $SLICE\n', "tools/go.sh")
    site.write('export SLICE=""\n', "tools/env.sh"), site.write("pip install x\n", "tools/setup.sh")
    config = adopt(site, "Edit `env.sh`.\n\n" + block("bash tools/setup.sh\nbash tools/go.sh"))
    assert rehearse(config) == {"workloads": "true", "skip": ["bash tools/setup.sh", "helm"]}
    assert values(config) == {"SLICE": "v5p-16"}


@pytest.mark.parametrize(
    ("command", "skip"),
    [
        ("bash menu.sh", ["bash menu.sh"]),
        ("uv run python a.py", ["python a.py"]),
        ("gcloud compute disks describe <DISK>", ["gcloud compute disks describe demo-disk"]),
        ("kubectl apply -f https://example.com/a.yaml", ["kubectl apply -f https://..."]),
        ("cp <path to data> a.csv\ncat /path/to/b.txt", ["cat /tmp/demo-b.txt", "cp data"]),
        ("pip show kit", ["pip show"]),
        ("make html\nmake wrong", ["make html"]),
    ],
)
def test_a_skip_is_no_wider_than_it_must_be(site, command, skip):
    site.write("read -rp 'Which? ' A\nkubectl get pods\n", "menu.sh"), site.write("", "a.py")
    site.write("html:\n", "Makefile")
    assert rehearse(adopt(site, block(command)))["skip"] == skip


def test_a_scripts_blank_gets_no_value_unless_the_reader_is_told_to_fill_it(site):
    site.write(f'export SLICE=""\n{SUBMIT} --tpu-type $SLICE\n', "go.sh")
    assert values(adopt(site, block("bash go.sh"))) == {}


def test_a_second_page_adds_its_keys_and_skips_to_the_config(site):
    adopt(site, block("pip install a"), "docs/a.md")
    before = (site.root / "doctorial.yaml").read_text().splitlines()
    config = adopt(site, block("wget <URL>\npip install b"))
    assert rehearse(config)["skip"] == ["pip install", "wget"] and "URL" in keys(config)["values"]
    after = iter((site.root / "doctorial.yaml").read_text().splitlines())
    assert all(line in after for line in before)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# mine", "# mine\npages:\n  b: [x]\n"),
        ("pages:\nexclude: [a]\n", "pages:\n  b: [x]\nexclude: [a]\n"),
        ("pages: {a: {}}  # mine\n", "pages: {a: {}, b: [x]}  # mine\n"),
        (
            "pages:\r\n    a:\r\n    - y\r\n\r\n# z\r\nz: 1",
            "pages:\r\n    a:\r\n    - y\r\n    b: [x]\r\n\r\n# z\r\nz: 1",
        ),
        ("other: &o {a: 1}\npages: *o\n", None),
    ],
)
def test_yaml_is_added_to_in_its_own_style_or_not_at_all(old, new):
    assert extended(old, {"pages": {"b": ["x"]}}) == new


def test_a_list_gains_items_under_its_last():
    assert extended("a:\n- x  # c\nb: 1\n", {"a": Lines([Noted("y", "d")])}) == "a:\n- x  # c\n- y  # d\nb: 1\n"


def test_a_config_keeps_its_encoding(site):
    (site.root / "doctorial.yaml").write_bytes(old := codecs.BOM_UTF8 + "version: 1  # é\r\n".encode())
    adopt(site, block("ls"))
    assert (
        site.root / "doctorial.yaml"
    ).read_bytes() == old + b"pages:\r\n  docs/page.md:\r\n    clusters: [emulated]\r\n"


def test_no_page_is_tagged_if_the_config_cannot_guard_it(site):
    site.write("pages:\n  docs/old.md: &keys {timeout: 1m}\n  docs/page.md: *keys\n", "doctorial.yaml")
    page = site.write(block("ls"), "docs/page.md")
    outcome = site.command("init", "--write", "--no-baseline")
    assert (outcome.status, page.read_text()) == (2, block("ls")) and "clusters: [emulated]" in outcome.said
