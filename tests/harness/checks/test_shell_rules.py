import pytest

from doctorial.checks import check_command

FAULTS = [
    ("serve --a \\ \n  --b", "space-after-backslash:1"),
    ("serve \\\n  --a \\\t\n  --b \\  \n  --c", "space-after-backslash:2 space-after-backslash:3"),
    ('export XLA_FLAGS="--a \\ \n  --b"', "space-after-backslash:1"),
    ("serve \\ # it's slow\n  --b \\\n  --name 'x'", "comment-after-backslash:1"),
    ("serve \\  # slow\n  --b", "comment-after-backslash:1"),
    ("serve --a \\ --b", "text-after-backslash:1"),
    ("serve --a \\ then\n  --b", "text-after-backslash:1 missing-backslash:1"),
    ("serve \\\n  a=1 # or 2 \\\n  b=2", "comment-swallows-backslash:2"),
    ("serve \\\n  # the port\n  # and more\n  --port 1", "comment-swallows-backslash:2"),
    ("serve \\\n  --a \\\n  # --b \\\n  --c", "comment-swallows-backslash:3"),
    ("serve \\\n  --a\n  --b \\\n  --c", "missing-backslash:2"),
    ("serve\n  --a\n  --b", "missing-backslash:1 missing-backslash:2"),
    ("serve --a # why\n--b", "missing-backslash:1"),
    ("python -m tool \\\na=1\nb=2 \\\nc.d=3", "missing-backslash:2"),
    ("python -m tool\n  steps=2", "missing-backslash:1"),
    ("gsutil cp \\\n  gs://a/b\n  gs://c/d", "missing-backslash:2"),
    ("make all\n  && make test", "missing-backslash:1"),
    ("if true; then\n  serve \\\n    --a\n    --b\nfi", "missing-backslash:3"),
    ("serve --a \\", "dangling-backslash:1"),
    ("serve --a \\\n\n  --b", "dangling-backslash:1"),
    ("pip install numpy \\\npython -m tool", "dangling-backslash:1"),
    ("echo “two words”", "curly-quotes:1"),
    ('echo "two words”\nls', "curly-quotes:1"),
    ('ls\necho "one\necho "two"\necho "three"', "unbalanced-quotes:2"),
    ('echo "a \\\n b"\necho \'c', "unbalanced-quotes:3"),
    ('export A="one\necho $A', "unbalanced-quotes:1"),
    ("python -m tool shape=(1,2)", "syntax-error:1"),
    ("for name in a b; do\n  echo $name", "syntax-error:1"),
    ('serve "out=${model.name}"', "syntax-error:1"),
    ("NAME = value\necho $NAME", "spaces-in-assignment:1"),
    ("export NAME = value\necho $NAME", "spaces-in-assignment:1"),
    ("export NAME =value\necho $NAME", "spaces-in-assignment:1"),
    ("export NAME= value\necho $NAME", "spaces-in-assignment:1"),
    ('NAME= "two words"\necho $NAME', "spaces-in-assignment:1"),
    ("export ZONE=a\nserve --zone {ZONE}", "missing-dollar:2"),
    ('export ZONE=a\nserve "in/{ZONE}/out"', "missing-dollar:2"),
    ("export ZONE=a\nserve --zone=ZONE", "missing-dollar:2"),
    ("export BUCKET=a\ngsutil ls gs://BUCKET/runs", "missing-dollar:2"),
    ("export ZONE=a\nserve $(ZONE)", "missing-dollar:2"),
    ("bash /opt/go.sh {ZONE}", "missing-dollar:1?"),
    ("git clone [https://a.test/b](https://a.test/b)", "markdown-in-command:1"),
    ("make &amp;&amp; ls", "markdown-in-command:1"),
    ("gsutil ls `gs://a/b`", "markdown-in-command:1"),
    ('bash -c "serve \\\n  --a # why \\\n  --b"', "comment-cuts-command:2"),
    ('bash -c "serve \\\n  # --a \\\n  --b"', "comment-cuts-command:2"),
    ("bash -c 'serve \\ \n  --a'", "space-after-backslash:1"),
    ('bash -lc "serve \\\n  --a\n  --b"', "missing-backslash:2"),
    ('bash -c "echo \'one"', "unbalanced-quotes:1"),
    ('curl -d \'{\n  "a": 1\n  "b": 2\n}\' localhost', "invalid-json:3"),
    ("curl -d '{\"a\": 1,}' localhost", "invalid-json:1"),
    ("curl -d \"{'a': 1}\" localhost", "invalid-json:1"),
    ('serve --config "{"a": 1}"', "invalid-json:1"),
    ('serve --config=\'{"a": {"b": 1}\'', "invalid-json:1"),
    ("serve --config '{\"a\": True}'", "invalid-json:1?"),
    ('CONFIG=\'{"a" 1}\'\nserve --config "$CONFIG"', "invalid-json:1"),
    ("pip install jax>=0.4", "unquoted-operator:1?"),
    ("curl localhost/a?b=1&c=2", "unquoted-operator:1"),
    ("pip install numpy<2", "unquoted-operator:1"),
    ("pool add --share=hosts=4;a.dev/chips=16", "unquoted-operator:1"),
    ("python -m tool --tags=a=1;b=2", "unquoted-operator:1"),
    ("export TORCH_CUDA_ARCH_LIST=8.0;8.6;9.0", "unquoted-operator:1"),
    ("serve --languages en;de --port 1", "unquoted-operator:1?"),
    ("python -m tool steps = 5", "spaces-in-assignment:1"),
    ("serve ---port=1", "malformed-flag:1"),
    ("serve –port 1", "malformed-flag:1"),
    ("serve --port = 1", "malformed-flag:1"),
    ("serve\u00a0--port 1", "invisible-character:1"),
    ('echo "done!now"', "history-expansion:1?"),
]
SOUND = [
    "serve \\\n  --a \\\n  --b # the last line may have a comment",
    "ls my\\ file\ncut -d \\  -f1 list",
    "grep '\\ #' file",
    "cat <<'END' > notes\na \\ \n“quoted”\n  --flag [a](b)\nEND",
    "make && \\\n  # then\n  make test",
    "serve \\\n  --a \\\n  `# why` \\\n  --b",
    "serve \\\n  --a\n# serve \\\n#   --b\nls",
    "--port 1\n--host a",
    "docker run image \\\npython -m tool",
    "python -m tool a=1\nstatus=$?\necho $status",
    'echo "it’s “fine”"\necho it’s',
    "CUDA_VISIBLE_DEVICES= python -m tool\nIFS= read -r line\necho $line",
    "export A=1\n[ $A = 1 ] && echo {a,b} && find . -exec ls {} \\;",
    "export TOKEN=a\ndocker run -e TOKEN image\nunset TOKEN",
    "sort <in.txt >out.txt\nserve <in 2>err\ndiff <(ls) <(ls -a) >out",
    "export ZONE=<your zone>\nserve --zone $ZONE --project <PROJECT> --prompt '<image> hi'",
    "pip install tool=={{ version }} 'jax>=0.4'\n((1>=0))",
    'N=$(date)\nserve --config "{\\"a\\": $N, \\"b\\": \\"$N\\"}"',
    "jq '{\"a\": .b}' file\nserve overrides='{a: [\"b\"]}' other='{\"a\": True}'",
    "bash -c '\n# first\nls # list\nls\n'",
    "psql --command \"select 'a' from b where (c)\"",
    "cd a;ls;A=1;B=2;echo $A $B\nfor n in 1 2;do serve --n=$n;done",
    "serve --a='b;c=1' --format=wide;echo listed\nserve --a=1;B=2 other --c\nserve --a=1;other run",
    "echo '---done' && echo 'hi!there'",
]


@pytest.mark.parametrize(("commands", "expected"), FAULTS)
def test_a_fault_is_found_once_at_its_line(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize("commands", SOUND)
def test_sound_commands_give_no_finding(repo, commands):
    assert repo.found(commands) == ""


def test_a_loose_placeholder_is_an_error_in_a_block_that_runs(repo):
    assert repo.found("serve --zone <2nd zone>", " {.test}") == "placeholder-as-redirection:1"
    assert repo.found('bash -c "serve --zone <2nd zone>"', " {.test}") == "placeholder-as-redirection:1"


def test_a_fault_does_not_hide_those_after_it(repo):
    assert repo.found("python -m a b=(1,2)\necho ${UNSET?}") == "syntax-error:1 variable-never-set:2"


def test_a_step_that_is_meant_to_fail_is_left_alone(repo):
    assert repo.found("ray status cluster.yaml", " {.test exit=2}") == ""


@pytest.mark.parametrize(
    ("page", "line"),
    [
        ("1. Step\n\n    !!! note\n\n        ```sh\n        serve \\ \n          --a\n        ```\n", 6),
        ("> ```shell\n> serve \\ \n>   --a\n> ```\n", 2),
        ("````{note}\n```{code-block} bash\n:caption: x\n\nserve \\ \n  --a\n```\n````\n", 5),
        ('=== "A"\n\n    ```bash\n    serve \\ \n      --a\n    ```\n', 4),
        ("```console\n$ ls\nit's here (really)\n$ serve \\ \n    --a\n```\n", 4),
        ("```bash\n(venv) $ serve \\ \n    --a\nit's up\n```\n", 2),
        ("```\npython -m tool \\ \n  --a\n```\n", 2),
        ("Text\n\n    python -m tool \\ \n      --a\n", 3),
    ],
)
def test_blocks_are_read_wherever_a_renderer_shows_them(repo, page, line):
    assert repo.found_on_page(page) == f"space-after-backslash:{line}"


@pytest.mark.parametrize(
    "block",
    ["bash\nERROR: it's broken (badly)", 'bash\n{"a": "$B"}', "python\nx = '$A", "\nloss = f(x) \\ ", "text\nls \\"],
)
def test_output_and_other_languages_are_not_read_as_commands(repo, block):
    assert repo.found_on_page(f"```{block}\n```\n") == ""


def test_a_finding_in_an_included_file_names_that_file(repo):
    repo.write({"docs/part.txt": "```bash\nserve \\\n```\n"})
    (finding,) = repo.check_page('Text\n\n--8<-- "part.txt"\n')
    assert (finding.path, finding.line) == ("docs/part.txt", 2)


def test_a_bad_tag_is_an_error_and_the_block_is_still_checked(repo):
    assert repo.found("serve \\", " {.tset}") == "invalid-page:0 dangling-backslash:1"


def test_one_command_is_checked_without_its_variables(repo):
    repo.write({"tools/go.py": ""})
    findings = check_command("echo $IN_THE_IMAGE\npython tools/gone.py", repo.root)
    assert [one.rule for one in findings] == ["missing-path"]
