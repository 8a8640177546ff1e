"""The default on a real cluster, which the `site` fixture turns off for other tests."""

import pytest

pytestmark = pytest.mark.real_path


def test_a_page_submits_from_a_copy_and_leaves_the_authors_files(real, site):
    site.in_place = False
    mine = site.write("mine", "outputs/result")
    site.step(f"test -e outputs/result\n{real.submit('true')}", then="```bash {.cleanup}\nrm -rf outputs\n```")
    outcome = real.run()
    assert (outcome.status, mine.read_text()) == (0, "mine"), outcome.said
    assert [one["verdict"] for one in outcome.report["pages"][0]["workloads"]] == ["passed"]
