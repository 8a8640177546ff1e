import itertools
import random
import subprocess

import pytest

from doctorial.shell.pairing import Pairing


def page(site, printed, *blocks):
    then = "".join(f"```text {{.expect {options}}}\n{lines}\n```\n" for options, lines in blocks)
    return site.step(f"printf '%s\\n' {printed}", then=then)


def test_the_pairing_is_as_large_as_any_that_can_be_made():
    chance = random.Random(4)
    for _ in range(300):
        lines = [[at for at in range(4) if chance.random() < 0.35] for _ in range(5)]
        pairing = Pairing()
        for number, fits in enumerate(lines):
            assert pairing.can_add(fits) == pairing.add(fits, number)
        orders = itertools.permutations(lines, 4)
        assert len(pairing.paired) == max(sum(at in fits for at, fits in enumerate(order)) for order in orders)
        assert len({output.number for output in pairing.paired.values()}) == len(pairing.paired)
        assert all(at in lines[output.number] for at, output in pairing.paired.items())


@pytest.mark.parametrize(
    ("printed", "blocks", "passes"),
    [
        ("b noise a", [("order=any", "a\nb")], True),
        ("up0 up1", [("order=any", "up...\nup0")], True),
        ("a", [("order=any", "a\na")], False),
        ("up0 down", [("order=any", "up...\nup0")], False),
        ("go b a end", [("", "go"), ("order=any", "a\nb"), ("", "end")], True),
        ("b go a end", [("", "go"), ("order=any", "a\nb"), ("", "end")], False),
        ("go b end a", [("", "go"), ("order=any", "a\nb"), ("", "end")], False),
    ],
)
def test_each_expected_line_needs_an_output_line_of_its_own(site, printed, blocks, passes):
    page(site, printed, *blocks)
    assert site.run().status == (0 if passes else 1)
    script = site.command("plan", "page.md", "--script").said
    assert (subprocess.run(["bash", "-c", script], capture_output=True, check=False).returncode == 0) == passes


def test_numbers_are_paired_within_their_tolerance(site):
    page(site, "1.04 0.96", ("order=any tolerance=5%", "1.0\n1.08"))
    assert site.run().status == 0


def test_a_failure_says_what_is_missing(site):
    page(site, "up other", ("order=any", "up\nup\nready"))
    outcome = site.run()
    assert outcome.failures[0]["line"] == 7
    assert "needs an output line of its own" in outcome.said
    assert "Also missing: ready" in outcome.said


def test_update_rewrites_the_stale_lines_and_keeps_the_order_of_the_page(site):
    path = page(
        site, "'host 2 ready' 'host 1 up' noise 'host 0 ready'", ("order=any", "host 0 up\n... 1 up\nhost 2 up")
    )
    assert site.run("page.md", "--update").status == 0
    assert "host 0 ready\n... 1 up\nhost 2 ready\n" in path.read_text()
    assert site.run().status == 0
