import pytest


def test_the_strongest_source_wins(site, monkeypatch):
    site.write("---\ntutorial:\n  vars: {NAME: {default: 010}}\n---\n```bash {.test}\necho <NAME>\n```")
    assert site.run().log() == "010\n"
    monkeypatch.setenv("NAME", "environment")
    assert site.run().log() == "environment\n"
    site.write("clusters:\n  local:\n    values: {NAME: profile}", "docs/doctorial.yaml")
    assert site.run().log() == "profile\n"
    site.write("# note\nexport NAME='file ${HOME}'", "values.env")
    assert site.run("page.md", "--env-file", "values.env").log() == "file ${HOME}\n"
    assert site.run("page.md", "--env-file", "values.env", "--set", "NAME=a=b").log() == "a=b\n"


def test_a_given_value_replaces_only_the_first_literal_and_says_so(site, monkeypatch):
    site.step("export STEPS=100 OTHER=1 # long\necho $STEPS $OTHER\nexport STEPS=7\necho $STEPS")
    monkeypatch.setenv("OTHER", "2")
    outcome = site.run("page.md", "--set", "STEPS=3")
    assert outcome.log() == "3 1\n7\n"
    assert "STEPS=3 from --set replaced STEPS=100 at page.md:2" in outcome.said


def test_a_profile_value_reaches_the_page_only_where_the_page_asks(site):
    site.write("clusters:\n  small: {kind: local, values: {ZONE: a}}", "doctorial.yaml")
    site.step("echo $ZONE # here")
    assert site.blames(site.run(cluster="small"))


def test_the_clusters_values_fill_placeholders_and_never_replace_a_literal(site):
    site.step("export LOCATION=<ZONE> TPU_TYPE=v4-8\necho $LOCATION $TPU_TYPE")
    outcome = site.run("page.md", "--archive", "out", cluster="emulated")
    assert outcome.log() == "us-east5-a v4-8\n"


def test_redirections_and_lower_case_tags_are_left_alone(site):
    site.step('echo "<b>a</b>" >IN\ncat <IN >OUT\ncat <<END>OUT2\n<i>\nEND\ncat OUT OUT2 <(echo p) # <NOTE>')
    assert site.run().log() == "<b>a</b>\n<i>\np\n"


def test_all_missing_values_are_listed_before_anything_runs(site):
    site.write("---\ntutorial:\n  vars: {A: {help: The first}}\n---\n```bash {.test}\ntouch ran\nexport B=<b>\n```")
    site.write("```bash {.test}\necho <C>\n```\n```bash {.test only=real}\necho <D>\n```", "other.md")
    outcome = site.run("page.md", "other.md")
    assert (outcome.status, outcome.report["status"]) == (2, "refused")
    assert "no value for A, B\n" in outcome.said
    assert "no value for C\n" in outcome.said
    assert "page.md:3: A  The first" in outcome.said
    assert not (site.root / "ran").exists()


def test_text_is_never_evaluated_as_arithmetic(site):
    site.step("echo $((<N> + 1))")
    assert site.run("page.md", "--set", "N=2").log() == "3\n"
    outcome = site.run("page.md", "--set", "N=a[$(touch ran)]")
    assert (outcome.status, (site.root / "ran").exists()) == (2, False)


@pytest.mark.parametrize(
    ("name", "text", "arguments", "words"),
    [
        ("a.env", "A=1\n\nB: 2", ["--env-file", "a.env"], "a.env:3: this line is not an assignment"),
        ("a.env", 'A="open', ["--env-file", "a.env"], "a.env:1:"),
        ("a.env", "", ["--env-file", "b.env"], "b.env: cannot be read"),
        ("a.env", "", ["--set", "novalue"], "NAME=VALUE"),
        ("a.env", "", ["--cluster", "emulatd"], "Did you mean emulated?"),
        ("doctorial.yaml", "cluster: {}", [], "doctorial.yaml:1: unknown key"),
        ("doctorial.yaml", "version: 2", [], "Upgrade doctorial"),
        ("doctorial.yaml", "clusters:\n  a:\n    values: [A]", [], "doctorial.yaml:2: cluster"),
        ("doctorial.yaml", "clusters:\n  local:\n    values: [A]", [], 'doctorial.yaml:3: "values" must be a mapping'),
    ],
)
def test_bad_settings_are_refused_with_their_place(site, name, text, arguments, words):
    site.step("true")
    site.write(text, name)
    outcome = site.run("page.md", *arguments)
    assert outcome.status == 2
    assert words in outcome.said


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be unmarked": lambda text: text.encode("utf-16-be"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_give_the_same_result(site, form):
    files = {
        "my docs/ページ 1.md": "---\ntutorial:\n  vars: {C: {default: é}}\n---\n# 見出し\n"
        "```bash {.test}\necho <A> <B> \\\n\t$C\n```\n```text {.expect}\nда 日本 é\n```\n",
        "doctorial.yaml": "clusters:\n  local:\n    values:\n      A: да\n",
        "my values.env": "B=日本\n",
    }
    for name, text in files.items():
        site.write("", name).write_bytes(SAVED_AS[form](text))
    outcome = site.run("my docs/ページ 1.md", "--env-file", "my values.env")
    assert (outcome.status, outcome.log()) == (0, "да 日本 é\n")
    assert (outcome.steps[0]["id"], outcome.steps[0]["line"]) == ("見出し", 6)


def test_a_page_in_a_legacy_encoding_is_refused_with_the_cause(site):
    (site.root / "page.md").write_bytes("# Title\n\nCafé\n".encode("cp1252"))
    assert "page.md:3: byte 0xe9 is not UTF-8 text\n   Save the file as UTF-8." in site.run().said
