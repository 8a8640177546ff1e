"""The trainer with Google's real SDK, which runs only on the emulated cluster, where it is sent to loopback."""

import json
import shutil
import sys
import threading
from pathlib import Path

import pytest

from doctorial.emulator.web import ApiError
from tests.harness.emulator.loopback import LOOPBACK_ONLY
from tests.harness.emulator.reader import Reader
from trainer.config.loading import load
from trainer.errors import InputError
from trainer.pretrain import Config

pytestmark = pytest.mark.xdist_group("diagnostics")
RUN = "base_output_directory=gs://demo-bucket/runs run_name=run"
TINY = """base_emb_dim=16 base_mlp_dim=16 base_num_decoder_layers=1 base_num_query_heads=1 base_num_kv_heads=1 \
head_dim=8 per_device_batch_size=2 max_target_length=32 enable_checkpointing=false steps=8 log_period=3"""
PODS = "$SLICE --base-docker-image $BASE_IMAGE --script-dir . --env JAX_NUM_CPU_DEVICES=1"
SECRET = "hf_notarealtoken"
DIAGNOSTICS = "hypercomputecluster.googleapis.com"
SLOW_SECOND_HOST = """
import time
from trainer.data import packing

pack = packing.pack
packing.pack = lambda *arguments: time.sleep(0.25 * int(os.environ["TPU_WORKER_ID"])) or pack(*arguments)
"""
IMPATIENT = """
from trainer.diagnostics import service

service.SECONDS_TO_REGISTER = service.SECONDS_TO_FINISH = 0.5
"""
PATIENT = IMPATIENT.replace("0.5", "200")  # so that a loaded machine is not taken for an outage
READ_WITH_XPROF = """
import glob, json
from xprof.convert.raw_to_tool_data import xspace_to_tool_data

for path in glob.glob("profiles/**/*.xplane.pb", recursive=True):
    events = json.loads(xspace_to_tool_data([path], "trace_viewer", {})[0])["traceEvents"]
    print("steps", sorted({int(e["args"]["step_num"]) for e in events if "step_num" in e.get("args", {})}))
"""


class Trainee(Reader):
    def __init__(self, folder):
        super().__init__(folder / "project", folder / "scratch", python=Path(sys.prefix))
        shutil.copytree(Path(__file__).parents[2] / "trainer", self.session.folder / "trainer")
        self.cloud = self.session._cloud

    def program(self, module, prelude=""):
        self.write(
            {"main.py": f"{LOOPBACK_ONLY}{prelude}\nimport runpy; runpy.run_module({module!r}, None, '__main__', True)"}
        )
        return "python3 main.py"

    def train(self, keys, prelude="", verb="create"):
        """Returns how it ended, and the first host's log."""
        self.submit(f"{self.program('trainer.pretrain', prelude)} {RUN} {TINY} {keys}", PODS, verb=verb)
        workload = self.ended()
        return workload.state, next(iter(workload.logs.values())).read_text()

    def report(self, status=0, keys=""):
        return self.fails(f"{self.program('trainer.diagnostics')} {RUN} {keys}", status)

    def uploaded(self, name):
        return [entry["jsonPayload"] for entry in self.cloud.logs.query(f"resource.labels.namespace={name}")]

    def profiles(self):
        return self.ok("gcloud storage ls 'gs://demo-bucket/**.xplane.pb'").split()


@pytest.fixture
def trainee(tmp_path):
    trainee = Trainee(tmp_path)
    yield trainee
    trainee.session.close()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    trainee = Trainee(tmp_path_factory.mktemp("diagnostics"))
    try:
        keys = "managed_mldiagnostics=True profiler=xplane profiler_steps=2 upload_all_profiler_results=True"
        state, log = trainee.train(f"{keys} hf_access_token={SECRET}", PATIENT + SLOW_SECOND_HOST)
        assert (state, "warning" in log) == ("succeeded", False), log
        yield trainee
    finally:
        trainee.session.close()


def test_metrics_arrive_at_exactly_each_period_and_the_last_step(trained):
    lines = trained.ok("gcloud storage cat 'gs://demo-bucket/runs/run/metrics/*'").splitlines()
    losses = {record["step"]: record["loss"] for record in map(json.loads, lines)}
    uploaded = [(point["step_index"], point["values"]) for point in trained.uploaded("loss")]
    assert uploaded == [(step, [losses[step]]) for step in (2, 5, 7)]
    by_host = sorted((point["process_index"], point["step_index"]) for point in trained.uploaded("host_memory"))
    assert by_host == [(host, step) for host in "01" for step in (2, 5, 7)]


def test_the_whole_config_is_uploaded_with_its_secret_masked(trained):
    (settings,) = [found["userConfigs"] for found in trained.uploaded("mlrun_configs")]
    assert settings.keys() == Config.model_fields.keys()
    assert (settings["hf_access_token"], settings["steps"]) == ("***", "8")
    assert SECRET not in json.dumps([trained.cloud.logs.query(""), trained.cloud.diagnostics.resources])


def test_each_hosts_profile_is_registered_and_xprof_finds_the_chosen_steps_in_it(trained):
    _, session = trained.cloud.diagnostics.resources.values()
    assert len(session["targetSessions"]) == 2
    trained.write({"read.py": LOOPBACK_ONLY + READ_WITH_XPROF})
    trained.ok("mkdir profiles; gcloud storage cp -r gs://demo-bucket/runs/run/managed-mldiagnostics profiles")
    assert trained.ok("python3 read.py").splitlines() == ["steps [1, 2]"] * 2


def test_the_report_names_the_host_that_holds_the_others_up(trained):
    report = trained.report()
    assert "run: run, COMPLETED" in report
    assert "slowest host: 1 " in report
    assert "profile: steps 1 to 2, from 2 of 2 hosts" in report


def test_the_report_fails_when_a_step_never_arrives(trained, monkeypatch):
    query = trained.cloud.logs.query
    lossy = "NOT (jsonPayload.step_index=5 jsonPayload.process_index=1)"
    monkeypatch.setattr(trained.cloud.logs, "query", lambda text, **order: query(f"{text} {lossy}", **order))
    assert "still lack step 5." in trained.report(1, "wait_seconds=0")


def test_training_ends_well_while_the_services_refuse_and_only_the_first_host_is_profiled(trainee, monkeypatch):
    def refuse(*_):
        raise ApiError(503, "The service is currently unavailable.")

    for service in (DIAGNOSTICS, "logging.googleapis.com"):
        monkeypatch.setitem(trainee.cloud.apis.services, service, refuse)
    state, log = trainee.train("managed_mldiagnostics=True profiler=xplane")
    assert (state, log.count("warning: ML Diagnostics failed"), "Traceback" in log) == ("succeeded", 1, False), log
    assert "completed step: 7" in log
    assert [name.rpartition("-")[2] for name in trainee.profiles()] == ["0.xplane.pb"]
    assert "is not registered" in trainee.report(1)


def test_training_ends_well_while_the_service_never_answers(trainee, monkeypatch):
    over = threading.Event()
    monkeypatch.setitem(trainee.cloud.apis.services, DIAGNOSTICS, lambda *_: over.wait() and {}["late"])
    try:
        state, log = trainee.train("managed_mldiagnostics=True profiler=xplane", IMPATIENT, "create-pathways")
    finally:
        over.set()
    assert (state, "no answer in" in log, "completed step: 7" in log) == ("succeeded", True, True), log
    assert len(trainee.profiles()) == 1


def test_a_run_is_registered_once_the_service_is_back_and_is_marked_failed_if_it_diverges(trainee, monkeypatch):
    answer, refusals = trainee.cloud.diagnostics.answer, [ApiError(503, "Unavailable")] * 2

    def recover(*arguments):
        if refusals:
            raise refusals.pop()
        return answer(*arguments)

    monkeypatch.setitem(trainee.cloud.apis.services, DIAGNOSTICS, recover)
    diverge = """
from trainer import loop

take = loop._take_step
loop._take_step = lambda *given: take(*given) if given[-1] < 7 else (None, {"loss": 1e999, "gradient_norm": 0})
"""
    state, log = trainee.train("managed_mldiagnostics=True", diverge, "create-pathways")
    assert (state, "diverged at step 7" in log) == ("failed", True), log
    assert [run["runPhase"] for run in trainee.cloud.diagnostics.resources.values()] == ["FAILED"]
    assert [point["step_index"] for point in trainee.uploaded("loss")] == [2, 5]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("upload_all_profiler_results=True", "without profiler=xplane"),
        ("managed_mldiagnostics_run_group=a", "without managed_mldiagnostics=True"),
        ("managed_mldiagnostics=True managed_mldiagnostics_region=us-east5-a", "not a zone"),
        ("managed_mldiagnostics=True managed_mldiagnostics_storage_path=/data", "gs://BUCKET"),
        ("profiler=nsys", "xplane"),
    ],
)
def test_a_key_that_is_wrong_or_would_be_ignored_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        load(Config, f"{RUN} {keys}".split())
