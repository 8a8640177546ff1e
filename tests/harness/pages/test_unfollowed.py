"""Includes and macros that are not followed are refused by name, but only where they would change what runs."""

import pytest

from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.pages import is_meant_to_run, read_page

STEP = "```bash {.test}\nmake\n```"
MACROS = "plugins: [search, macros]"


def step(command, tags=".test"):
    return f"```bash {{{tags}}}\n{command}\n```"


def read(site, text, mkdocs="site_name: x"):
    if mkdocs:
        site.write(mkdocs, "mkdocs.yml")
    return read_page(site.write(text, "docs/page.md"), find_project().reading)


INCLUDES = {
    '{%\n  include-markdown "./part.md"\n%}': "does not turn on",
    '--8<-- "part.md" ': "last space",
    'First: --8<-- "part.md"': "nothing else",
    '{% include "part.md" %}': "Jinja or Liquid",
    "{%- include_relative part.md -%}": "Jinja or Liquid",
    "{!docs/part.md!}": "markdown-include",
    "{!> part.md [ln:1-3] !}": "mdx_include",
    '{{< readfile file="/docs/part.md" >}}': "Hugo",
    '{{% include "part" %}}': "Hugo",
    "{{#include part.md:2:9}}": "mdBook",
    "<!--@include: ./part.md-->": "VitePress",
    "[!INCLUDE [Setup](part.md)]": "DocFX",
    "[Setup](part.md ':include')": "docsify",
    '{{ include_file("part.md") }}': "macro",
}


@pytest.mark.parametrize("include", INCLUDES)
def test_an_include_of_tagged_blocks_is_refused_by_name(site, include):
    site.write(STEP, "docs/part.md")
    with pytest.raises(Refusal, match=rf"^docs/page\.md:3: .*{INCLUDES[include]}.*docs/part\.md"):
        read(site, f"Words.\n\n{include}\n")
    assert is_meant_to_run(site.root / "docs/page.md", find_project().reading)


@pytest.mark.parametrize("include", INCLUDES)
def test_an_include_of_prose_or_an_example_of_one_changes_nothing(site, include):
    site.write("Words, and\n\n```bash\nno tag\n```", "docs/part.md")
    assert read(site, f"{include}\n\n{STEP}").has_steps
    site.write(STEP, "docs/part.md")
    assert read(site, f"Write `` {include} ``.\n\n```markdown\n{include}\n```\n\n{STEP}").has_steps


def test_tags_are_looked_for_through_nested_includes(site):
    site.write('{% include "page.md" %}{% include "inner.md" %}', "parts/outer.md")
    site.write(STEP, "parts/inner.md")
    with pytest.raises(Refusal, match=r"parts/outer\.md has tagged blocks"):
        read(site, '{% include "outer.md" %}', "plugins:\n- macros: {include_dir: parts}")


def test_an_include_whose_file_is_unknown_is_refused_only_beside_steps(site):
    assert not read(site, "{% include steps %}").has_steps
    assert read(site, f"{{% include banner.html %}}\n\n{STEP}").has_steps
    with pytest.raises(Refusal, match="may hold steps"):
        read(site, f"{{% include steps %}}\n\n{STEP}")


@pytest.mark.parametrize(
    ("text", "mkdocs", "words"),
    [
        (step("pip install x=={{ version }}"), MACROS, "{{ version }} is not followed (the mkdocs plugin macros)"),
        (step("echo {{config.extra.zone|upper}}"), MACROS, "macros"),
        (step("{% if gpu %}make{% endif %}"), MACROS, "{% if gpu %}"),
        (step("a: {{ b }}", '.test file="a.yml"'), MACROS, "{{ b }}"),
        (
            step("echo [[ zone ]]"),
            "plugins:\n- macros: {j2_variable_start_string: '[[', j2_variable_end_string: ']]'}",
            "[[",
        ),
        (
            f"---\nrender_macros: true\n---\n{step('echo {{ a }}')}",
            "plugins:\n- macros: {render_by_default: no}",
            "{{ a",
        ),
        (step("echo {{ zone }}"), "plugins: [markdownextradata]", "markdownextradata"),
        (f"{{% if gpu %}}\n{STEP}\n{{% endif %}}", MACROS, "{% if gpu %} is not followed"),
        (f"{{% for n in sizes %}}\n{{% if n %}}a{{% endif %}}\n\n{STEP}\n\n{{% endfor %}}", "", "{% for n in sizes %}"),
        (f"{{#\n{STEP}\n#}}", MACROS, "decides whether readers see"),
        (step("{!run.sh!}"), "", "markdown-include"),
        (step("{!a.yml!}", '.test file="a.yml"'), "markdown_extensions: [mdx_include]", "mdx_include"),
        (step('{% include "run.sh" %}'), "", "part of a step"),
        (step('get {{< param "version" >}}'), "", "Hugo"),
        (f"<!-- test -->\n<!--codeinclude-->\n[a](run.sh)\n<!--/codeinclude-->\n\n{STEP}", "", "codeinclude"),
        ("<!-- test -->\n{* ../run.sh *}\n\n```bash\nls\n```", "", "a code include"),
        ("```{literalinclude} run.sh\n:class: test\n```", "", "literalinclude"),
        ("<!-- test -->\n```{literalinclude} run.sh\n```\n\n```bash\nls\n```", "", "literalinclude"),
        ("```{include} run.sh\n:code: bash\n:class: test\n```", "", "{include}"),
        ("```{code-block} bash\n:class: test\n:substitutions:\n\necho |v|\n```", "", "substitutions"),
        (
            "---\nmyst:\n  substitutions:\n    go: |\n      ```bash {.test}\n      a\n      ```\n---\n{{ go }}",
            "",
            "{{ go",
        ),
    ],
)
def test_a_template_that_changes_a_step_is_refused(site, text, mkdocs, words):
    with pytest.raises(Refusal) as refusal:
        read(site, text, mkdocs)
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("text", "mkdocs"),
    [
        (step("docker inspect -f '{{.Id}} {{json .State}} {{range .Mounts}}{{println}}{{\"\\n\"}}{{end}}' x"), MACROS),
        (step("echo ${#names[@]} ${!name} {a,b}"), MACROS),
        (step("echo '{{ message }}' '{% include \"a\" %}'"), ""),
        (step("cat > chat.jinja <<'END'\n{% include 'turn.jinja' %}\nEND"), ""),
        (step("echo {{ a }}"), "plugins:\n- macros: {enabled: false}"),
        (step("echo {{ a }}"), "plugins:\n- macros: {render_by_default: false}"),
        (f"---\nrender_macros: false\n---\n{step('echo {{ a }}')}", MACROS),
        (f"{{% raw %}}\n{step('echo {{ a }}')}\n{{% endraw %}}", MACROS),
        (f"{{{{ title }}}}\n\n{{% if a %}}Words{{% endif %}}\n\n{STEP}\n\n```bash\necho {{{{ a }}}}\n```", MACROS),
        (f"Use `{{% if a %}}`\n\n{STEP}\n\nand `{{% endif %}}`.", ""),
        (step("echo {{ a }}", '.test skip="needs a version"'), MACROS),
        (f"```{{literalinclude}} run.sh\n```\n\n<!--codeinclude-->\n[a](run.sh)\n<!--/codeinclude-->\n\n{STEP}", ""),
    ],
)
def test_text_that_only_looks_like_a_template_runs(site, text, mkdocs):
    assert read(site, text, mkdocs).has_steps


def test_raw_marks_in_a_step_are_dropped_as_on_the_site(site):
    [block] = read(site, step("echo {% raw %}'{{ a }}'{% endraw %}"), MACROS).blocks
    assert block.text == "echo '{{ a }}'\n"


def test_a_macro_is_refused_only_if_its_own_definition_holds_a_tag(site):
    site.write(f"def badge():\n    return 'ok'\n\ndef install():\n    return {STEP!r}\n", "main.py")
    assert not read(site, "{{ badge() }}", MACROS).has_steps
    with pytest.raises(Refusal, match=r"install\(\).*main\.py"):
        read(site, "{{ install() }}", MACROS)


def test_jekyll_renders_steps_and_jupyter_book_does_not(site):
    site.write("title: x", "docs/_config.yml")
    with pytest.raises(Refusal, match="Liquid"):
        read(site, step("get {{ site.version }}"), "")
    site.write("root: page", "docs/_toc.yml")
    assert read(site, step("get {{ site.version }}"), "").has_steps
