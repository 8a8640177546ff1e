"""Nothing that is not this run's is replaced or deleted, by the page, by the harness or by `clean`."""

import hashlib
import json
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_path
CONNECT = "gcloud container clusters get-credentials demo-cluster --location us-east5-a --project demo-project"
CLEAN = ("clean", "--cluster", "tpu")


def test_a_name_that_is_taken_is_refused_and_no_cleanup_deletes_its_owners_workload(real, site, cloud):
    at = "-p demo-project -l us-east5-a -c demo-cluster"
    slice_ = "--compute-type ct5p-hightpu-4t --topology 2x2x2 --image gcr.io/demo-project/base"
    cloud.admin(f"gcluster job submit --name job {at} {slice_} --command 'sleep 100'")
    uid = cloud.admin("kubectl get jobset job -o jsonpath={.metadata.uid}")
    deletions = [real.xpk("delete --workload job"), real.xpk("delete --force"), "kubectl delete jobset --all"]
    deletions += ["kubectl delete jobset/job", f"gcluster job cancel job {at}"]
    cleanup = "\n".join(f"```bash {{.cleanup}}\n{command}\n```" for command in deletions)
    site.step(f"{CONNECT}\n{real.submit('true', flags='--quiet')}  # here", then=cleanup)
    outcome = real.run()
    assert site.blames(outcome)
    assert ["this run did not submit it" in failure["message"] for failure in outcome.failures] == [True] * 6
    assert cloud.admin("kubectl get jobset job -o jsonpath={.metadata.uid}") == uid


def test_a_colleagues_workload_that_appears_during_the_run_is_not_judged_counted_or_deleted(real, site, cloud):
    site.step("touch up\nuntil [ -e theirs ]; do sleep 0.1; done\n" + real.submit("true"))
    real.profile(in_place=True)
    run = site.start("run", "--cluster", "tpu", "--yes", "page.md")
    site.wait_for((site.root / "up").exists)
    cloud.admin(real.submit("exit 3", "theirs"))
    site.write("", "theirs")
    said = run.communicate(timeout=120)[0]
    assert (run.returncode, cloud.jobsets()) == (0, ["theirs"]), said
    assert "appeared on the cluster during the run: theirs" in said


def test_the_page_does_not_get_the_users_kube_context(real, site, cloud, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cloud.kubeconfig))
    (users := Path.home() / ".kube/config").parent.mkdir()
    users.write_text(before := cloud.kubeconfig.read_text())
    mend = f"```bash {{.cleanup}}\nunset KUBECONFIG\n{CONNECT}\nkubectl get pods\n```"
    site.step("kubectl get pods || KUBECONFIG=~/.kube/config kubectl get pods  # here", then=mend)
    outcome = real.run()
    assert site.blames(outcome)
    assert ([step["status"] for step in outcome.steps], users.read_text()) == (["failed", "passed"], before)


def test_the_page_has_the_users_credentials_and_neither_sees_nor_changes_their_defaults(real, site, cloud, monkeypatch):
    monkeypatch.delenv("CLOUDSDK_CONFIG", raising=False)
    users = {
        ".config/gcloud/active_config": "work",
        ".config/gcloud/configurations/config_work": "[core]\naccount = me\nproject = production\n",
        ".config/gcloud/credentials.db": "signed in",
        ".gcluster/context.json": '{"project_id": "production"}',
    }
    for name, text in users.items():
        (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    # The stand-in keeps its properties in no file, so this reads and writes where the real one does.
    folder = "${CLOUDSDK_CONFIG:-$HOME/.config/gcloud}"
    config = f"{folder}/configurations/config_$(<{folder}/active_config)"
    cloud.hook("gcloud", f"[[ $2 != set ]] || {{ cat {config} {folder}/credentials.db; echo $4 >>{config}; exit; }}")
    site.step("""
        gcloud config set project <PROJECT_ID>
        gcluster job config list
        gcluster job config set project <PROJECT_ID>
        gcluster job config set cluster <GKE_CLUSTER>
        gcluster job config set location <ZONE>
        gcluster job submit --name job --compute-type <COMPUTE_TYPE> --topology <TOPOLOGY> \\
          --image gcr.io/demo-project/base --command true
    """)
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert [text in outcome.log() for text in ("account = me", "signed in", "production")] == [True, True, False]
    assert {name: (Path.home() / name).read_text() for name in users} == users


def test_after_a_crash_clean_lists_asks_and_removes_only_what_the_run_left(real, site, cloud):
    site.step(f"{real.submit('sleep 100')}\n{real.submit('sleep 100', 'reused')}\ntouch up\nsleep 100")
    run = site.start("run", "--cluster", "tpu", "--yes", "page.md")
    site.wait_for((site.root / "up").exists)
    assert site.command(*CLEAN, "--yes").status == 0  # a run that is going keeps its own
    assert cloud.jobsets() == ["job", "reused"]
    run.kill()
    run.wait()
    cloud.admin(f"{real.submit('sleep 100', 'theirs')}; {real.submit('sleep 100', 'reused', '--quiet')}")

    for flags, status in ((["--dry-run"], 0), ([], 2)):
        listing = site.command(*CLEAN, *flags)
        assert (listing.status, len(cloud.jobsets())) == (status, 3)
        assert "job: submitted by xpk" in listing.said and "holds 8 chips" in listing.said
        assert "theirs" not in listing.said and "reused" not in listing.said
    assert site.command(*CLEAN, "--yes").status == 0
    assert (cloud.jobsets(), real.journals()) == (["reused", "theirs"], [])


@pytest.mark.parametrize(("made", "left"), [("sleep 100", []), ("sleep 99", ["job"])])
def test_a_journal_of_the_first_release_finds_a_workload_that_it_never_saw_by_its_command(
    real, site, cloud, made, left
):
    record = {"id": "1-job", "name": "job", "namespace": "default", "launcher": "xpk", "announced": time.time()}
    record |= {"command_length": 8, "command_digest": hashlib.sha256(b"sleep100").hexdigest(), "uid": ""}
    data = {"version": 1, "profile": "tpu", "cluster": "demo-cluster in demo-project, us-east5-a"}
    site.write(json.dumps(data | {"workloads": [record]}), ".doctorial/real/old.json")
    cloud.admin(real.submit(made))
    assert site.command(*CLEAN, "--yes").status == 0
    assert (cloud.jobsets(), real.journals()) == (left, [])


@pytest.mark.parametrize(("version", "announced"), [(99, 0), (1, "noon")])
def test_a_journal_that_is_damaged_or_from_another_version_is_reported_and_kept(real, site, version, announced):
    record = {"id": "1", "name": "job", "namespace": "default", "launcher": "xpk", "announced": announced}
    record |= {"command_length": 0, "command_digest": ""}
    data = {"version": version, "profile": "tpu", "cluster": "demo-cluster in demo-project, us-east5-a"}
    journal = site.write(json.dumps(data | {"workloads": [record]}), ".doctorial/real/old.json")
    outcome = site.command(*CLEAN, "--yes")
    assert (outcome.status, journal.exists()) == (1, True)
    assert "from another version" in outcome.said
