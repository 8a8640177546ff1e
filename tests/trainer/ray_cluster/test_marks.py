"""When a finished job is skipped: the supervisor with a loopback bucket, and a function in place of the slice."""

import functools
import json
import re
import sys
import time
from pathlib import Path

import pytest

from doctorial.emulator.storage import StorageServer
from trainer import buckets, path_log
from trainer.cluster import job_marks, job_names, preflight, supervisor
from trainer.cluster.host import Host

ROOT = Path(__file__).parents[3]


class Jobs:
    def __init__(self, server, marks, monkeypatch, capsys):
        self.server, self.marks, self.monkeypatch, self.capsys = server, marks, monkeypatch, capsys

    def put(self, name, text="rows"):
        """A file of the job's folder, or with a first `/` an object."""
        if name.startswith("/"):
            self.server.store.write("demo", name[1:], [text.encode()], {})
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    def runs(self, command="bash job.sh", *, reads=(), writes=(), meanwhile=lambda: None):
        """Whether the job runs. Its trainer takes the paths in `reads`, and then makes the objects in `writes`."""
        attempts = []

        def attempt(*_):
            attempts.append([path_log.Use(path, False, time.time()) for path in reads])
            time.sleep(0.003)  # an object's time is in milliseconds
            meanwhile()
            for name in writes:
                self.put(name, f"trained at {time.time()}")
            return 0, attempts[0] + [path_log.Use(f"gs://demo{name}", True, time.time()) for name in writes]

        self.monkeypatch.setattr(supervisor, "_keep_running", attempt)
        self.monkeypatch.setattr(sys, "argv", ["supervisor", "--", *command.split()])
        supervisor.main()
        self.said = self.capsys.readouterr().out
        return bool(attempts)

    def forget_data(self):
        """Make the mark what the first release wrote."""
        (path,) = self.marks.glob("jobs/*.json")
        path.write_text(json.dumps({key: one for key, one in json.loads(path.read_text()).items() if key != "data"}))


@pytest.fixture
def jobs(tmp_path, monkeypatch, capsys):
    with StorageServer(tmp_path / "gcs") as server:
        server.create_bucket("demo")
        cluster = {"TRAINER_PREFIX": tmp_path / "prefix", "TRAINER_REGION": "us-east5", "TRAINER_TPU_TYPES": "v5p-8"}
        for name, value in (server.environment | cluster | {"DATA": "gs://demo/data"}).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(buckets, "_client", functools.cache(buckets._client.__wrapped__))  # one for this server
        monkeypatch.setattr(preflight, "warn_of_distant_buckets", lambda *_: None)
        (tmp_path / "uploaded").mkdir()
        monkeypatch.chdir(tmp_path / "uploaded")
        yield Jobs(server, tmp_path / "prefix", monkeypatch, capsys)


# The job's files, and the data that then changes. No trainer command reports any of it.
NAMED = {
    "by a config": ({"job.sh": "train a.yml", "a.yml": "files: d/train.jsonl"}, "d/train.jsonl"),
    "by nothing": ({"job.sh": "python3 a.py"}, "anything.bin"),
    "a log that is data": ({"job.sh": "train a.yml", "a.yml": "files: [logs/*]"}, "logs/server.log"),
    "an object": ({"job.sh": "train a.yml", "a.yml": "files: [gs://demo/data/a]"}, "/data/a"),
    "by a config's config": ({"job.sh": "t c/a.yml", "c/a.yml": "base: b.json", "c/b.json": '"gs://demo/a"'}, "/a"),
    "after a cd": ({"job.sh": "cd c; train a.yml", "c/a.yml": "x: gs://demo/a"}, "/a"),
    "from an unknown folder": ({"job.sh": "train $HERE/c/a.yml", "c/a.yml": "x: gs://demo/a"}, "/a"),
    "by a folder of configs": ({"job.sh": "train --config-dir conf", "conf/a.yaml": "x: gs://demo/a"}, "/a"),
    "by an import": ({"job.sh": "python3 -m app.main", "app/main.py": "import p", "p.py": "'gs://demo/a'"}, "/a"),
    "by the cluster's variable": ({"job.sh": 'cat "${DATA?}/a"'}, "/data/a"),
    "by a variable in Python": ({"job.sh": "python3 a.py", "a.py": "os.environ['DATA']"}, "/data/x/a"),
    "by the script's variable": ({"job.sh": 'export B=demo\ncat "gs://$B/a"'}, "/a"),
    "with an unknown part": ({"job.sh": "for n in 1 2; do cat gs://demo/part-$n; done"}, "/part-2"),
    "a pattern": ({"job.sh": "cat gs://demo/data/*.jsonl"}, "/data/new.jsonl"),
    "the latest step": ({"job.sh": "load gs://demo/run/latest/items"}, "/run/7/items/doctorial.json"),
}


@pytest.mark.parametrize("case", NAMED)
def test_a_job_runs_again_when_its_data_comes_or_changes_and_only_then(jobs, case):
    sources, data = NAMED[case]
    for name, text in sources.items():
        jobs.put(name, text)
    assert jobs.runs()
    for text in ("old", "new"):
        jobs.put(data, text)
        assert jobs.runs() and "has changed, so it runs again" in jobs.said
        jobs.put(data, text)  # the same bytes, sent again
        jobs.put("job.log", text)
        jobs.put("/elsewhere", text)
        assert not jobs.runs() and "nothing to do" in jobs.said


def test_what_the_trainer_read_counts_however_it_was_named(jobs):
    uses = {"reads": ["gs://demo/computed/*.jsonl", "gs://demo/base/latest/items"]}
    assert jobs.runs(**uses) and not jobs.runs(**uses)
    for name in ("/computed/a.jsonl", "/base/9/items/doctorial.json"):
        jobs.put(name)
        assert jobs.runs(**uses) and not jobs.runs(**uses)


def test_jobs_share_an_output_folder_and_one_whose_results_are_gone_runs_again(jobs):
    def train(name):
        run = {"reads": [f"gs://demo/runs/{name}"], "writes": [f"/runs/{name}/config.json"]}
        return jobs.runs(f"train base_output_directory=gs://demo/runs run_name={name}", **run)

    assert [train(name) for name in ("a", "ab", "a", "ab")] == [True, True, False, False]
    jobs.server.store.delete("demo", "runs/a/config.json", {})
    assert [train(name) for name in ("a", "ab", "a")] == [True, False, False]


@pytest.mark.parametrize(("command", "reads"), [("train", ["gs://demo/a"]), ("cat gs://demo/a", [])])
def test_data_that_was_replaced_while_the_job_ran_is_new(jobs, command, reads):
    jobs.put("/a", "old")
    assert jobs.runs(command, reads=reads, meanwhile=lambda: jobs.put("/a", "new"))
    assert jobs.runs(command, reads=reads) and not jobs.runs(command, reads=reads)


@pytest.mark.parametrize("path", ["/mnt/data/a.jsonl", "owner/data-set", "gs://no-such-bucket/a"])
def test_a_job_whose_data_cannot_be_checked_is_never_skipped(jobs, path):
    assert jobs.runs(reads=[path]) and jobs.runs(reads=[path])
    assert f"{path} is neither uploaded nor in a bucket" in jobs.said


def test_a_variable_that_leads_elsewhere_makes_the_job_run(jobs, monkeypatch):
    assert jobs.runs("cat $DATA/a") and not jobs.runs("cat $DATA/a")
    monkeypatch.setenv("DATA", "gs://demo/other")
    assert jobs.runs("cat $DATA/a")


def test_a_mark_of_the_first_release_holds_for_no_more_than_it_can_show(jobs):
    jobs.put("job.sh", "cat gs://demo/a")
    jobs.put("/a")
    assert jobs.runs()
    jobs.forget_data()
    assert not jobs.runs()
    (mark,) = jobs.marks.glob("jobs/*.json")
    mark.write_text(json.dumps(json.loads(mark.read_text()) | {"finished": "2020-01-01T00:00:00Z"}))
    assert jobs.runs() and "gs://demo/a may have changed" in jobs.said

    mark.unlink()
    jobs.put("job.sh", "cat train.jsonl")
    jobs.put("train.jsonl")
    assert jobs.runs()
    jobs.forget_data()
    assert jobs.runs() and "says nothing of train.jsonl" in jobs.said


def test_the_fingerprint_is_the_first_releases(tmp_path):
    for name in ("a.py", "data/b.jsonl", "c.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    found = job_marks.fingerprint(["python3", "a.py", "data"], "v5p-8", {"env_vars": {"A": "1"}}, tmp_path)
    assert found == "a731182fb4b2a8dee9386c5b050b3245"


def test_the_tutorials_job_names_its_own_data_and_none_of_the_examples_in_this_project():
    script = re.search(r'file="train.sh"}(.*?)```', (ROOT / "docs/tutorials/ray_cluster.md").read_text(), re.S)[1]
    uploaded = [
        f"{top}/{name}" for top in ("docs", "tests", "trainer") for name in job_marks.uploaded_files(ROOT / top)
    ]
    variables = {"TRAINER_PREFIX": "gs://oak/ray", "BASE_CHECKPOINT": "gs://oak/0/items"}
    found = job_names.find([script], variables, ROOT, uploaded).in_buckets
    assert found == {"gs://oak/ray/runs", "gs://oak/ray/data/train.jsonl", "gs://oak/0/items"}


def test_a_host_reports_the_paths_of_a_trainer_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "from trainer import files; files.locate('gs://b/a'); files.write_text(files.locate('out'), '')"
    host = Host()
    host.start([sys.executable, "-c", program], {"PYTHONPATH": str(ROOT)})
    while host.read()[1] is None:
        pass
    assert [use[:2] for use in host.uses()] == [("gs://b/a", False), ("out", False), ("out", True)]
