"""`pages:` and `exclude`, the front matter's `clusters`, and where the config is looked for."""

import json

import pytest

from doctorial.config import find_project
from doctorial.config.model import PageKeys
from doctorial.config.reader import keys_of
from doctorial.errors import Refusal
from doctorial.pages import read_page, with_required_pages
from doctorial.pages.front_matter import KEYS

STEP = "```bash {.test}\nmake\n```\n"
BROKEN = "```bash\necho 'open\n```\n"
SETTINGS = "clusters:\n  emulated:\n    values: {STEPS: 3}\n"


def front_matter(site, name, text=STEP):
    return read_page(site.write(text, name), find_project().reading).front_matter


def test_pages_takes_every_key_of_the_front_matter():
    assert set(keys_of(PageKeys)) == {*KEYS, "values"}


def test_the_page_wins_key_by_key_and_values_add_up(site):
    config = """
        clusters: {tiny: {kind: emulated}}
        pages:
          "docs/**":
            timeout: 1m
            clusters: [tiny]
            watch: [src]
            vars: {A: {default: 1}, B: {default: 2}}
            values: {RUN: all, "<your-bucket>": oak}
          ./docs/a.md: {values: {RUN: one}}
    """
    site.write(config, "doctorial.yaml")
    own = front_matter(site, "docs/a.md", "---\ntutorial:\n  clusters: local\n  vars: {B: {default: 3}}\n---")
    assert (own.timeout, own.clusters, own.watch) == (60, ("local",), ("src",))
    assert {name: variable.default for name, variable in own.variables.items()} == {"A": "1", "B": "3"}
    assert own.values == {"RUN": "one", "<your-bucket>": "oak"}
    assert front_matter(site, "README.md").clusters == ()


@pytest.mark.parametrize(
    ("keys", "winner"),
    [
        (["docs/gpu/a.md", "docs/**"], 0),
        (["docs/**", "docs/gpu/a.md"], 1),
        (["docs/gpu/**", "docs/**", "**"], 0),
        (["docs/gpu/*.md", "docs/gpu/", "docs"], 0),
        (["docs/gpu", "docs/**"], 0),
        (["docs/gpu/**", "**/a.md"], 1),
        (["**/a.md", "docs/gpu/**"], 1),
        (["docs/gpu/a.md", "**/a.md"], 0),
        (["docs/**", "docs/*", "docs/*.md", "a.md", "docs/gp"], 0),
    ],
)
def test_the_narrower_key_wins_and_else_the_later(site, keys, winner):
    pages = {key: {"values": {"KEY": key}} for key in keys}
    site.write(json.dumps({"pages": pages}), "doctorial.yaml")
    assert front_matter(site, "docs/gpu/a.md").values == {"KEY": keys[winner]}


def test_requires_is_from_the_root_and_a_glob_may_match_the_required_pages(site):
    site.write('pages:\n  "**":\n    requires: [ci/login.md, docs/setup]', "docs/doctorial.yaml")
    site.write("", "mkdocs.yml")
    paths = [site.write(STEP, name) for name in ("ci/login.md", "docs/setup.md", "docs/deep/train.md")]
    settings = find_project().reading
    for count, path in enumerate(paths, 1):
        assert [page.path for page in with_required_pages(read_page(path, settings), settings)] == paths[:count]
    paths[0].unlink()
    with pytest.raises(Refusal, match=r'(?s)^docs/doctorial\.yaml:3: .*"ci/login\.md".*project\'s root'):
        with_required_pages(read_page(paths[2], settings), settings)


def test_a_key_names_a_page_through_a_link(site):
    site.write("pages: {docs/index.md: {timeout: 1s}}", "doctorial.yaml")
    (site.root / "docs").mkdir()
    (site.root / "docs/index.md").symlink_to("../README.md")
    assert front_matter(site, "README.md").timeout == 1


@pytest.mark.parametrize(
    ("config", "line", "words"),
    [
        ("pages:\n  a.md:\n    clusters: [emulatd]", 3, "Did you mean emulated?"),
        ("pages:\n  a.md:\n    clusters: []", 3, "is empty"),
        ("pages:\n  a.md:\n    require: [b.md]", 3, "Did you mean requires?"),
        ("pages:\n  a.md:\n    timeout: 5", 3, "with its unit"),
        ("pages:\n  a.md:\n    values: {my bucket: x}", 3, "<your-bucket>"),
        ('pages:\n  "[a": {}', 2, "not a path or a glob"),
        ("pages: [a.md]", 1, "must be a mapping"),
        ('exclude:\n- "[a"', 2, "not a pattern"),
        ("exclude: {a: b}", 1, "single value"),
    ],
)
def test_a_slip_in_the_config_is_refused_at_its_line(site, config, line, words):
    site.write(config, "doctorial.yaml")
    with pytest.raises(Refusal) as refusal:
        find_project()
    assert refusal.value.line == line
    assert words in str(refusal.value)


def test_a_cluster_in_the_front_matter_must_be_a_profile(site):
    site.write("clusters: {tiny: {kind: emulated}}", "doctorial.yaml")
    with pytest.raises(Refusal, match=r"(?s)^a\.md:3: .*Did you mean tiny\?"):
        front_matter(site, "a.md", "---\ntutorial:\n  clusters: [local, tinny]\n---")


def test_check_reports_a_key_that_matches_no_page(site):
    site.write('pages:\n  "docs/**": {}\n  docs/trian.md: {}\n  "guides/*": {}', "doctorial.yaml")
    site.write("Words.", "docs/train.md")
    outcome = site.command("check")
    assert outcome.status == 1
    assert "2 errors" in outcome.said
    assert "doctorial.yaml:3" in outcome.said
    assert "Did you mean docs/train.md?" in outcome.said


@pytest.mark.parametrize(
    "exclude",
    [
        '[./docs/old, "!docs/old/kept.md", "draft_*.md", wip/]',
        "|\n  # as in mkdocs\n  /docs/old/*  # and a comment\n  !kept.md\n  draft_*\n\n  wip",
    ],
)
def test_exclude_is_read_as_gitignore_is(site, exclude):
    site.write(f"exclude: {exclude}", "doctorial.yaml")
    kept = ["docs/older.md", "docs/old/kept.md", "docs/x/docs/old/a.md"]
    for name in (*kept, "docs/old/a.md", "docs/old/b/c.md", "docs/x/draft_1.md", "docs/x/wip/a.md"):
        site.write(STEP, name)
    assert list(find_project().pages_under(site.root)) == [site.root / name for name in kept]


def test_check_leaves_out_an_excluded_page_even_when_it_is_named(site):
    site.write("exclude: [old]", "doctorial.yaml")
    site.write("", "pkg/pyproject.toml")
    for name in ("docs/old/a.md", "pkg/old/a.md"):
        site.write(BROKEN, name)
        outcome = site.command("check", name)
        assert (outcome.status, f"{name} is excluded" in outcome.said) == (0, True)
    site.write(BROKEN, "docs/new.md")
    assert "1 error and 0 warnings in 1 page" in site.command("check").said


@pytest.mark.parametrize("name", ["doctorial.yaml", "doctorial.yml", "docs/doctorial.yaml", "docs/doctorial.yml"])
def test_the_config_is_read_under_either_ending(site, name):
    site.write(SETTINGS, name)
    assert find_project().profile("emulated").values == {"STEPS": "3"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, SETTINGS) for name in (".doctorial.yaml", "doctorail.yaml", "doctoral.yml", "doctorial.yaml.txt")),
        *((name, SETTINGS) for name in (".github/doctorial.yml", "doc/doctorial.yaml", "doctorial.config.yaml")),
        ("doctorial.toml", "[clusters.emulated]"),
        ("doctorial.json", '{"exclude": ["old"]}'),
        ("pyproject.toml", "[project]\n[tool.doctorial.clusters]"),
    ],
)
def test_settings_in_a_near_place_are_refused(site, name, text):
    site.write(text, name)
    with pytest.raises(Refusal, match="are not read from here") as refusal:
        find_project()
    assert refusal.value.path == name


def test_a_second_config_is_refused_unless_it_is_a_link_to_the_first(site):
    site.write(SETTINGS, "doctorial.yaml")
    second = site.write(SETTINGS, "docs/doctorial.yml")
    with pytest.raises(Refusal, match="second config"):
        find_project()
    second.unlink()
    second.symlink_to("../doctorial.yaml")
    assert find_project().config.clusters


def test_a_config_beside_pages_deeper_down_is_refused_for_those_pages(site):
    site.write("", "mkdocs.yml")
    site.write(SETTINGS, "docs/guides/doctorial.yaml")
    settings = find_project().reading
    assert read_page(site.write(STEP, "docs/a.md"), settings).has_steps
    assert not read_page(site.write("Words.", "docs/guides/about.md"), settings).has_steps
    with pytest.raises(Refusal, match=r"^docs/guides/deep/a\.md:1: docs/guides/doctorial\.yaml is not read"):
        read_page(site.write(STEP, "docs/guides/deep/a.md"), settings)


def test_other_files_of_our_name_are_left_alone(site):
    site.write("pages:\n  script: [doctorial run]", "ci/doctorial.yml")
    site.write(SETTINGS, "doctorial.example.yaml")
    site.write("jobs: {}", ".github/workflows/doctorial.yml")
    site.write('{"version": 1}', "doctorial-baseline.json")
    assert not find_project().config.clusters


@pytest.mark.parametrize("command", [("run", "page.md", "--cluster", "local"), ("check", "page.md"), ("status",)])
def test_our_own_report_is_not_taken_for_a_misplaced_config(site, command):
    site.step("true")
    assert site.command(*command, "--json", "doctorial.json").status == 0
    assert site.command("check", "page.md").status == 0
