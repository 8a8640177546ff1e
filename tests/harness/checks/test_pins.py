import pytest


@pytest.fixture(autouse=True)
def project(repo):
    repo.write({"pyproject.toml": '[project]\nname = "acme"\nversion = "2.0"\n', "acme/__init__.py": ""})


@pytest.mark.parametrize(
    "first",
    [
        "git checkout v1.4.0",
        "git checkout 1a2b3c4d",
        "git clone --branch=acme-v1.4 https://example.com/o/acme.git && cd acme",
        "pip install 'acme[train]==1.4'",
        "pip install git+https://example.com/o/acme.git@v1.4",
    ],
)
def test_another_version_may_have_what_todays_tree_lacks(repo, first):
    assert repo.found(f"python -m acme.old\n{first}\npython -m acme.older") == "missing-module:1 missing-module:3?"
    assert repo.found_on_page(f"```bash\n{first}\n```\n```python\nimport acme.old\n```\n") == "missing-import:5?"


@pytest.mark.parametrize(
    "first",
    [
        "git checkout main",
        "git checkout v2.0",
        "pip install acme==2.0 jax==0.4",
        "(git clone https://example.com/o/other.git && cd other && git checkout v1.4.0)",
    ],
)
def test_a_branch_todays_version_or_another_projects_pin_excuses_nothing(repo, first):
    assert repo.found(f"{first}\npython -m acme.old") == "missing-module:2"
