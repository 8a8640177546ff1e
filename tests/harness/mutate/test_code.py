"""The mutants that break the code under a page."""

import json

import pytest

FIT = """\
import argparse, json, helper
parser = argparse.ArgumentParser()
parser.add_argument("--rate")
parser.add_argument("setting")
assert parser.parse_args().setting.partition("=")[0] in json.load(open("kit/base.json"))
"""


@pytest.fixture
def mutate(site):
    site.write(FIT, "kit/fit.py")
    site.write("", "kit/helper.py")
    site.write('{\n"steps": 1\n}\n', "kit/base.json")
    site.write('FLAGS = ["--rate"]\n', "kit/other.py")

    def mutate(commands, *words):
        site.step(commands)
        report = site.root.parent / "mutants.json"
        outcome = site.command("mutate", "page.md", "--kind", "break-code", "--json", report, *words)
        assert outcome.status == 0, outcome.said
        return {mutant["description"]: mutant for mutant in json.loads(report.read_text())["mutants"]}

    return mutate


def test_renamed_flags_modules_and_keys_are_tried_in_a_copy(site, mutate):
    mutants = mutate("python3 kit/fit.py --rate 1 steps=2", "--cluster", "local")
    assert {description: mutant["verdict"] for description, mutant in mutants.items()} == {
        "rename kit/fit.py to kit/new_fit.py": "check",
        "rename kit/helper.py to kit/new_helper.py": "run",
        "rename --rate to --new-rate in kit/fit.py": "check",
        "rename --rate to --new-rate in kit/other.py": "survived",
        "rename steps to new_steps in kit/base.json": "run",
    }
    assert '+parser.add_argument("--new-rate")' in mutants["rename --rate to --new-rate in kit/fit.py"]["diff"]
    assert (site.root / "kit/fit.py").read_text() == FIT and not (site.root / "kit/new_fit.py").exists()


def test_a_dropped_copy_is_caught_by_the_workload_that_needs_the_file(site, mutate):
    site.write("FROM python:3.12-slim\nWORKDIR /app\nCOPY kit \\\n  kit\n", "Dockerfile")
    commands = (
        "gcloud auth configure-docker gcr.io --quiet\n"
        "docker build --platform linux/amd64 -t gcr.io/<PROJECT_ID>/kit .\ndocker push gcr.io/<PROJECT_ID>/kit\n"
        "xpk workload create --workload w --cluster <GKE_CLUSTER> --project <PROJECT_ID> --zone <ZONE> "
        "--tpu-type <TPU_TYPE> --docker-image gcr.io/<PROJECT_ID>/kit --command 'cat kit/base.json'"
    )
    assert mutate(commands)["drop `COPY kit kit` from Dockerfile"]["verdict"] == "run"


def test_a_mutant_that_only_a_full_run_would_catch_survives(site, mutate):
    site.write(FIT.replace('"kit/base.json"', '"nosj.esab/tik"[::-1]'), "kit/fit.py")
    mutant = mutate("python3 kit/fit.py steps=2", "--mutant", "*base.json", "--cluster", "local").popitem()[1]
    assert mutant["verdict"] == "survived" and "would not select the page" in mutant["note"]
