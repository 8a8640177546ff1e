"""Nothing that is not this run's is replaced or deleted, by the page, by the harness or by `clean`."""

import json
import shlex
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_path
CONNECT = "gcloud container clusters get-credentials demo-cluster --location us-east5-a --project demo-project"
CLEAN = ("clean", "--cluster", "tpu")


def test_a_name_that_is_taken_is_refused_and_no_cleanup_deletes_its_owners_workload(real, site, cloud):
    cloud.admin(real.submit("sleep 100"))
    uid = cloud.admin("kubectl get jobset job -o jsonpath={.metadata.uid}")
    deletions = [real.xpk("delete --workload job"), real.xpk("delete --force"), "kubectl delete jobset --all"]
    deletions += ["kubectl delete js/job", "gcluster job cancel job -p <PROJECT_ID> -l <ZONE> -c <GKE_CLUSTER>"]
    cleanup = "\n".join(f"```bash {{.cleanup}}\n{command}\n```" for command in deletions)
    site.step(f"{CONNECT}\n{real.submit('true', flags='--quiet')}  # here", then=cleanup)
    outcome = real.run()
    assert site.blames(outcome)
    assert ["this run did not submit it" in failure["message"] for failure in outcome.failures] == [True] * 6
    assert cloud.admin("kubectl get jobset job -o jsonpath={.metadata.uid}") == uid


def test_gcluster_which_looks_in_every_namespace_does_not_cancel_another_teams_workload(real, site, cloud):
    theirs = {"metadata": {"name": "job", "namespace": "research", "uid": "theirs"}}
    answers = {"--all-namespaces": {"items": [theirs]}, "--namespace=research": theirs}
    hooks = (f"[[ $* != *{flag}* ]] || exec echo {shlex.quote(json.dumps(said))}" for flag, said in answers.items())
    cloud.hook("kubectl", "\n".join(hooks))
    cloud.hook("gcluster", "touch cancelled; exit")
    site.step("gcluster job cancel job -p <PROJECT_ID> -l <ZONE> -c <GKE_CLUSTER>  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert '"job" in the namespace research, and this run did not submit it' in outcome.said
    assert not (site.root / "cancelled").exists()


def test_a_name_that_someone_takes_while_the_launcher_starts_stays_theirs(real, site, cloud):
    cloud.hook("xpk", f"{cloud.stand_ins}/{real.submit('sleep 100')}; sleep 1; exit 1")
    site.step(f"{real.submit('echo ours')}  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "taken for someone else's" in outcome.said
    assert cloud.jobsets() == ["job"]


def test_a_submission_to_another_cluster_than_the_profiles_is_not_run(real, site, cloud):
    cloud.hook("xpk", "touch submitted")
    submit = real.submit("true").replace("--project demo-project ", "")
    site.step(f"gcloud config set project another-project\n{submit}  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "aimed at demo-cluster in another-project" in outcome.said
    assert not (site.root / "submitted").exists()


def test_the_page_does_not_get_the_users_kube_context(real, site, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "admin")
    site.step(f"kubectl get pods  # here\n{CONNECT}")
    assert site.blames(real.run())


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


def test_a_workload_that_appears_after_its_launcher_has_failed_is_named(real, site, cloud):
    cloud.hook("xpk", "exit 1")
    site.write(f"{cloud.stand_ins}/{real.submit('sleep 100')}", "late.sh")
    site.step(f"{real.submit('sleep 100')} || bash late.sh")
    assert "appeared on the cluster during the run: job" in real.run().said


def test_a_workload_that_was_not_seen_to_be_submitted_is_named_and_left(real, site, cloud):
    site.write(f"{cloud.stand_ins}/{real.submit('sleep 100', 'unseen')}", "submit.sh")
    site.step("bash submit.sh")
    assert "appeared on the cluster during the run: unseen" in real.run().said
    assert cloud.jobsets() == ["unseen"]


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
def test_a_crash_before_the_workload_was_seen_leaves_it_known_by_its_command(real, site, cloud, made, left):
    cloud.hook("xpk", "touch announced; sleep 100")
    site.step(real.submit("sleep 100"))
    run = site.start("run", "--cluster", "tpu", "--yes", "page.md")
    site.wait_for((site.root / "announced").exists)
    run.kill()
    run.wait()
    cloud.admin(real.submit(made))
    assert site.command(*CLEAN, "--yes").status == 0
    assert cloud.jobsets() == left


@pytest.mark.parametrize(("version", "announced"), [(99, 0), (1, "noon")])
def test_a_journal_that_is_damaged_or_from_another_version_is_reported_and_kept(real, site, version, announced):
    record = {"id": "1", "name": "job", "namespace": "default", "launcher": "xpk", "announced": announced}
    record |= {"command_length": 0, "command_digest": ""}
    data = {"version": version, "profile": "tpu", "cluster": "demo-cluster in demo-project, us-east5-a"}
    journal = site.write(json.dumps(data | {"workloads": [record]}), ".doctorial/real/old.json")
    outcome = site.command(*CLEAN, "--yes")
    assert (outcome.status, journal.exists()) == (1, True)
    assert "from another version" in outcome.said
