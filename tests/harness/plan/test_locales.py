"""Accented values are the same text in any locale."""

import os

import pytest


@pytest.mark.parametrize("settings", [{}, {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}])
def test_values_from_every_source_reach_commands_files_and_output_in_the_c_locale(site, settings):
    site.write('pages:\n  page.md:\n    values: {"<pays>": España}', "doctorial.yaml")
    site.write("CITY=Besançon\nMY_TOKEN=très-secrète", "a.env")
    site.write("""
        ```text {.test file=café.txt}
        ville: <CITY> à <pays>
        ```
        ```bash {.test}
        export WHO=<votre prénom>
        cat café.txt; echo "$WHO <année>" <LAKE> "$MY_TOKEN"
        ```
        ```text {.expect order=any}
        Zoë 去年 Léman très-secrète
        ville: Besançon à España
        ```
        """)
    words = ["run", "page.md", "--cluster", "local", "-v", "--env-file", "a.env", "--set", "WHO=Zoë"]
    environment = os.environ | {"LC_ALL": "C", "LAKE": "Léman"} | settings
    run = site.start(*words, "--set", "<année>=去年", env=environment, encoding="utf-8")
    said = run.communicate(timeout=60)[0]
    assert run.returncode == 0, said
    assert "Zoë 去年 Léman ***" in said
