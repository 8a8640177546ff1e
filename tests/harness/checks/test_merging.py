"""Findings with one cause are reported as one."""

import json
import re
from pathlib import Path

import pytest

from doctorial.checks import merged
from doctorial.cli import main

SLIPS = "```bash\nserve \\ \n  --a \\ \n  --b \\ \n  --c\n```\n"
GONE = "```bash\nbash tools/gone.sh\nbash ./tools/gone.sh --again\n```\n"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("serve ${A?}\nls\nserve $A $A\nls $A", [(2, "lines 4, 5")]),
        ("bash tools/gone.sh\nbash tools/lost.sh\nbash ./tools/gone.sh", [(2, "line 4"), (3, "")]),
        ("python -m acme.gone a\npython -m acme.gone b", [(2, "line 3")]),
        ("ray status --wiat\nray status --wiat\nray stop --wiat", [(2, ""), (3, ""), (4, "")]),
        ("serve \\ \n  --a \\ \n  --b\nserve \\ \n  --c", [(2, "line 3"), (5, "")]),
        ("serve\n  --a $(date)\n  --b\n  --c", [(2, "lines 3, 4")]),
        ('bash -c "serve \\ \n  --a \\ \n  --b"', [(2, "line 3")]),
        ("serve --a \\ then\n  --b", [(2, "")]),
        ("serve \\ \n  --a \\ # why\n  --b", [(2, ""), (3, "")]),
    ],
)
def test_one_cause_is_one_finding_that_names_the_other_lines(repo, commands, expected):
    repo.write({"tools/go.sh": "", "acme/__init__.py": ""})
    findings = merged(repo.check(commands))
    assert [(one.line, "".join(re.findall(r"\(also (.*)\)$", one.message))) for one in findings] == expected


def test_an_error_stands_for_the_warnings_of_its_cause(repo):
    repo.write({"tools/go.sh": ""})
    (finding,) = merged(repo.check("bash tools/gone.sh || true\nbash tools/gone.sh"))
    assert (finding.line, finding.severity) == (3, "error")


def test_fix_mends_every_occurrence(repo, capsys):
    repo.write({"docs/a.md": SLIPS})
    assert main(["check"]) == 1
    assert "1 error and 0 warnings in 1 page. --fix would mend 1." in capsys.readouterr().out
    assert main(["check", "--fix"]) == 0
    assert Path("docs/a.md").read_text() == SLIPS.replace(" \n", "\n")


def test_silencing_one_occurrence_leaves_the_others(repo):
    repo.write({"tools/go.sh": ""})
    (finding,) = merged(repo.check_page(GONE.replace("gone.sh\n", "gone.sh # doctorial: ignore missing-path\n")))
    assert finding.line == 3 and "also" not in finding.message


def test_a_baseline_holds_each_occurrence_and_accepts_no_new_one(repo, capsys):
    texts = ("bash tools/gone.sh", "bash ./tools/gone.sh --again")
    entries = [{"path": "docs/a.md", "rule": "missing-path", "text": text} for text in texts]
    baseline = json.dumps({"version": 1, "accepted": entries})
    repo.write({"tools/go.sh": "", "docs/a.md": GONE, "doctorial-baseline.json": baseline})
    assert main(["check"]) == 0
    assert "no longer found" not in capsys.readouterr().out
    repo.write({"docs/a.md": GONE + "```bash\nbash tools/gone.sh --new\n```\n"})
    assert main(["check"]) == 1
    assert "docs/a.md:6: error: tools/gone.sh is not in the repository [" in capsys.readouterr().out
    assert main(["check", "--write-baseline"]) == main(["check"]) == 0
