import pytest

from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans


def plans_of(site, text):
    return make_plans([read_page(site.write(text))], ValueSources(), "local")


def test_a_skipped_step_needs_no_values_and_takes_its_output_along(site):
    site.write("""
        ---
        tutorial:
          vars: {HUB_USER: {help: Who uploads}}
        ---
        ```bash {.test}
        echo one
        ```
        ```bash {.test skip="needs an account"}
        upload <MODEL> gs://<bucket> $HUB_USER 'unclosed
        ```
        ```text {.expect}
        uploaded
        ```
        """)
    outcome = site.run()
    assert outcome.status == 0, outcome.said
    assert [(step["status"], step.get("note", "")) for step in outcome.steps][1] == ("skipped", "needs an account")


def test_a_tab_whose_steps_are_all_skipped_is_reported_and_is_no_variant(site):
    (plan,) = plans_of(
        site,
        """
        === "pip"

            ```bash {.test}
            touch installed
            ```

        === "docker"

            ```bash {.test skip="no daemon"}
            docker pull x
            ```

            ```text {.expect}
            pulled
            ```

        ```text {.expect}
        done
        ```
        """,
    )
    assert plan.variant == "pip"
    assert [(step.skipped, len(step.expected)) for step in plan.steps] == [("", 1), ("no daemon", 0)]


@pytest.mark.parametrize(
    ("language", "text", "parts"),
    [
        ("bash", "# greet\n$ echo a \\\n    b\na b\n$ ls", [("echo a \\\n    b", ["a b"]), ("ls", [])]),
        ("sh", "(env) $ cat <<END\n> $ a\n> END\nme@vm:~$ ls", [("cat <<END\n$ a\nEND", []), ("ls", [])]),
        ("shell", "  $ login\n  Now run:\n    $ init", [("login", ["Now run:", "$ init"])]),
        ("bash", "cat <<END\n$ a\nEND", [("cat <<END\n$ a\nEND", [])]),
        (
            "console",
            "$ cd a\n# then\n$ pwd\n/a\n# and\n# so\n$ ls\n\n# done",
            [("cd a", []), ("pwd", ["/a"]), ("ls", [])],
        ),
        ("console", "$ head -1 a.md\n# Title\n$ ls", [("head -1 a.md", ["# Title"]), ("ls", [])]),
        ("console", "$ gen\n# made\n\n# next\n$ gen\n# a\nb", [("gen", ["# made"]), ("gen", ["# a", "b"])]),
        ("console", "$ sed -i s/a/b/ f\n## Next\n$ cd a\n# done", [("sed -i s/a/b/ f", []), ("cd a", [])]),
        ("console", "$ curl -Lo f u\n# next\n$ curl u\n# A", [("curl -Lo f u", []), ("curl u", ["# A"])]),
        ("console", "$ cd a && cat b\n# Title\n$ ls", [("cd a && cat b", ["# Title"]), ("ls", [])]),
        ("console", "$ build\n#1 DONE\n$ ls", [("build", ["#1 DONE"]), ("ls", [])]),
    ],
)
def test_prompts_and_comments_are_told_from_commands_and_output(site, language, text, parts):
    (plan,) = plans_of(site, f"```{language} {{.test}}\n{text}\n```")
    found = [(part.statements[0].text, [line.text for line in part.expected]) for part in plan.steps[0].parts]
    assert found == parts


def test_output_under_a_prompt_in_a_shell_block_is_checked(site):
    site.step("$ echo a\nb # here")
    assert site.blames(site.run())
