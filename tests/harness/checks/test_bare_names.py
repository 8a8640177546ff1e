"""A command names a file without a folder, and the repository has one of that name somewhere else."""

import pytest

from doctorial.checks import check_pages


@pytest.fixture(autouse=True)
def files(repo):
    empty = "bench/load.py oak/fit.sh elm/fit.sh acme/__init__.py acme/birch.py configs/small.yml"
    repo.write({"acme/prune.py": 'if __name__ == "__main__":\n    pass\n', **dict.fromkeys(empty.split(), "")})


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("# Send a request\npython load.py", "missing-path:3"),
        ("# Use https://github.com/a/acme/blob/main/bench/load.py\npython load.py", "missing-path:3?"),
        ("python load.py  # 见 bench/load.py", "missing-path:2?"),
        ("# Use old/load.py\npython load.py", "missing-path:3"),
        ("bash fit.sh", "missing-path:2?"),
        ("cd bench\nbash fit.sh", "missing-path:3"),
        ("python birch.py", "missing-path:2?"),
        ("python birch.py configs/small.yml", "missing-path:2"),
        ("python prune.py", "missing-path:2"),
    ],
)
def test_it_is_an_error_only_if_the_file_is_surely_ours_and_the_block_does_not_place_it(repo, commands, expected):
    assert repo.found_on_page(f"```bash\n{commands}\n```\n\nSee `configs/small.yml`.\n") == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", "missing-path:2?"),
        ("See `configs/gone.yml`.", "missing-path:2?"),
        ("See configs/small.yml.", "missing-path:2"),
        ("See https://github.com/a/acme/blob/main/configs/small.yml", "missing-path:2"),
        ("```bash\npython -m acme.prune\n```", "missing-path:2"),
    ],
)
def test_a_page_with_several_and_no_full_path_may_leave_out_a_cd(repo, rest, expected):
    found = repo.found_on_page(f"```bash\npython load.py\npython prune.py\n```\n\n{rest}\n")
    assert found.split()[0] == expected


@pytest.mark.parametrize("command", ["python load.py  # bench/load.py", "bash fit.sh", "python birch.py"])
def test_a_tagged_block_is_strict(repo, command):
    assert repo.found_on_page(f"```bash {{.test}}\n{command}\n```\n") == "missing-path:2"


@pytest.mark.parametrize(("before", "place"), [("", "the top folder"), ("cd oak\n", "oak/")])
def test_the_message_names_the_folder_that_lacks_it(repo, before, place):
    repo.write({"README.md": f"```bash\n{before}python load.py\n```\n"})
    (finding,) = check_pages([repo.root / "README.md"], repo.root)
    assert (finding.message, finding.fix) == (f"load.py is not in {place}", "Did you mean bench/load.py?")
