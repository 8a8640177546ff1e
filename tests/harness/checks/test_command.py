import codecs
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from doctorial.checks import DESCRIPTIONS
from doctorial.cli import main

BROKEN = "```bash\nserve ${DATA?}\n```\n"


def test_the_status_is_1_for_an_error_and_0_for_a_warning(repo, capsys):
    repo.write({"docs/a.md": BROKEN, "docs/b.md": BROKEN.replace("?", "")})
    assert main(["check", "docs/b.md"]) == 0
    assert main(["check", "--json", "out/found.json"]) == 1
    assert "docs/a.md:2: error: DATA is never set" in capsys.readouterr().out
    report = json.loads(Path("out/found.json").read_text())
    first = {name: report["findings"][0][name] for name in ("path", "line", "rule", "severity")}
    assert (report["version"], *first.values()) == (1, "docs/a.md", 2, "variable-never-set", "error")


@pytest.mark.parametrize("words", [["gone.md"], ["--root", "gone"], ["--baseline", "gone.json"], [".git"]])
def test_a_wrong_path_is_refused(repo, words):
    repo.write({"docs/a.md": BROKEN})
    assert main(["check", *words]) == 2


def test_root_names_the_repository_that_the_pages_describe(repo):
    repo.write({"docs/a.md": "```bash {.test}\nbash tools/go.sh\n```\n", "code/tools/go.sh": ""})
    assert main(["check", "docs"]) == 1
    assert main(["check", "docs", "--root", "code"]) == 0


def test_an_unreadable_page_is_an_error_and_the_others_are_checked(repo, capsys):
    repo.write({"docs/b.md": BROKEN})
    Path("docs/a.md").write_bytes(b"one\ncaf\xe9 au lait\n")
    assert main(["check"]) == 1
    assert re.findall(r"(?m)^(\S+): error", capsys.readouterr().out) == ["docs/a.md:2", "docs/b.md:2"]


def test_a_pages_control_characters_do_not_reach_the_terminal(repo, capsys):
    repo.write({"docs/a.md": "```bash\nserve \x1b[2J ${DATA?}\n```\n"})
    main(["check"])
    assert r"serve \x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("serve \\  \n  --a", "serve \\\n  --a"),
        ("serve\n  --a \\", "serve \\\n  --a"),
        ("serve \\ --a", "serve --a"),
        ("echo “a b” –port ‘c’", "echo \"a b\" –port 'c'"),
        ("serve “a b” —port ---host", 'serve "a b" --port --host'),
        ("export ID = 1\nserve --id {ID} $ID_b", "export ID=1\nserve --id ${ID} ${ID}_b"),
        ("git clone [https://a.test](https://a.test)", "git clone https://a.test"),
        ('bash -c "serve \\ \n  --a"', 'bash -c "serve \\\n  --a"'),
        ("serve\u00a0--a", "serve --a"),
        ("serve # why\n  --a", "serve # why\n  --a"),
    ],
)
@pytest.mark.parametrize(
    ("mark", "encoding", "ending"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r")],
)
def test_fix_changes_no_other_byte(repo, before, after, mark, encoding, ending):
    def saved(commands):
        block = "".join(f">\t{line}\n" for line in ["```bash", *commands.split("\n"), "```"])
        return mark + f"“Prose” \\ \n\n> - Step\n>\n{block}\nNo last newline  ".replace("\n", ending).encode(encoding)

    page = Path("page.md")
    page.write_bytes(saved(before))
    page.chmod(0o640)
    main(["check", "page.md", "--fix"])
    assert page.read_bytes() == saved(after)
    assert page.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("```bash\nserve ${A?} # doctorial: ignore variable-never-set\nserve ${B?}\n```", "variable-never-set:3"),
        (
            "```bash\n# doctorial: ignore variable-never-set -- from CI\nserve \\\n ${A?}\nls ${B?}\n```",
            "variable-never-set:5",
        ),
        (f"<!-- doctorial: ignore variable-never-set -->\n\n{BROKEN}```bash\nls ${{B?}}\n```", "variable-never-set:7"),
        (f"{BROKEN}\n<!-- doctorial: ignore-page unknown-flag, variable-never-set -->", ""),
        (f"<!-- doctorial: ignore unknown-flag -->\n{BROKEN}", "variable-never-set:3"),
        (f"<!-- doctorial: ignore never-set -->\n{BROKEN}", "invalid-page:1 variable-never-set:3"),
        (f"```md\n<!-- doctorial: ignore-page variable-never-set -->\n```\n{BROKEN}", "variable-never-set:5"),
    ],
)
def test_a_comment_silences_one_rule_at_one_place(repo, page, expected):
    assert repo.found_on_page(page) == expected


def test_a_baseline_accepts_old_findings_wherever_they_move_and_no_new_one(repo, capsys):
    dangling = "```bash\nserve \\\n```\n"
    repo.write({"docs/a.md": dangling})
    assert main(["check", "--write-baseline"]) == 0
    repo.write({"docs/a.md": f"# A new title\n\n{dangling}"})
    assert main(["check"]) == 0
    assert main(["check", "--no-baseline"]) == 1
    repo.write({"docs/a.md": dangling * 2})
    assert main(["check"]) == 1
    repo.write({"docs/a.md": "Mended."})
    assert main(["check"]) == 0
    assert "1 accepted finding no longer found" in capsys.readouterr().out


def test_writing_a_baseline_for_one_page_keeps_the_others(repo):
    repo.write({"docs/a.md": BROKEN, "docs/b.md": BROKEN})
    main(["check", "--write-baseline"])
    main(["check", "docs/a.md", "--write-baseline"])
    assert main(["check"]) == 0


def test_a_baseline_matches_accents_however_they_are_stored(repo):
    repo.write({"docs/a.md": BROKEN.replace("serve", "caf\u00e9")})
    main(["check", "--write-baseline"])
    repo.write({"docs/a.md": BROKEN.replace("serve", "cafe\u0301")})
    assert main(["check"]) == 0


def test_the_first_baseline_format_is_still_read(repo):
    entry = '{"path": "docs/a.md", "rule": "variable-never-set", "text": "serve ${DATA?}"}'
    repo.write({"docs/a.md": BROKEN, "doctorial-baseline.json": f'{{"version": 1, "accepted": [{entry}]}}'})
    assert main(["check"]) == 0


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<<<<<<< HEAD", "invalid JSON"),
        ("[]", "needs a"),
        ('{"version": 2, "accepted": []}', "version 2"),
        ('{"version": 1, "accepted": [{"path": 1}]}', "entry 1"),
    ],
)
def test_a_bad_baseline_is_refused_and_kept(repo, capsys, text, reason):
    repo.write({"docs/a.md": BROKEN, "doctorial-baseline.json": text})
    assert main(["check"]) == main(["check", "--write-baseline"]) == 2
    assert reason in capsys.readouterr().err
    assert Path("doctorial-baseline.json").read_text() == text


def test_check_loads_no_heavy_library(repo):
    repo.write({"docs/a.md": BROKEN})
    code = "import sys, doctorial.cli as c; c.main(['check']); sys.exit(bool({'jax', 'google.auth'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


def test_every_rule_has_an_entry_in_the_docs():
    manual = (Path(__file__).parents[3] / "docs/checks.md").read_text()
    assert set(re.findall(r"(?m)^### `([\w-]+)`", manual)) == set(DESCRIPTIONS)
