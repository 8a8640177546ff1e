"""`invalid-manifest`: what a page gives to kubectl."""

import pytest

from doctorial.checks import named_paths

GOOD = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: one\n"
BAD = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: one\n    labels: {}\n"
APPLY = "kubectl apply -f"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (f"{APPLY} deploy/bad.yaml", "invalid-manifest:1"),
        ("cd deploy\nkubectl -n a create --filename=bad.yaml", "invalid-manifest:2"),
        (f"{APPLY} deploy/", "invalid-manifest:1"),
        (f"{APPLY} deploy/values.yaml", "invalid-manifest:1"),
        (f"{APPLY} deploy/good.yaml -f deploy/chart.yaml", ""),
        (f"{APPLY} deploy/bad.yaml || true", "invalid-manifest:1?"),
        (f"envsubst < deploy/bad.yaml | {APPLY} -", ""),
        (f"sed -i s/a/b/ deploy/bad.yaml\n{APPLY} deploy/bad.yaml", ""),
        (f"sed -i s/a/b/ deploy/*.yaml\n{APPLY} deploy/bad.yaml", ""),
        (f"{APPLY} - <<EOF\n{BAD}EOF", "invalid-manifest:6"),
        (f"cat <<'EOF' | {APPLY} -\n{GOOD}---\n{BAD}EOF", "invalid-manifest:11"),
        (f"cat <<EOF | sed s/a/b/ | {APPLY} -\n{BAD}EOF", ""),
        (f"cat > pod.yaml <<EOF\n{BAD}EOF\n{APPLY} pod.yaml", "invalid-manifest:6"),
        (f"cat <<EOF | tee pod.yaml\n{BAD}EOF\n{APPLY} pod.yaml", "invalid-manifest:6"),
        (f"cat > deploy/bad.yaml <<EOF\n{GOOD}EOF\n{APPLY} deploy/bad.yaml", ""),
        (f"cat >> deploy/good.yaml <<EOF\nspec: {{}}\nEOF\n{APPLY} deploy/good.yaml", ""),
        (f"{APPLY} - <<-EOF\n\tapiVersion: v1\n\tkind: Pod\n\tmetadata:\n\t  name: one\n\tEOF", ""),
        (f"{APPLY} - <<EOF\nkind: Pod\nEOF", "invalid-manifest:2"),
        (f"{APPLY} - <<EOF\n$(cat head.txt)\n  name: one\nspec: {{}}\nEOF", ""),
        (f"{APPLY} - <<EOF\n{GOOD}  namespace: <name: yours>\n  uid: $USER\nEOF", ""),
        (f"{APPLY} - <<EOF\n{GOOD}  uid: $USER\n   a: b\nEOF", "invalid-manifest:7"),
        (f"{APPLY} - <<EOF\n{GOOD}  ...\nspec: {{}}\nEOF", ""),
    ],
)
def test_manifests_in_commands(repo, commands, expected):
    chart = GOOD + "  uid: {{ .Values.id }}\n{{- if .Values.more }}\nspec: {}\n{{- end }}\n"
    files = {"bad": BAD, "good": f"{GOOD}---\n{GOOD}", "values": "replicas: 2\n", "chart": chart}
    repo.write({f"deploy/{name}.yaml": text for name, text in files.items()})
    found = repo.found(commands).split()
    assert " ".join(sorted({one for one in found if one.startswith("invalid-manifest")})) == expected


def test_a_file_beside_the_page_and_a_listing_that_the_prose_applies(repo):
    repo.write({"docs/pod.yaml": BAD})
    assert repo.found(f"{APPLY} pod.yaml") == "invalid-manifest:1"
    assert repo.found_on_page(f"Run `{APPLY} a.yaml` on this:\n\n```yaml\n{BAD}```\n") == "invalid-manifest:8"
    assert repo.found_on_page(f"This is refused:\n\n```yaml\n{BAD}```\n") == ""


def test_the_message_names_the_line_of_the_file(repo):
    repo.write({"pod.yaml": BAD})
    (finding,) = repo.check(f"{APPLY} pod.yaml")
    assert finding.message.startswith("pod.yaml:5 is not valid YAML, so kubectl refuses it: mapping values")


@pytest.mark.parametrize(
    ("lead", "info", "text", "expected"),
    [
        ("Save this as `pod.yaml`:", "yaml", BAD, "invalid-manifest:8"),
        ("The pod:", 'yaml title="pod.yaml"', BAD, "invalid-manifest:8"),
        ("The pod:", 'yaml {.test file="pod.yaml"}', "kind: Pod\n", "invalid-manifest:4"),
        ("Save this as `pod.yaml`.\nIt is small.", "", BAD, "invalid-manifest:9"),
        ("The pod:", "yaml", f"# pod.yaml\n{BAD}", "invalid-manifest:9"),
        ("A part:", 'yaml title="pod.yaml"', "spec: {}\n", ""),
        ("Save this as `pod.yaml`:", "yaml", GOOD, ""),
    ],
)
def test_a_manifest_that_the_page_lists(repo, lead, info, text, expected):
    assert repo.found_on_page(f"{lead}\n\n```{info}\n{text}```\n\n```bash\n{APPLY} pod.yaml\n```\n") == expected


JOB = """apiVersion: batch/v1
kind: Job
metadata:
  name: one
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: trainer
          env: [{name: STEPS, value: "4"}]
          resources:
            limits: {memory: 4Gi, cpu: 2}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "says"),
    [
        ("batch/v1", "v1", 1, "v1 has no Job"),
        ("kind: Job", "kind: job", 2, "no kind job"),
        ("name: one", "name: first_run", 4, "capitals or `_`"),
        ("name: one", "labels: {}", 4, "no metadata.name"),
        ("parallelism: 2", "parallelism: '2'", 6, "must be a number"),
        ("Never", "Always", 9, "restartPolicy"),
        ("image:", "imgae:", 12, "no field spec.template.spec.containers[0].imgae"),
        ('"4"', "4", 13, "must be text"),
        ("  limits", "limits", 15, "no field"),
        ("4Gi", "4GB", 15, "no quantity"),
        ("- name: main", "  name: main", 11, "must be a list"),
    ],
)
def test_yaml_that_a_cluster_refuses(repo, right, wrong, line, says):
    repo.write({"job.yaml": JOB.replace(right, wrong)})
    (finding,) = repo.check("cat job.yaml | kubectl apply -f -")
    assert finding.severity == "error"
    assert says in finding.message
    assert int(finding.message.split()[0].removeprefix("job.yaml:")) in (line, line - 1)


@pytest.mark.parametrize(
    ("right", "other", "flags", "expected"),
    [
        ("", "", "", ""),
        ("name: one", "name: JOB_NAME", "", ""),
        ("parallelism: 2", "parallelism: HOSTS", "", ""),
        ("image: trainer", "image: [your image]", "", ""),
        ("image: trainer", "image: {{ image }}", "", ""),
        ("batch/v1", "batch.volcano.sh/v1alpha1", "", ""),
        ("image:", "imgae:", "--validate=false", ""),
        ("parallelism", "brandNewField", "", "invalid-manifest:1?"),
    ],
)
def test_blanks_custom_kinds_and_newer_fields_are_no_errors(repo, right, other, flags, expected):
    repo.write({"job.yaml": JOB.replace(right, other)})
    assert repo.found(f"{APPLY} job.yaml {flags}") == expected


def test_a_shell_comment_covers_the_here_document_of_its_command_and_no_other(repo):
    command = f"{APPLY} - <<EOF\n{BAD}EOF\n"
    assert repo.found(f"# doctorial: ignore invalid-manifest\n{command}{command}") == "invalid-manifest:14"


def test_a_change_to_a_manifest_in_an_applied_folder_selects_the_page(repo):
    repo.write({"deploy/pod.yaml": GOOD})
    repo.check(f"{APPLY} deploy/")
    assert "deploy/pod.yaml" in named_paths([repo.page], repo.root)[repo.page]
