import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.tools import TOOLS, parse
from doctorial.tools.grammar import seconds
from doctorial.tools.tpus import find_slice

CREATE = "xpk workload create --cluster c --workload w --tpu-type v5p-16 --command true"


def read(line):
    """Words that hold a `$` are unknown, as on a page that is not run."""
    tool, *words = shlex.split(line)
    return words, parse(TOOLS[tool], words, [index for index, word in enumerate(words) if "$" in word])


@pytest.mark.parametrize(
    "line",
    [
        CREATE,
        f"{CREATE} --zon=z --no-quiet -tgps 5 --env A=1 --env B=2",
        "xpk workload list --cluster c --timeout -1",
        "xpk workload create --help",
        "xpk workload create --workload $NAME $FLAGS",
        "xpk workload list --cluster=$CLUSTER --$FLAG",
        "xpk $WHAT --anything",
        "gcloud --quiet container clusters get-credentials c -z z --project=p",
        "gcloud storage cp -r a b gs://c",
        "kubectl -n default logs -fl a=b --tail -1 --prefix=false",
        "kubectl delete pod p --dry-run=client",
        "docker build -t gcr.io/p/a_b:v1.2 -f x --build-arg A=1 .",
        "docker push localhost:5000/a",
    ],
)
def test_a_good_command_has_no_problems(line):
    assert read(line)[1].problems == []


@pytest.mark.parametrize(
    ("line", "kind", "word", "status", "says"),
    [
        ("xpk worklod list", "unknown-command", "worklod", 2, "Did you mean workload?"),
        (f"{CREATE} --dockr-image x", "unknown-flag", "--dockr-image", 2, "Did you mean --docker-image?"),
        (f"{CREATE} --dockr-image=$X", "unknown-flag", "--dockr-image=$X", 2, "--docker-image"),
        (f"{CREATE} --docker x", "ambiguous-flag", "--docker", 2, "--docker-name"),
        ("xpk workload list", "missing-flag", None, 2, "--cluster"),
        ("xpk workload create --cluster c --workload w --command x", "missing-flag", None, 2, "--tpu-type"),
        (f"{CREATE} --env A=1 --env-file f", "conflicting-flags", "f", 2, "not allowed with"),
        (f"{CREATE} --zone --project p", "missing-value", "--zone", 2, "expected one argument"),
        (f"{CREATE} --workload my_run", "invalid-value", "my_run", 2, "lower-case"),
        (f"{CREATE} --tpu-type v5p-17", "invalid-value", "v5p-17", 2, "v5p-16"),
        (f"{CREATE} --quiet=true", "invalid-value", "--quiet=true", 2, "alone"),
        (f"{CREATE} ' '", "extra-argument", " ", 2, "backslash"),
        ("gcloud config set project", "missing-argument", None, 2, "VALUE"),
        ("gcloud config set project p --proj p", "unknown-flag", "--proj", 2, "--project"),
        ("gcloud sql instances list --odd", "not-modelled", "sql", 1, "gcloud sql"),
        ("gcloud storage cp a b --gzip-local-all", "not-modelled", "--gzip-local-all", 1, "gcloud storage cp"),
        ("kubectl wait --for=delete pod/p --timeout 60", "invalid-value", "60", 1, "unit"),
        ("kubectl logs --folow p", "unknown-flag", "--folow", 1, "--follow"),
        ("docker build -t Upper .", "invalid-value", "Upper", 125, "lowercase"),
        ("docker build -t a", "missing-argument", None, 1, "PATH"),
        ("docker push gcr.io//a", "invalid-value", "gcr.io//a", 1, "invalid reference"),
    ],
)
def test_a_bad_command_has_one_problem_at_the_right_word(line, kind, word, status, says):
    words, parsed = read(line)
    (problem,) = parsed.problems
    assert (problem.kind, problem.status) == (kind, status)
    assert (None if problem.index is None else words[problem.index]) == word
    assert says in f"{problem.message} {problem.fix}"


def test_values_are_found_under_each_flags_first_name():
    _, parsed = read(f"{CREATE} --zon z --env A=1 --env=B=2 --quiet --no-quiet")
    assert parsed.path == ("workload", "create")
    assert (parsed.value("--zone"), parsed.value("--priority"), parsed.value("--project")) == ("z", "medium", "")
    assert (parsed.given["--env"], parsed.on("--quiet")) == (["A=1", "B=2"], False)
    assert read("kubectl logs -fla=b")[1].given == {"--follow": ["true"], "--selector": ["a=b"]}


VOCABULARY = "workload create get logs build storage cp -- - -f -fl -t= --zone --cluster=c = -1 --help --e"


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(sorted(TOOLS)), st.lists(st.sampled_from(VOCABULARY.split()) | st.text(max_size=4), max_size=8))
def test_any_words_give_problems_that_point_at_them(tool, words):
    assert all(problem.index in (None, *range(len(words))) for problem in parse(TOOLS[tool], words).problems)


@pytest.mark.parametrize(
    ("name", "chips", "hosts", "topology"),
    [("v5p-16", 8, 2, "2x2x2"), ("v5p-128", 64, 16, "4x4x4"), ("v6e-16", 16, 4, "4x4"), ("v6e-1", 1, 1, "1x1")],
)
def test_a_slice_knows_its_shape(name, chips, hosts, topology):
    shape = find_slice(name)
    assert (shape.chips, shape.hosts, shape.topology) == (chips, hosts, topology)


def test_go_durations_add_up():
    assert (seconds("1h30m"), seconds("-1s"), seconds("250ms"), seconds("0")) == (5400, -1, 0.25, 0)
