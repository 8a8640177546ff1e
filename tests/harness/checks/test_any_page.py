"""Seeded pages of shell fragments: none may crash the check, and its fixes must settle."""

import random

import pytest

from doctorial.checks import check_command, check_pages, named_paths
from doctorial.checks.fixes import apply_fixes, fix_all

FRAGMENTS = [
    *" \n\t\\'\"`$#=(){}[]<>|&;!*“’–\u00a0\ufffc\x0c\u2028",
    *["\n"] * 8,
    *[" "] * 8,
    *["\\\n", "\\ \n", " \\\n  ", "<<E\n", "\nE\n", "\n```\n", "\n```bash\n", '=== "A"\n', "# doctorial: ignore "],
    *["$A", "${A?}", "${A", "$(", "$((", "A=", "export A=", "A=$A$A", "unset A", "<x y>", "<X>", "{{ a }}", "{AB}"],
    *["--a", "---a", "a=1", "a.b=", "...", "if ", "; then ", "fi", "for a in ", "; do ", "done", "[[ ", " ]]", "f() {"],
    *["&& ", "cd ", "cd ..", "popd", "source ", "sudo ", "uv run -m ", "eval ", "python ", "python -m ", "pkg.go "],
    *["pkg/go.py ", "pkg/a.yml ", 'bash -c "', "bash -c '", "xpk workload create ", "--command ", "--workload="],
    *["gcluster job submit ", "ray up ", "kubectl get -", "docker run ", "pip install ", "git clone a/b", "cp ", "$ "],
    *["curl -d ", '{"a":', "[a](b)", "$(date +%Y)", "pytest a::b", "huggingface-cli "],
]
OPENINGS = ["```bash\n", "```bash\nls ", "```bash {.test}\n", "```console\n$ ", "```\npython ", "- a\n\n  ```sh\n  "]


@pytest.mark.parametrize("seed", range(4))
def test_no_page_crashes_the_check_and_every_finding_is_on_one_of_its_lines(repo, seed):
    repo.write({"pkg/__init__.py": "", "pkg/go.py": "import pkg", "pkg/a.yml": "a:\n  b: 1\n"})
    chance, found = random.Random(seed), 0
    for _ in range(150):
        commands = "".join(chance.choices(FRAGMENTS, k=chance.randint(1, 25)))
        text = f"{chance.choice(OPENINGS)}{commands}\n```\n"
        repo.write({"docs/page.md": text})
        check_command(commands, repo.root)
        named_paths([repo.page], repo.root)
        fixed, left = fix_all(lambda: check_pages([repo.page], repo.root))
        for finding in (*fixed, *left):
            assert 1 <= finding.line <= text.count("\n"), text
            assert finding.message, text
        assert repo.page.read_text().count("\n") == text.count("\n"), text
        assert apply_fixes(left) == [], text
        found += len(fixed) + len(left)
    assert found > 50


@pytest.mark.parametrize(
    "commands",
    ["A=a\n" + "A=$A$A\n" * 100, "echo " + "$(" * 500, "serve --a '" + '[{"a":' * 5000 + "'", "ls (\n" * 500],
    ids=["doubling", "nested commands", "nested JSON", "many errors"],
)
def test_extreme_blocks_end_with_at_most_one_finding(repo, commands):
    assert len(repo.check(commands)) <= 1
