"""From a run through the real cluster's code to the site that cites it."""

import json
import os
from pathlib import Path

import pytest

from doctorial.config import find_project
from doctorial.site.build import Build

pytestmark = pytest.mark.real_path

NAMES = ("demo-project", "demo-cluster", "demo-bucket", "ines-at-orca", "481516234200", "ivarga")


def test_the_archive_has_the_teams_names_and_the_published_report_has_none(site, real, cloud, monkeypatch):
    monkeypatch.setenv("USER", "ivarga")
    answers = '"config get account") echo ines-at-orca; exit ;; "projects describe"*) echo 481516234200; exit ;;'
    cloud.hook("gcloud", f'case "$*" in {answers} esac')
    at = "--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
    submit = real.submit("echo gs://<BUCKET> for $USER").replace("'", '"')
    asks = "gcloud config get account\ngcloud projects describe <PROJECT_ID>"
    page = site.step(f"{asks}\n{submit.replace('--project demo-project --zone us-east5-a --cluster demo-cluster', at)}")
    page.write_text(page.read_text().replace("gcr.io/demo-project", "gcr.io/<PROJECT_ID>"))
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    stored = Path(outcome.report["pages"][0]["report"])
    recorded = json.loads(stored.with_name("manifest.json").read_text())["private_names"]
    assert set(NAMES) <= {name for names in recorded.values() for name in names}
    assert all(name in stored.read_text() for name in NAMES)

    build = Build(find_project(site.root), [page], pytest.fail)
    build.read_archive([os.fspath(stored.parents[1])], "local")
    [report] = [text for path, text in build.files.items() if path.endswith(".html")]
    assert [name for name in NAMES if name in report] == []
