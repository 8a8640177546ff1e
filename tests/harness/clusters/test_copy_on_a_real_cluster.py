"""The default on a real cluster, which the `site` fixture turns off for other tests."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.real_path


def test_a_page_submits_from_a_copy_and_leaves_the_authors_files(real, site):
    site.in_place = False
    mine = site.write("mine", "outputs/result")
    site.step(f"test -e outputs/result\n{real.submit('true')}", then="```bash {.cleanup}\nrm -rf outputs\n```")
    outcome = real.run()
    assert (outcome.status, mine.read_text()) == (0, "mine"), outcome.said
    assert [one["verdict"] for one in outcome.report["pages"][0]["workloads"]] == ["passed"]


def test_an_editable_install_leads_to_the_copy_beside_the_hook_for_ray(real, site, tmp_path):
    site.in_place = False
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    real.profile(python=str(tmp_path / "env"))
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("mine.pth").write_text(f"{site.root}/src\n")
    site.write("raise SystemExit(1)", "src/mine.py")
    site.step("echo pass > src/mine.py\npython3 -c 'import mine'")
    assert (outcome := real.run()).status == 0, outcome.said
