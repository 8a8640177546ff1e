"""A given value is used, or the run says at which line it no longer is."""

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "export RUN=run-$(date +%s)",
        'RUN="$HOME/$(false)"',
        "RUN=demo",
        "declare -x RUN=`id -u`",
        'export RUN="a \\\n  $HOME"',
        'export RUN="gs://<bucket>/x"',
    ],
)
def test_a_given_value_takes_the_place_of_the_first_assignment(site, line):
    site.step(f'{line}\necho "$RUN"')
    outcome = site.run("page.md", "--set", "RUN=my run")
    assert (outcome.status, outcome.log()) == (0, "my run\n")
    assert "RUN=my run from --set replaced RUN=" in outcome.said
    assert "is not used" not in outcome.said


@pytest.mark.parametrize(
    ("commands", "printed"),
    [
        ("RUN=${RUN:-demo}", "a"),
        ('export RUN="$RUN/x"', "a/x"),
        ("RUN+=x", "ax"),
        ('if [ -z "$RUN" ]; then RUN=demo; fi', "a"),
        ("f() { local RUN=$RUN; }; f", "a"),
    ],
)
def test_a_page_may_derive_a_value_from_the_given_one(site, commands, printed):
    site.step(f'{commands}\necho "$RUN"')
    outcome = site.run("page.md", "--set", "RUN=a")
    assert (outcome.status, outcome.log()) == (0, f"{printed}\n")
    assert "from --set" not in outcome.said


@pytest.mark.parametrize(
    "line",
    ["read RUN <<<b", "for RUN in b c; do :; done", "unset RUN", "source ./vars", "eval RUN=b", "RUN=b", "RUN=b true"],
)
def test_any_other_overwriting_is_said_at_its_line(site, line):
    site.write("export RUN=b", "vars")
    site.step(f'echo "$RUN"\n{line}')
    outcome = site.run("page.md", "--set", "RUN=a")
    assert outcome.log() == "a\n"
    assert outcome.said.count("page.md:3: warning: RUN from --set is not used") > 0


@pytest.mark.parametrize(
    "line", ["if false; then RUN=b; else RUN=c; fi", "case y in x) export RUN=b ;; y) export RUN=c ;; esac"]
)
def test_a_given_value_is_used_whichever_branch_sets_it(site, line):
    site.step(f'{line}\necho "$RUN"')
    outcome = site.run("page.md", "--set", "RUN=a")
    assert (outcome.log(), "is not used" in outcome.said) == ("a\n", False)


def test_a_profile_leaves_a_computed_value_alone_and_a_pages_entry_does_not(site):
    site.step('export RUN=$(echo own)\necho "$RUN"')
    site.write("clusters:\n  local:\n    values: {RUN: shared, OTHER: x}", "doctorial.yaml")
    outcome = site.run()
    assert (outcome.status, outcome.log()) == (0, "own\n")
    assert "page.md:2: RUN from profile is not used" in outcome.said
    assert "OTHER" not in outcome.said
    site.write("pages:\n  page.md:\n    values: {RUN: chosen}", "doctorial.yaml")
    assert site.run().log() == "chosen\n"


def test_a_profile_gives_the_whole_of_a_value_that_holds_a_blank(site):
    site.step('export OUTPUT="gs://<bucket>/x"\necho "$OUTPUT"')
    site.write("clusters:\n  local:\n    values: {OUTPUT: gs://oak}", "doctorial.yaml")
    assert site.run().log() == "gs://oak\n"


def test_a_variable_that_the_shell_starts_with_is_not_laid_to_the_page(site):
    site.step("export WHO=me")
    site.write("clusters:\n  local:\n    values: {HOME: /elsewhere}", "doctorial.yaml")
    outcome = site.run()
    assert (outcome.status, "is not used" in outcome.said) == (0, False)
