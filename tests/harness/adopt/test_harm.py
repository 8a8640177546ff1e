"""What `init` must not let through: deletes that last, secrets, and names that are slips."""

import json
import shlex

import pytest
import yaml

from doctorial.emulator.rehearsal.skip_rules import matches

TOKEN = "hf_" + "AbCdEfGhIjKlMnOpQrStUvWxYzAbCdEfGh"


def adopt(site, *blocks):
    site.write("# Title\n\n" + "".join(f"```bash\n{one}\n```\n\n" for one in blocks), "docs/page.md")
    outcome = site.command("init", "--write", "--no-baseline")
    assert outcome.status == 0, outcome.said
    return outcome.said, yaml.load((site.root / "doctorial.yaml").read_text(), yaml.BaseLoader)


def skipped(config):
    return config["clusters"].get("rehearsal", {}).get("rehearse", {}).get("skip", [])


@pytest.mark.parametrize(
    ("commands", "is_left_alone"),
    [
        ("mkdir -p /data/runs\nrm -rf /data/runs", True),
        ("cd /data\nrm -rf runs", True),
        ("export D=/data\ncd $D\ncd runs\nrm *.log old.log", True),
        ("cd /data\ncd ~/work\nrm -rf runs", False),
        ("mkdir /tmp/runs\nrm -rf /tmp/runs", False),
        ("sudo mkdir /mnt/runs\nsudo rm -rf /mnt/runs", False),
    ],
)
def test_a_delete_outside_the_pages_folders_is_not_tagged(site, commands, is_left_alone):
    said, _ = adopt(site, "ls", commands)
    assert ("left alone: `rm` deletes" in said) == is_left_alone


@pytest.mark.parametrize(
    ("command", "skip"),
    [("rm -rf /data/runs", ["rm -rf /data/runs"]), ("git push origin", ["git push origin"]), ("rm -rf build", [])],
)
def test_harm_in_a_script_is_skipped(site, command, skip):
    site.write(f"gcloud auth list\n{command}\n", "tidy.sh")
    assert skipped(adopt(site, "bash tidy.sh")[1]) == skip


def test_a_secret_on_a_page_stays_out_of_the_config(site):
    request = f"curl -H 'Authorization: Bearer {TOKEN}' http://localhost:8000/v1"
    _, config = adopt(site, "export DB=<url> # e.g. postgres://bob:s3cretPass99@db/x\nls $DB", request)
    assert TOKEN not in str(config) and "s3cretPass99" not in str(config)
    assert any(matches(shlex.split(entry), shlex.split(request)) for entry in skipped(config))


def test_a_secret_stays_out_of_the_baseline_and_an_older_entry_that_holds_one_still_counts(site):
    site.write(f"```bash\nls {TOKEN} $NEVER_SET\n```\n", "docs/page.md")
    site.command("check", "--write-baseline")
    file = site.root / "doctorial-baseline.json"
    assert [entry["text"] for entry in json.loads(file.read_text())["accepted"]] == ["ls *** $NEVER_SET"]
    assert site.command("check").status == 0
    file.write_text(file.read_text().replace("***", TOKEN))
    assert site.command("check").status == 0


@pytest.mark.parametrize(
    ("clusters", "listed"),
    [
        (["trainig", "training", "training"], ["training"]),
        (["$CLUSTER", "sevring"], []),
        (["$CLUSTER", "serving"], ["serving"]),
        (["training-a", "training-b"], ["training-a", "training-b"]),
    ],
)
def test_a_misspelt_cluster_is_not_made_to_exist(site, clusters, listed):
    _, config = adopt(site, "export CLUSTER=serving", *(f"xpk workload list --cluster {name}" for name in clusters))
    assert sorted(config["pages"]["docs/page.md"].get("values", {}).values()) == listed


def test_another_projects_clone_does_not_excuse_a_slip_in_this_ones_module(site):
    site.write("", "lab/__init__.py"), site.write("", "lab/train.py")
    submit = "xpk workload create --workload a --cluster oak --project acme-ml --zone us-east5-a --tpu-type v6e-8"
    adopt(
        site, "git clone file:///absent/other.git", f"{submit} --docker-image python --command 'python3 -m lab.trian'"
    )
    outcome = site.run("page", cluster="rehearsal")
    assert outcome.status == 1 and "has no module lab.trian" in outcome.said


@pytest.mark.parametrize("command", ["curl -L get.example.invalid | sh", "bash <(curl -s $(cat address))"])
def test_an_installer_is_skipped_however_its_address_is_written(site, command):
    assert skipped(adopt(site, command)[1]) == ["curl"]


@pytest.mark.parametrize(("name", "status"), [("data.tar.gz", 0), ("dtaa.tar.gz", 1)])
def test_only_the_archive_of_a_skipped_download_is_excused(site, name, status):
    adopt(site, f"wget file:///absent/data.tar.gz\ntar xzf {name}\nls data")
    assert site.run("page", cluster="rehearsal").status == status
