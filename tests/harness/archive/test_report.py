"""A run's HTML report, and the curves in it."""

import functools
import io
import itertools
import json
import operator
import re
import shutil
import tracemalloc
from pathlib import Path

import pytest

from doctorial.archive.curves import read_series
from doctorial.archive.reader import read_run
from doctorial.archive.report import to_html
from doctorial.archive.stored import FolderStore
from doctorial.emulator.storage import StorageServer
from doctorial.errors import Refusal

FAILED_RUN = sorted((Path(__file__).parents[2] / "released" / "runs").iterdir())[1]


def report_of(outcome):
    return Path(outcome.report["pages"][0]["report"]).read_text()


def blamed(report):
    return re.findall(r'<mark data-line="(\d+)">([^<\n]*)', report)


def test_the_failure_is_marked_on_its_line_and_the_console_and_show_point_to_the_report(site):
    site.write(
        "# Title\n\nSome words.\n\n```bash {.test}\ntrue\nls nothing\n```\n\n```bash {.test #later}\ntrue\n```\n"
    )
    outcome = site.run()
    assert blamed(report_of(outcome)) == [("7", "ls nothing")]
    assert re.search(r"Some words.*No such file.*not run</span> <b>later", report_of(outcome), re.DOTALL)
    path = outcome.report["pages"][0]["report"]
    assert f"Report: {path}" in outcome.said
    assert f"Report:   {path}" in site.command("runs", "show").said


def test_a_failure_keeps_its_place_in_expected_output_and_below_an_include(site):
    site.write("One.\n\nTwo.\n\nThree.\n", "part.txt")
    site.write('--8<-- "part.txt"\n\n```bash {.test}\necho a\n```\n\nIt prints:\n\n```text {.expect}\nb\n```\n')
    assert blamed(report_of(site.run())) == [("10", "b")]


def test_markup_stays_text_and_secrets_stay_masked(site):
    site.step("echo '<img src=x>' <A_KEY> <NAME>\nexport MADE_TOKEN=$(echo late-secret | rev); echo terces-etal; false")
    report = report_of(site.run("page.md", "--set", "A_KEY=hush-hush", "--set", 'NAME="><script>'))
    assert "&lt;img src=x&gt; *** &#34;&gt;&lt;script&gt;" in report
    assert not re.search("<img|<script|hush-hush|terces-etal", report)


@pytest.mark.parametrize(("ending", "status"), [("terminate", "interrupted"), ("kill", "killed")])
def test_a_run_that_is_cut_short_has_a_report_in_its_bucket(site, ending, status, monkeypatch, tmp_path):
    site.step("echo so $((1 + 1)) far; sleep 60")
    with StorageServer(tmp_path / "buckets") as server:
        server.create_bucket("logs")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        process = site.start("run", "--cluster", "local", "--archive", "gs://logs/ci", "page.md")
        site.wait_for(lambda: any(log.read_text() for log in site.root.glob(".doctorial/runs/*/steps/*")))
        getattr(process, ending)()
        process.wait()
        assert site.command("runs", "upload").status == 0
        report = site.command("runs", "show", "--archive", "gs://logs/ci", "--log", "report.html").said
    assert f"page.md: {status}</title>" in report
    assert "so 2 far" in report


def test_a_log_of_a_gigabyte_costs_no_memory_and_keeps_its_end(site):
    site.step("echo the start")
    folder = Path(site.run().report["pages"][0]["archive"])
    with next(folder.glob("steps/*")).open("r+b") as log:
        log.seek(1 << 30)  # a hole, so the disk holds none of it
        log.write(b"\nthe very end\n")
    tracemalloc.start()
    report = to_html(read_run(FolderStore(folder.parent), folder.name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert re.search(r"the start\n\n\[... 1,073,741,\d+ bytes are left out ...\]\n\nthe very end", report)
    assert peak < 2 << 20


def test_a_workload_s_curve_is_drawn_once_though_a_step_prints_it_again(site):
    site.step(
        "xpk workload create --workload job --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
        " --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE> --command 'for i in 1 2 3; do echo step=$i loss=$i; done'\n"
        "for i in 1 2 3; do echo step=$i loss=$i; done"
    )
    report = report_of(site.run(cluster="emulated"))
    assert re.findall("From the log of ([^<]*)", report) == ["workload job."]
    assert 'href="#workloads/' in report


@pytest.mark.parametrize(
    "line",
    [
        "completed step: {0}, seconds: 0.5, loss: {0}e-1",
        "2026-01-01T10:00:00Z [INFO] step={0} loss=0.{0} lr=0.1\r",
        "step:{0}\tloss: +.{0} | note: fine | time: {0}s",
    ],
)
def test_any_program_can_print_a_curve(line):
    log = "".join(line.format(step) + "\nglobal_step=9, loss=7\n" for step in (1, 2, 3))
    assert read_series(io.BytesIO(log.encode())) == ({"loss": {1: 0.1, 2: 0.2, 3: 0.3}}, False)


def test_a_long_run_is_sampled_and_keeps_its_rare_metric_and_its_last_point():
    lines = (f"step: {i}, loss: {i}" + f", eval_loss: {i}" * (i % 9973 == 0) + "\n" for i in range(100_000))
    series, is_sampled = read_series(io.BytesIO("".join(lines).encode()))
    assert (is_sampled, len(series["eval_loss"]), max(series["loss"])) == (True, 11, 99_999)
    assert len(series["loss"]) < 3000


def test_a_loss_that_is_not_finite_is_shown_as_such(site):
    site.step("printf 'step: %s, loss: %s\\n' 1 2.5 2 nan 3 inf")
    assert "inf, 2 not finite" in report_of(site.run())


def places_in(data, above=()):
    for key, item in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*above, key)
        yield from places_in(item, (*above, key))


def test_whichever_field_is_damaged_the_run_is_refused_or_has_a_report(tmp_path):
    folder = shutil.copytree(FAILED_RUN, tmp_path / "run")
    whole = json.loads((folder / "manifest.json").read_text())
    whole["versions"] = {"bash": "5"}
    refused = 0
    for (*above, key), wrong in itertools.product(places_in(whole), (None, -1, 0.5, "x", [1])):
        damaged = json.loads(json.dumps(whole))
        functools.reduce(operator.getitem, above, damaged)[key] = wrong
        (folder / "manifest.json").write_text(json.dumps(damaged))
        try:
            assert to_html(read_run(FolderStore(tmp_path), "run")).endswith("</html>\n")
        except Refusal:
            refused += 1
    assert refused > 200


def test_the_stored_report_is_the_one_that_the_stored_run_gives(site):
    site.write("```bash {.test}\nprintf 'a\\rb'; sleep .05; echo é\n```\n\n```bash {.test}\nseq 2000\n```\n")
    outcome = site.run()
    folder = Path(outcome.report["pages"][0]["archive"])
    assert report_of(outcome) == to_html(read_run(FolderStore(folder.parent), folder.name)) + "\n"


@pytest.mark.parametrize("cache", ["a folder", "a file", "open to others"])
def test_compiled_templates_are_kept_only_in_a_private_folder_and_the_report_needs_none(site, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(site.root / "cache"))
    folder = site.root / "cache" / "doctorial" / "templates"
    if cache == "a file":
        site.write("", "cache")
    elif cache == "open to others":
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    site.step("echo so $((1 + 1))")
    for _ in range(2):
        assert site.start("run", "--cluster", "local", "page.md").wait() == 0
        for compiled in folder.glob("*"):  # as a crash may leave it
            compiled.write_bytes(compiled.read_bytes()[:30])
    assert ["so 2" in path.read_text() for path in site.root.glob(".doctorial/runs/*/report.html")] == [True, True]
    assert any(folder.glob("*")) == (cache == "a folder")


def test_the_hash_follows_the_blocks_of_a_myst_include(site):
    site.write("```{include} part.md\n```\n")
    hashes = set()
    for word in ("one", "two"):
        site.write(f"```bash {{.test}}\necho {word}\n```\n", "part.md")
        folder = Path(site.run().report["pages"][0]["archive"])
        hashes.add(read_run(FolderStore(folder.parent), folder.name).page_hash)
    assert len(hashes) == 2
