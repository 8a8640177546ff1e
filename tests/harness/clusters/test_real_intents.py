"""However kubectl is handed a JobSet, the harness knows of it and of where it goes."""

import json
import shlex

import pytest

from doctorial.clusters.real.intents import intent_of
from doctorial.clusters.real.wrapped_call import WrappedCall
from doctorial.emulator.programs import write_script

JOBSET = {"kind": "JobSet", "metadata": {"name": "job"}}
KUBECTL = """case "$*" in
  "config current-context") echo gke_project_zone_cluster ;;
  "config current-context --kubeconfig=other") [ -e other ] && echo gke_project_zone_other ;;
  "kustomize overlay" | "create --dry-run=client "*https://*) /bin/cat job.json ;;
  *) exit 1 ;;
esac"""


@pytest.fixture
def intent(tmp_path):
    write_script(tmp_path / "bin/kubectl", KUBECTL)
    (tmp_path / "all/deep").mkdir(parents=True)
    for name, text in {
        "job.json": json.dumps(JOBSET),
        "all/deep/job.json": json.dumps(JOBSET),
        "tabs.json": json.dumps(JOBSET, indent="\t"),
        "map.yaml": "kind: ConfigMap",
        "both.yaml": f"kind: ConfigMap\ndata: {{operator: =}}\n---\n{json.dumps(JOBSET)}",
        "other": "contexts: [{name: gke_project_zone_other, context: {namespace: research}}]",
    }.items():
        (tmp_path / name).write_text(text)
    environment = {"PATH": str(tmp_path / "bin")}
    return lambda words: intent_of(WrappedCall("kubectl", shlex.split(words), str(tmp_path), environment, {}))


@pytest.mark.parametrize(
    "source",
    ["-f tabs.json", "-f both.yaml", "-f map.yaml,job.json", "-R -f all", "-k overlay", "-f https://docs.invalid/job"],
)
def test_a_jobset_is_found_in_every_source_that_kubectl_takes(intent, source):
    assert [submit.name for submit in intent(f"apply {source}").submits] == ["job"]


@pytest.mark.parametrize("words", ["apply -f all", "apply -f map.yaml", "apply -f job.json --dry-run=client"])
def test_a_command_that_makes_no_jobset_is_let_through(intent, words):
    assert intent(words) is None


def test_a_kubeconfig_beside_the_page_decides_the_cluster_and_the_namespace(intent):
    found = intent("--kubeconfig other delete jobset job")
    assert (found.destination[:3], found.deletes[0].namespace) == (("project", "zone", "other"), "research")
