"""Blanks in the spellings that docs use, and the text that only looks like them."""

import subprocess

import pytest

from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans


def plan_of(site, commands, options="", then="", **sources):
    return make_plans([read_page(site.step(commands, options, then))], ValueSources(**sources), "local")[0]


def missing(plan):
    return [value.name for value in plan.missing]


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        ("ls gs://<bucket>/logs", ["<bucket>"]),
        ("train --out 'gs://<somewhere>/a'", ["<somewhere>"]),
        ('train --project "<Your project ID>"', ["<Your project ID>"]),
        ("train --zone <your cluster's zone> --quiet", ["<your cluster's zone>"]),
        ("launch <name> -z <zone>", ["<name>", "<zone>"]),
        ("train size=<small|large> \\\n  steps=<steps>", ["<small|large>", "<steps>"]),
        ("login <region>-docker.pkg.dev", ["<region>"]),
        ("source <venv>/bin/activate", ["<venv>"]),
        ("train <config.yaml> --quiet", ["<config.yaml>"]),
        ("cat <run_dir>/log", ["<run_dir>"]),
        ('pull "repo/nightly:<YYYY-MM-DD>"', ["<YYYY-MM-DD>"]),
        ('pull "gcr.io/demo/<image>"', ["<image>"]),
        ('echo "<my-project>" "<project_id>"', ["<my-project>", "<project_id>"]),
        ('submit --command "train run_name=<run> steps=3"', ["<run>"]),
        ("""post -d '{"model": "<served>"}'""", ["<served>"]),
        ("cat > a.yaml <<'END'\nout: gs://<bucket>/x\nEND", ["<bucket>"]),
        ("ls gs://<<bucket>>/x", ["<<bucket>>"]),
        ("export KEY=YOUR_KEY_HERE", ["KEY"]),
        ("login YOUR_USER", ["YOUR_USER"]),
        ("ls gs://your-bucket/x", ["your-bucket"]),
        ("fetch {GCS_PROJECT} [CONTAINER ID]", ["{GCS_PROJECT}", "[CONTAINER ID]"]),
        ('ls "gs://{bucket}/x"', ["{bucket}"]),
        ("join --hosts {NUM_HOSTS} --address={head_addr}:80", ["{NUM_HOSTS}", "{head_addr}"]),
        ('export AREA="your area name"\nKEY=hf_xxxx\nexport OTHER=...', ["AREA", "KEY", "OTHER"]),
        (
            'export OUT="/path/to/runs"\ntrain data=gs://path/to/a --to path/to/b',
            ["OUT", "gs://path/to/a", "path/to/b"],
        ),
        ('export RUN="sft-<date>"', ["<date>"]),
        ("pip install pkg=={{version}}", ["{{version}}"]),
        ('JOB="<job-name>"\nexport AREA=#<zone>\nPERIOD=<>', ["JOB", "AREA", "PERIOD"]),
        ('export IMAGE="<image>"\necho "<MASK>" <EOS>', ["IMAGE", "MASK", "EOS"]),
    ],
)
def test_a_blank_that_nothing_fills_is_missing(site, commands, names):
    assert missing(plan_of(site, commands)) == names


@pytest.mark.parametrize(
    "commands",
    [
        "sort <in.txt >out.txt; wc -l <in.txt 2>err; sort <in>out; cat<in>out",
        'sort <in.txt> out.txt; sort <in.txt>/tmp/out; tr a b <in>"$OUT"; cat <in>>log',
        "cat <<END>> log\nx\nEND",
        "diff <(ls a) <(ls b) >out; n=$(wc -l <list)>x",
        "(( a<b || c>d )); echo $((a<b?c:d>e))",
        "[[ a < b || c > d ]]",
        'echo "<html><body><h1>Hi</h1><br><img src=a.png></body></html>"',
        "cat > pom.xml <<END\n<project>\n<version>1</version>\n<my-tag>x</my-tag><NAME>y</NAME>\n</project>\nEND",
        "cat > a.cc <<END\n#include <sys/types.h>\nstd::vector<int> a; Map<String, Path> b; List<T> c;\nEND",
        "gen --prompt '<start_of_turn>user <image> hi<end_of_turn>' --stop '<eos>' --pad=\"<pad>\"",
        "gen '<s>[INST] <<SYS>> hi' '<|im_end|>' '<extra_id_0>' '<think>' '<tool_call>' \"<BOS>a<EOS>\"",
        'export STOP="<eos>"\nexport END="<|eot_id|>"',
        "cat > a.html <<END\n<p>see https://a.example/b<br><input disabled><x/></p>\nEND",
        'git commit --author "A B <a@example.com>"',
        "python3 -c 'print(1 if a<b and c>d else 2)'; awk '$1<n{print}' f>out",
        "grep -P '(?P<name>a)(?<id>b)\\<path\\>' f; pods | grep -v '<none>'",
        'echo "Usage: train <config> <output dir>"',
        'train "${YOUR_JOB}" $YOUR_RUN; YOUR_NAME=a # to <your-bucket>',
        "pip install .[dev] 'jax[tpu]'; echo [INFO] {a,b}; ls | xargs -I {FILE} cat {FILE}; echo ${a[INDEX_ID]}",
        "python3 -c \"print(f'gs://{bucket}/x')\"; docker ps --format {{.Name}}",
        'echo "Set KEY=... and OUT=/path/to/runs first" loss=...; basename /path/to/a; mktemp --suffix=xxx',
        'PROMPT="Your task is"; ask --text "your name"; write --name-template {run_id}.json',
        """if [ "$KEY" = YOUR_KEY ] || [[ $OUT == "<your bucket>" ]]; then false; fi""",
        "mkdir your-project && cd your-project",
        "cat > t <<END\nout: gs://<bucket>/x\nEND\nsed -i 's/<bucket>/oak/' t",
        'export PYTHONPATH=$PYTHONPATH:x\n[ -z "$X" ] || echo set',
    ],
)
def test_text_that_looks_like_a_blank_is_left_as_it_is(site, commands):
    plan = plan_of(site, commands)
    assert missing(plan) == []
    assert "\n".join(one.text for one in plan.steps[0].statements).replace("\n", "; ") in commands.replace("\n", "; ")


def test_the_refusal_gives_the_line_and_both_ways_out(site):
    site.step('touch ran\necho "gs://<a bucket>/x"')
    outcome = site.run()
    assert (outcome.status, (site.root / "ran").exists()) == (2, False)
    for words in ("page.md:3: <a bucket>", "--set '<a bucket>=VALUE'", 'literal="<a bucket>"'):
        assert words in outcome.said


@pytest.mark.parametrize("blank", ["<a team's bucket>", "YOUR_BUCKET", "{bucket}", "[BUCKET]", "my-bucket", "<BUCKET>"])
def test_a_blank_takes_the_value_of_its_text_and_the_value_stays_text(site, blank):
    value = "é 'a' \"b\" $(touch ran) \\"
    site.write(
        f"```yaml {{.test file=c.yaml}}\nout: gs://{blank}/x\n```\n"
        f"```bash {{.test}}\nprintf '%s\\n' {blank} \"1 {blank}\" '2 {blank}'\n"
        f"cat - c.yaml <<'END'\n3 {blank}\nEND\n```\n"
        f"```text {{.expect}}\n2 {blank}\n```"
    )
    outcome = site.run("page.md", "--set", f"{blank}={value}")
    assert outcome.status == 0, outcome.said
    assert outcome.log(1) == f"{value}\n1 {value}\n2 {value}\n3 {value}\nout: gs://{value}/x\n"
    assert not (site.root / "ran").exists()


def test_a_key_fills_its_exact_text_alone(site):
    given = {"{b}": "1", "my-b": "2", "YOUR_B": "3", "ZONE": "4"}
    same = "${b} my-b-2 dummy-b NOT_YOUR_B ZONE out/ZONE --env ZONE"
    plan = plan_of(site, f"echo {same} {{b}} my-b/x YOUR_B --zone=ZONE gs://ZONE/x # my-b", given=given)
    assert plan.steps[0].statements[0].text == f"echo {same} 1 2/x 3 --zone=4 gs://4/x"
    assert plan.exported == {"YOUR_B", "ZONE"}


def test_a_name_that_the_page_uses_as_a_variable_is_no_blank(site):
    plan = plan_of(site, "run --zone=ZONE $ZONE", given={"ZONE": "a"})
    assert plan.steps[0].statements[0].text == "run --zone=ZONE $ZONE"


def test_the_values_of_a_page_lie_between_the_command_line_and_the_profile(site):
    site.step("export AREA=<an area>\necho gs://<bucket> <RUN> $AREA")
    config = 'clusters:\n  local:\n    values: {"<bucket>": a, RUN: a, "<an area>": a}\n'
    site.write(config, "doctorial.yaml")
    assert site.run().log() == "gs://a a a\n"
    site.write(config + 'pages:\n  page.md:\n    values: {"<bucket>": b, RUN: b, AREA: b}', "doctorial.yaml")
    assert site.run().log() == "gs://b b b\n"
    site.write("'<an area>'=e\n<bucket>=e", "a.env")
    assert site.run("page.md", "--env-file", "a.env").log() == "gs://e b e\n"
    assert site.run("page.md", "--set", "<bucket>=c", "--set", "<an area>=c=d").log() == "gs://c b c=d\n"


def test_a_file_block_with_a_blank_is_refused_at_its_line(site):
    text = "# see <your docs>\nstop: <EOS>\nkind: List<T>\nout: gs://<bucket>/x\nproject: <PROJECT>"
    plan = plan_of(site, text, "file=a.yaml")
    assert [(value.name, value.needed_at.number) for value in plan.missing] == [("<bucket>", 5), ("PROJECT", 6)]


def test_an_assignment_names_its_blank_in_a_file_too(site):
    assert missing(plan_of(site, 'export AREA="<your area>"\nOUT=gs://<bucket>/x', "file=env.sh")) == [
        "AREA",
        "<bucket>",
    ]


def test_a_document_that_the_page_writes_keeps_its_blanks(site):
    site.write("```markdown {.test file=a.md}\nexport AREA=<your area>\n```\n```bash {.test}\ncat a.md\n```")
    assert site.run("page.md", "--set", "AREA=a").log(1) == "export AREA=<your area>\n"


def test_literal_text_is_not_filled_in_commands_files_or_output(site):
    site.write("""
        ```text {.test file=f literal="<MARK> <a name>"}
        name: <a name> <MARK> <WHO>
        ```
        ```bash {.test literal="MARK"}
        cat f; echo "<MARK> <WHO>"
        ```
        ```text {.expect literal="<MARK>"}
        <MARK> <WHO>
        ```
        """)
    outcome = site.run("page.md", "--set", "MARK=no", "--set", "WHO=me")
    assert (outcome.status, outcome.log(1)) == (0, "name: <a name> <MARK> me\n<MARK> me\n")


def test_a_blank_that_asks_for_a_secret_is_masked_in_runs_and_plans(site):
    site.step("echo <your api key> <tokenizer path>")
    given = ["page.md", "--set", "<your api key>=hunter2hunter2", "--set", "<tokenizer path>=gs://words"]
    assert site.run(*given).log() == "*** gs://words\n"
    assert "hunter2" not in site.command("plan", *given).said + site.command("plan", "--script", *given).said
    assert "<your api key>  (missing)" in site.command("plan", "page.md").said


def test_a_script_carries_the_value_of_a_blank(site):
    site.step("echo <a word>")
    script = site.command("plan", "page.md", "--script", "--set", "<a word>=a; b").said
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.endswith("a; b\n")


def test_the_form_has_a_field_for_each_blank_and_none_for_text(site):
    from doctorial.site.form import form, page_slots

    page = read_page(site.step('$ ls gs://<a bucket>/x "<EOS>" "<MARK>" <RUN>', 'literal="<MARK>"'))
    assert [slot.names for slot in page_slots(page)[0]] == [("<a bucket>",), ("RUN",)]
    assert 'data-name="&lt;a\u00a0bucket&gt;"' in form([page], ())
