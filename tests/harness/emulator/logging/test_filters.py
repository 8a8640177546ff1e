import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.logging.comparisons import InvalidFilter
from doctorial.emulator.logging.entries import container_source, from_line
from doctorial.emulator.logging.filters import compile_filter


def entry(pod, line, stream, hour):
    source = container_source(pod, "main", "node", labels={"a.b/name": pod})
    return source | from_line(line, stream) | {"timestamp": f"2026-01-02T{hour:02}:00:00.000000Z"}


ENTRIES = {
    "a": entry("run-0", "Saved step 10", "stdout", 1),
    "b": entry("run-1", 'lost "peer"', "stderr", 2),
    "c": entry("other", '{"step": 9, "tags": ["x", "y"], "ok": true, "in": {"deep": "word"}}', "stdout", 3),
}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("", "abc"),
        ("textPayload:saved", "a"),
        ('textPayload="saved"', ""),
        ('text_payload = "saved STEP 10"', "a"),
        (r'textPayload:"\"peer\""', "b"),
        (r'textPayload=~"step \d+$"', "a"),
        ('textPayload=~"saved"', ""),
        ('textPayload=~"(?i)saved"', "a"),
        ('textPayload!~"Saved"', "b"),
        ("textPayload!=x", "ab"),
        ("NOT textPayload=x", "abc"),
        ("-textPayload:*", "c"),
        ("jsonPayload.step<10", "c"),
        ("jsonPayload.step>-1", "c"),
        ("jsonPayload.step=9.0 jsonPayload.tags=y jsonPayload.ok=true jsonPayload:word", "c"),
        ("severity>=WARNING", "b"),
        ("severity>=DEFAULT", "abc"),
        ('severity="info"', "ac"),
        ('timestamp>"2026-01-02T01:00:00Z" AND timestamp<="2026-01-02T03:30:00+01:00"', "b"),
        ('timestamp>="2026-01-03"', ""),
        ("saved OR lost AND severity=ERROR", "b"),
        ("saved OR (lost AND severity=ERROR)", "ab"),
        ("NOT saved OR lost", "bc"),
        ("saved or lost", ""),
        ('resource.labels.pod_name=("run-0" OR other)', "ac"),
        ('resource.labels.pod_name:("run" AND NOT "0")', "b"),
        ('labels."k8s-pod/a_b/name"=other -- a comment\nresource.type=k8s_container', "c"),
        ("labels.k8s-pod/a_b/name=other", "c"),
        ('log_id("stderr")', "b"),
        ("logName=projects/demo-project/logs/stdout", "ac"),
    ],
)
def test_a_filter_picks_these_entries(text, wanted):
    matches = compile_filter(text)
    assert "".join(name for name, found in ENTRIES.items() if matches(found)) == wanted


@pytest.mark.parametrize(
    "text",
    [
        *("(a", "a)", "a AND", "OR a", "()", 'textPayload:"open', "textPayload=", "textPayload=='a'", "(" * 500),
        *("pod_name=x", "resource.label.pod_name=x", "labels.a.b=x", "severity>=LOUD", 'timestamp>"yesterday"'),
        *("timestamp>2026-01-02T01:00:00Z", 'textPayload=~"("', 'textPayload=~"a(?=b)"', "textPayload=~a", "f(x)"),
    ],
)
def test_a_wrong_filter_is_refused(text):
    with pytest.raises(InvalidFilter):
        compile_filter(text)


@pytest.mark.parametrize(
    "text",
    [
        *('SEARCH("a")', "sample(insertId, 0.1)", "protoPayload.methodName=x", "resource.type=k8s_node"),
        *('logName:"cloudaudit"', 'log_id("cloudaudit.googleapis.com%2Factivity")', 'logName=~"events$"'),
        *('resource.type=~"k8s_node"', "resource.type=K8S_NODE", 'resource.type="tpu.googleapis.com/GceTpuWorker"'),
        *('log_id("events")', 'textPayload=~"[[:digit:]]"', 'timestamp:"2026"'),
    ],
)
def test_what_only_the_real_service_could_answer_is_not_modelled(text):
    with pytest.raises(NotModelled):
        compile_filter(text)


PIECES = [*'()"\\:=<~-.*! \n', "AND", "OR", "NOT", "textPayload", "severity", "timestamp", "jsonPayload", "1", "log_id"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_filter_is_refused_or_splits_the_entries_with_its_negation(text):
    try:
        matches, opposite = compile_filter(text), compile_filter(f"NOT ({text}\n)")
    except (InvalidFilter, NotModelled):
        return
    assert all(matches(found) != opposite(found) for found in ENTRIES.values())
