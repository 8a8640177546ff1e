import textwrap

from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans


def tabs(*labels, body="```bash {{.test}}\necho {}\n```"):
    return (
        "".join(f'=== "{label}"\n\n{textwrap.indent(body.format(label), "    ")}\n\n' for label in labels) + "Text\n\n"
    )


def runs(site, text, labels=()):
    plans = make_plans([read_page(site.write(text))], ValueSources(), "local", labels)
    return ["".join(step.statements[0].text[5:] for step in plan.steps) for plan in plans]


def test_sets_that_share_labels_are_linked(site):
    assert runs(site, tabs("A", "B") + tabs("B", "A")) == ["AA", "BB"]


def test_unlinked_sets_are_covered_in_as_few_runs_as_reach_every_tab(site):
    assert runs(site, tabs("A", "B") + tabs("X", "Y", "Z")) == ["AX", "BY", "AZ"]


def test_a_label_that_only_one_of_two_linked_sets_has_gets_a_run(site):
    assert runs(site, tabs("A", "B") + tabs("A", "B", "C")) == ["AA", "BB", "AC"]


def test_nested_tabs_are_reached_through_their_parent(site):
    inner = textwrap.indent(tabs("X", "Y"), "    ")
    assert runs(site, f'=== "Outer"\n\n{inner}' + tabs("B")) == ["X", "Y", "B"]


def test_a_linked_tab_without_steps_runs_nothing_in_place_of_its_sibling(site):
    second = tabs("A").removesuffix("Text\n\n") + tabs("B", body="Nothing to do.")
    assert runs(site, tabs("A", "B") + second) == ["AA", "B"]


def test_tabs_without_steps_cost_no_run(site):
    assert runs(site, tabs("A") + tabs("X", "Y", body="Prose.")) == ["A"]


def test_labels_choose_runs_and_may_combine_tabs_that_no_planned_run_does(site):
    page = tabs("A", "B") + tabs("X", "Y")
    assert runs(site, page, ["y"]) == ["BY"]
    assert runs(site, page, ["A", "Y"]) == ["AY"]
    assert runs(site, page, ["A", "B"]) == []


def test_myst_tab_sets_are_alternatives_too(site):
    items = "".join(f":::{{tab-item}} {name}\n```bash {{.test}}\necho {name}\n```\n:::\n" for name in "AB")
    assert runs(site, f"::::{{tab-set}}\n{items}::::\n" * 2) == ["AA", "BB"]


def test_an_unknown_label_is_refused_with_the_nearest(site):
    site.write(tabs("Pathways", "Hosts"))
    outcome = site.run("page.md", "--variant", "Pathway")
    assert outcome.status == 2
    assert "Did you mean Pathways?" in outcome.said
