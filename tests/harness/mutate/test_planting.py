"""Which mistakes are planted, and where."""

import textwrap
from collections import Counter

from doctorial.mutate import shuffled
from doctorial.mutate.operators import PAGE_KINDS
from doctorial.mutate.planting import mutants_of
from doctorial.pages import read_page

PAGE = r"""
    # Train

    ```bash {.test #variables}
    export ZONE=<your zone>
    export IMAGE="gcr.io/demo/trainer:latest"
    ```

    1. Submit it:

        ```bash {.test #submit}
        xpk workload create --mtc-enabled \
          --zone "${ZONE?}" \
          --docker-image "${IMAGE?}" \
          --command "python3 -m acme.train configs/small.yml \
            --verbose steps=5 algorithm=gspo"
        ```

        ```text {.expect}
        submitted
        ```

    <!-- test
    test -e hidden/file --flag
    -->
"""


def planted(site, text=PAGE):
    return {mutant.id: mutant for mutant in mutants_of(read_page(site.write(text)))}


def changes(mutant):
    return [line for line in mutant.diff() if line[0] in "+-"]


def test_every_kind_is_planted(site):
    assert {mutant.kind for mutant in planted(site).values()} == set(PAGE_KINDS)


def test_a_flag_is_dropped_with_its_value_and_its_line(site):
    mutants = planted(site)
    assert changes(mutants["page:submit:drop-flag:zone"]) == ['-  --zone "${ZONE?}" \\']
    assert mutants["page:submit:drop-flag:zone"].where.number == 12
    assert changes(mutants["page:submit:drop-flag:mtc-enabled"])[1] == "+xpk workload create \\"


def test_mistakes_are_planted_inside_a_quoted_command(site):
    mutants = planted(site)
    assert changes(mutants["page:submit:drop-flag:algorithm"])[1] == '+    --verbose steps=5"'
    assert "steps=5" not in changes(mutants["page:submit:misspell-key:steps"])[1]
    assert "--verbose" not in changes(mutants["page:submit:misspell-flag:verbose"])[1]
    assert "configs/small.yml" not in changes(mutants["page:submit:change-path:small"])[1]
    assert "acme.train " not in changes(mutants["page:submit:change-path:train"])[1]
    assert not changes(mutants["page:submit:break-line:verbose"])[1].endswith("\\")


def test_each_mutant_changes_the_page_and_leaves_its_hidden_step(site):
    for mutant in planted(site).values():
        texts = [block.text for block in mutant.mutated_page().blocks]
        assert texts != [block.text for block in mutant.page.blocks], mutant.id
        assert "test -e hidden/file --flag\n" in texts


def test_a_dropped_step_takes_its_expected_output_along(site):
    blocks = planted(site)["page:submit:drop-step"].mutated_page().blocks
    assert [block.tags.role for block in blocks] == ["test", "test"]


def test_only_steps_that_one_reader_sees_are_swapped(site):
    def tab(label, name):
        return f'=== "{label}"\n\n    ```bash {{.test #{name}}}\n    true\n    ```\n\n'

    page = (
        f"```bash {{.test #top}}\ntrue\n```\n\n{tab('A', 'a1')}{tab('B', 'b1')}Then\n\n{tab('A', 'a2')}{tab('B', 'b2')}"
    )
    swaps = {name for name, mutant in planted(site, page).items() if mutant.kind == "swap-steps"}
    pairs = [("top", "a1"), ("top", "b1"), ("a1", "a2"), ("b1", "b2")]
    assert swaps == {f"page:{first}:swap-steps:{second}" for first, second in pairs}


def test_a_console_blocks_output_is_left_alone_and_goes_with_its_command(site):
    mutants = planted(site, "```console {.test #s}\n$ echo a\nsee --this a/file\n$ sort --unique x\n```\n")
    assert changes(mutants["page:s:drop-step:echo-a"]) == ["-$ echo a", "-see --this a/file"]
    assert [name for name in mutants if ":misspell-flag:" in name or "path" in name] == ["page:s:misspell-flag:unique"]


def test_files_that_the_page_writes_get_mistakes_too(site):
    page = """
        ```yaml {.test #yaml file="job.yaml"}
        spec:
          image: python:3.12
        ```

        ```dockerfile {.test #docker file="Dockerfile"}
        FROM python:3.12
        ```
    """
    wanted = {"page:yaml:misspell-key:spec", "page:yaml:change-image:other", "page:docker:change-image:other"}
    assert wanted <= planted(site, page).keys()


def test_no_path_of_this_machine_and_no_address_is_changed(site):
    commands = (
        "rm -r /tmp/work ../other\ncurl https://example.com/file.txt >/dev/null\ngit clone git@example.com:a/repo"
    )
    assert "change-path" not in {mutant.kind for mutant in mutants_of(read_page(site.step(commands)))}


def test_ids_and_their_slips_outlast_edits_elsewhere(site):
    before = planted(site)
    after = planted(site, "Intro\n\n```bash {.test #new}\nls --all\n```\n" + textwrap.dedent(PAGE))
    assert all(after[name].diff() == mutant.diff() for name, mutant in before.items())


def test_a_seed_fixes_the_order_and_the_kinds_take_turns(site):
    mutants = list(planted(site).values())
    assert shuffled(mutants, 1) == shuffled(reversed(mutants), 1) != shuffled(mutants, 2)
    assert Counter(mutant.kind for mutant in shuffled(mutants, 1)[: len(PAGE_KINDS)]) == Counter(PAGE_KINDS)
