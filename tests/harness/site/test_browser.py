"""The site and the report as a reader meets them, in headless Chromium, on loopback alone."""

import os
import shutil
import subprocess
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from playwright.sync_api import expect, sync_playwright

from tests.harness.site.real_runs import real_run

pytestmark = pytest.mark.browser

ROOT = Path(__file__).resolve().parents[3]
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = '</samp><img src=x onerror="window.hit=1"><script>window.hit=1</script>&amp;'
TUTORIAL = f"""
    ---
    tutorial:
      vars:
        PROJECT_ID: {{help: "Your <b>project</b>"}}
        STEPS: {{default: 20}}
        HF_TOKEN: {{secret: true}}
    ---
    # Aardvark training

    ```bash {{.test #first}}
    export PROJECT_ID=<your project>
    echo "$PROJECT_ID" <ZONE> {"--a-long-flag " * 20}
    export HF_TOKEN=<your token>
    ```

    ```bash {{.test #noisy}}
    echo '{MARKUP}' $(echo arbez | rev)
    for i in 1 2 3; do echo "step: $i, loss: 0.$i"; done
    ```
"""
# Each line prints the value between brackets.
QUOTINGS = r"""
printf '[%s]\n' <V>
export V=<any words, that's all>
printf '[%s]\n' "$V"
printf '%s\n' "[<V>]" '[<V>]' $'[<V>]'
printf '%s\n' "[$(printf %s <V>)]" "[$(printf %s "<V>")]"
E=; printf '[%s]\n' $E<V> "$E<V>"
cat <<EOF
[<V>]
EOF
cat <<'EOF'
[<V>]
EOF
"""
HOSTILE = [
    "plain-1",
    "two  words",
    "it's",
    'say "hi"',
    "$(touch hit) `touch hit` $HOME",
    "'; touch hit; '",
    '"; touch hit; "',
    "a!b !! '!x' \"!y\"",
    "back\\slash\\n\\",
    "* ~ {a,b} # > hit & |",
    "$& $' $1 é 🙂",
    MARKUP,
]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.targets, self.ids = set(), set()
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.targets |= {value for name, value in attributes if name in ("href", "src")}
        self.ids |= {value for name, value in attributes if name == "id"}


@pytest.fixture(scope="module")
def chromium():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    assert path, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(chromium, docs):
    """A tab on the site, which is served under a folder. Any error or outside request fails the test."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=docs.out.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        base, troubles = f"http://127.0.0.1:{server.server_port}/{docs.out.name}/", []
        context = chromium.new_context(base_url=base, permissions=["clipboard-read", "clipboard-write"])
        context.on("request", lambda request: request.url.startswith(base) or troubles.append(request.url))
        context.on(
            "console", lambda message: message.type == "error" and troubles.append((message.text, message.location))
        )
        context.on("weberror", lambda error: troubles.append(error.error))
        expect.set_options(timeout=30_000)
        yield context.new_page()
        context.close()
        server.shutdown()
    assert not troubles


@pytest.fixture
def tutorial(docs):
    docs.write(TUTORIAL)
    docs.write("# Other\n\n```bash\necho <ZONE> <HF_TOKEN>\n```\n\n```yaml\nzone: <ZONE>\n```\n", "other.md")
    given = (f"--set={value}" for value in (f"PROJECT_ID={MARKUP}", "ZONE=z", "HF_TOKEN=hush-hush"))
    assert docs.run(*given).status == 0
    docs.build()


def copied(page, block=".highlight"):
    page.locator(block).first.locator("[data-clipboard-target]").click()
    return page.evaluate("navigator.clipboard.readText()")


def field(page, name):
    return page.locator(f"input[data-name={name}]")


def is_too_wide(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def test_a_value_is_entered_once_and_copied_on_every_page_but_a_secret_is_never_stored(page, tutorial):
    page.goto("page/")
    for name, text in {"PROJECT_ID": "my-project", "ZONE": "us-east5-a", "HF_TOKEN": "hf_secret"}.items():
        field(page, name).fill(text)
    lines = copied(page, "#first").split("\n")
    assert (lines[0], lines[2]) == ("export PROJECT_ID=my-project", "export HF_TOKEN=hf_secret")
    assert copied(page, ".dt-exports") == "export STEPS=20"
    field(page, "STEPS").fill("5")
    assert copied(page, ".dt-exports") == "export STEPS=5"
    page.goto("other/")
    assert copied(page) == "echo us-east5-a <HF_TOKEN>"
    assert copied(page, ".highlight >> nth=1") == "zone: us-east5-a"
    assert "hf_secret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    page.get_by_role("button", name="Forget them").click()
    page.reload()
    assert copied(page) == "echo <ZONE> <HF_TOKEN>"


def test_whatever_a_value_holds_the_copied_block_gives_it_to_an_interactive_bash_as_text(page, docs, tmp_path):
    docs.write(f"# Title\n\n```bash\n{QUOTINGS}```\n")
    docs.build()
    page.goto("page/")
    for value in HOSTILE:
        field(page, "V").fill(value)
        options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}}
        bash = ["bash", "--norc", "--noediting", "-i"]
        ran = subprocess.run(
            bash, input=copied(page) + "\n", capture_output=True, text=True, start_new_session=True, **options
        )
        assert ran.stdout.splitlines() == [f"[{value}]"] * 11, ran.stderr
    assert not (tmp_path / "hit").exists()
    assert page.evaluate("window.hit") is None


def test_where_no_quoting_is_safe_the_placeholder_stays_and_the_form_says_so(page, docs):
    commands = 'echo $(( <V> + 1 )) `echo <V>` "${X:-<V>}"\ncat <<EOF\n<V>\nEOF'
    docs.write(f"# Title\n\n```bash\n{commands}\n```\n\n```console\n$ echo <V>\n<V>\n```\n")
    docs.build()
    page.goto("page/")
    field(page, "V").fill("EOF $(id)")
    assert copied(page) == commands
    assert copied(page, ".highlight >> nth=1") == "echo 'EOF $(id)'"
    expect(page.get_by_role("status")).to_contain_text("V cannot be quoted safely")
    field(page, "V").fill("7")
    assert copied(page) == commands.replace("<V>", "7")


def test_the_keyboard_alone_fills_a_value_unfolds_output_and_copies(page, tutorial):
    page.goto("page/")

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    tab_to("input[data-name=PROJECT_ID]")
    page.keyboard.type("first/pens")  # each of f, s, /, p and n is one of the theme's shortcuts
    tab_to("#first [data-clipboard-target]")
    page.keyboard.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()").startswith("export PROJECT_ID=first/pens\n")
    log = page.locator("#noisy + .dt-step .dt-log")
    expect(log).to_be_hidden()
    tab_to("#noisy + .dt-step summary")
    page.keyboard.press("Enter")
    expect(log).to_be_visible()


def test_markup_in_a_log_or_a_value_stays_text_on_the_site_and_in_the_report(page, tutorial):
    page.goto("page/")
    page.locator("#noisy + .dt-step summary").click()
    assert page.locator("#noisy + .dt-step .dt-log").inner_text().startswith(f"{MARKUP} zebra")
    expect(page.get_by_role("img", name="loss goes from 0.1")).to_be_visible()
    expect(page.get_by_text("Your <b>project</b>")).to_be_visible()
    assert (page.evaluate("window.hit"), page.locator("article img").count()) == (None, 0)
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert [one.get_attribute("src") for one in page.locator("img, script").all()] == ["../site.js"]
    assert page.evaluate("window.hit") is None


def test_search_finds_a_page_s_words_and_not_its_output(page, tutorial, docs):
    page.goto("")
    page.get_by_role("textbox", name="Search").press_sequentially("aardvark")
    page.locator(".md-search-result__link").first.click()
    expect(page.locator("h1")).to_contain_text("Aardvark training")
    index = (docs.out / "search" / "search_index.json").read_text()
    assert ("arbez" in index, "zebra" in index, "Forget" in index) == (True, False, False)


def test_values_outlast_instant_navigation(page, docs, tutorial):
    docs.configure(features="navigation.instant", more=f"site_url: {page.request.get('.').url}\n")
    docs.build()
    page.goto("page/", wait_until="networkidle")
    field(page, "ZONE").fill("here")
    page.evaluate("window.unloaded = false")
    page.get_by_role("link", name="Other").click()
    expect(page.locator(".highlight code").first).to_contain_text("echo here")
    assert page.evaluate("window.unloaded") is False


def test_a_report_fits_a_phone_and_follows_dark_mode(page, tutorial):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("page/")
    assert not is_too_wide(page)
    page.get_by_role("link", name="Report").click()
    page.wait_for_url("**/runs/*.html")
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert not is_too_wide(page)
    assert len(colours) == 2


def test_this_project_s_site_has_no_error_broken_link_or_page_too_wide_for_a_phone(page, docs, tutorial):
    reports = {path: path.read_text() for path in docs.out.glob("assets/doctorial/runs/*")}
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(docs.out)))
    for report, text in reports.items():
        report.parent.mkdir(exist_ok=True)
        report.write_text(text)
    files = {path.relative_to(docs.out).as_posix(): Links(path) for path in docs.out.rglob("*.html")}
    for name, links in files.items():
        assert "is not shown as the tests would run it" not in (docs.out / name).read_text(), name
        for target in (urlsplit(urljoin(f"/{name}", target)) for target in links.targets):
            path = unquote(target.path[1:] + "index.html" * target.path.endswith("/"))
            if not target.scheme and name != "404.html":
                assert (docs.out / path).is_file(), (name, target)
                assert not target.fragment or unquote(target.fragment) in files[path].ids, (name, target)

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for name in sorted(files.keys() - {"404.html"}):
        page.goto(name)
        assert not is_too_wide(page), name
    expect(page.locator("body")).to_have_attribute("data-md-color-scheme", "slate")


def test_a_default_is_copied_as_the_run_had_it(page, docs):
    docs.step("true", "first.md", front="vars: {N: {default: 1}}")
    docs.step("echo <N>\nexport N=5", front="{requires: [first.md], vars: {N: {default: two words}}}")
    docs.build()
    page.goto("page/")
    assert copied(page) == "echo 'two words'\nexport N=5"


def test_a_console_block_is_copied_without_its_prompts_and_output(page, docs):
    docs.write("# Title\n\n```console\n$ cat <<EOF\n> <V>\n> EOF\n<V>\n$ echo done\ndone\n```\n")
    docs.build()
    page.goto("page/")
    field(page, "V").fill("$(id)")
    assert copied(page) == "cat <<EOF\n\\$(id)\nEOF\necho done"


def test_a_step_keeps_its_annotations(page, docs):
    docs.configure(features="content.code.annotate")
    docs.write("# Title\n\n```bash {.test}\necho one # (1)!\n```\n\n1.  Why.\n")
    docs.run()
    docs.build()
    page.goto("page/")
    expect(page.locator(".md-annotation")).to_have_count(1, timeout=5000)
    expect(page.get_by_text("Show the output")).to_be_visible()


def test_the_form_fills_the_placeholders_in_a_real_runs_output_and_in_its_report(page, docs):
    printed = "gcr.io/orca-ml-7731/ivarga-runner wrote gs://orca-ckpts/1"
    given = ("--set=PROJECT=orca-ml-7731", "--set=<your bucket>=orca-ckpts")
    commands = 'export PROJECT=<PROJECT_ID>\n: "gs://<your bucket>"'
    real_run(docs, printed, *given, commands=commands, recorded={"USER": ["ivarga"]})
    docs.build()
    page.goto("page/")
    expect(page.locator(".dt-log")).to_have_text("gcr.io/<PROJECT>/<USER>-runner wrote gs://<your bucket>/1")
    for box, text in zip(page.locator(".dt-values input").all(), ("mine", MARKUP, "me"), strict=True):
        box.fill(text)
    filled = f"gcr.io/mine/me-runner wrote gs://{MARKUP}/1"
    expect(page.locator(".dt-log")).to_have_text(filled)
    page.get_by_role("link", name="Report").click()
    expect(page.locator("#step-1 .dt-log")).to_have_text(filled)
    expect(page.locator("#ledger ~ table").first).to_contain_text("the cluster <GKE_CLUSTER> in mine")
    assert page.evaluate("window.hit") is None
