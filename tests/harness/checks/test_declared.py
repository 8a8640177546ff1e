"""`check` starts where the page does, with what its reader has installed."""

import pytest

SUBMIT = "xpk workload create --workload w --project p --zone us-east5-a --cluster c --tpu-type v5p-8 --command"


@pytest.mark.parametrize(
    ("front", "commands", "found"),
    [
        ("folder: recipes/oak", "python3 fit_oak.py", ""),
        ("folder: recipes/oak", f"{SUBMIT} 'python3 fit_oak.py'", ""),
        ("folder: recipes/oak", "python3 tools/go.py", "missing-path:5"),
        ("folder: recipes/oak", "cd ../..\npython3 tools/go.py", ""),
        ("timeout: 1m", "python3 fit_oak.py", "missing-path:5"),
        ("start: empty", "tar xf kit.tar\npython3 tools/other.py", ""),
        ("start: empty", "git clone https://example.com/acme\ncd acme\npython3 tools/other.py", "missing-path:7"),
        ("timeout: 1m", "tensorboard --help\npip install tensorboard", "tool-before-install:5"),
        ("installed: [TensorBoard>=2]", "tensorboard --help\npip install tensorboard", ""),
        ("folder: recipes/ok", "true", "invalid-page:2"),
        ("installed: [-r needs.txt]", "true", "invalid-page:2"),
    ],
)
def test_findings_follow_the_front_matter(repo, front, commands, found):
    repo.write({"recipes/oak/fit_oak.py": "", "tools/go.py": ""})
    assert repo.found_on_page(f"---\ntutorial: {{{front}}}\n---\n```bash {{.test}}\n{commands}\n```\n") == found
