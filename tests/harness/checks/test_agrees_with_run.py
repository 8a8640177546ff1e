"""`check` finds no fault in what `run` takes, and still finds those that `run` stops at."""

import pytest


@pytest.mark.parametrize(
    ("commands", "tag", "found"),
    [
        ("ls gs://<your-bucket>/runs <run_dir>", "", ""),
        ("echo '<EOS>'", 'literal="<EOS>"', ""),
        ("echo <EOS>", 'literal="<EOS>"', "syntax-error:1"),
        ("# greet\n(venv) $ echo hi\nit's (hi)\n$ for n in 1; do\n  echo $n\ndone", "", ""),
        ("$ echo hi\nhi\n$ echo $NAME", "", "variable-never-set:3"),
        ("export PYTHONPATH=$PYTHONPATH:src\nenv PLUGIN_DIRS=lib:$PLUGIN_DIRS make", "", ""),
        ('if [ -z "$RUN" ]; then RUN=demo; fi\necho "$RUN"', "", ""),
        ('[ "$DEBUG" = 1 ] && echo on', "", ""),
        ('IMAGE=$IMAGE:v2\ndocker pull "$IMAGE"', "", "variable-never-set:1"),
        ("Epoch 1: it's done", 'skip="only output"', ""),
        ("echo $YOUR_NAME", 'skip="asks the reader"', ""),
        ("echo $YOUR_NAME", "", "variable-never-set:1"),
        ("ls \\ \n  -l", 'skip="slow"', "space-after-backslash:1"),
    ],
)
def test_a_tagged_block(repo, commands, tag, found):
    assert repo.found(commands, f" {{.test {tag}}}") == found


@pytest.mark.parametrize("holder", ["pages: {page.md: {values: %s}}", "clusters: {local: {values: %s}}"])
def test_a_blank_that_the_config_fills_is_no_fault(site, holder):
    site.step("serve --zone <2nd zone> --name {NAME}")
    assert "2 errors" in site.command("check").said
    site.write(holder % '{"<2nd zone>": a, "{NAME}": b}', "doctorial.yaml")
    assert "0 errors and 0 warnings" in site.command("check").said
