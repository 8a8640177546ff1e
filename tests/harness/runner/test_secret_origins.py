"""Each way in which a page gets a secret. It has no well-known shape and is printed bare, so only its origin tells."""

import base64
import json
import os
from pathlib import Path

import pytest

SECRET = "Qm7Zr2Lx9Vb4"
# Prints the secret if it was given it, in any way. Its own text does not hold it.
SHOW = """#!/bin/sh
{ env; echo "$@"; [ -t 0 ] || cat; } | grep -o 'Qm7[[:alnum:]]*' | head -1
"""
GCLOUD = f"""#!/bin/sh
echo ran >>"$(dirname "$0")/calls"
case "$*" in
  *payload.data*) echo {base64.b64encode(SECRET.encode()).decode()} ;;
  *binary*) printf 'a\\0b\\377\\n\\n' ;;
  *missing*) echo partly; echo NOT_FOUND >&2; exit 3 ;;
  *slow*) sleep 60 ;;
  *--out-file*) fetch >out ;;
  *'keys create'*) printf '{{"private_key_id": "%s", "private_key": "x"}}' "$(fetch)" >made-key ;;
  *) fetch ;;
esac
"""
ACCESS = "gcloud secrets versions access latest --secret=hub"
SUBMIT = (
    "xpk workload create --workload job --project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
    " --tpu-type <TPU_TYPE> --base-docker-image python:3.12"
)


@pytest.fixture
def programs(site, monkeypatch):
    folder = site.root.parent / "bin"
    folder.mkdir()
    texts = dict.fromkeys(("show", "wandb", "docker", "curl", "kubectl"), SHOW)
    for name, text in (texts | {"gcloud": GCLOUD, "fetch": f"#!/bin/sh\necho {SECRET}\n"}).items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def assert_hidden(outcome, status=0):
    """With -v the console has each line as it was first masked, which nothing can take back."""
    stored = [path for path in Path(outcome.report["pages"][0]["archive"]).rglob("*") if path.is_file()]
    assert outcome.status == status, outcome.said
    assert "| ***" in outcome.said
    assert SECRET not in outcome.said + json.dumps(outcome.report)
    assert [path for path in stored if SECRET.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    "commands",
    [
        "HF_TOKEN=$(fetch) show",
        "HF_TOKEN=`fetch` show",
        f"HF_TOKEN={SECRET} show",
        'env -u X HF_TOKEN="$(fetch)" show',
        "HF_TOKEN=${UNSET:-$(fetch)} show",
        "show --env HF_TOKEN=$(fetch)",
        "show --set-env-vars=A=1,API_KEY=$(fetch),B=2",
        "show hf_access_token=$(fetch) steps=5",
        f"show hf_access_token={SECRET}",
        'show --token "$(fetch)"',
        f"show --password={SECRET}",
        'set -- "$(fetch)"; show --token "$1"',
        'x=$(fetch); echo "$x"\nshow --build-arg "GITHUB_PAT=$x"',
        'show --command "cd app && HF_TOKEN=$(fetch) python3 train.py"',
        f"show --command 'python3 train.py --hf-token {SECRET} --steps 5'",
        'curl -H "Authorization: Bearer $(fetch)" localhost',
        'curl -u "me:$(fetch)" localhost',
        'curl -d "{\\"password\\": \\"$(fetch)\\"}" localhost',
        'show "postgres://me:$(fetch)@db/main"',
        "show clone https://$(fetch)@git.example/lab/models",
        f"show clone https://{SECRET}@git.example/lab/models",
        "show launch.py -e WANDB_API_KEY $(fetch) -- python3 train.py",
        "wandb login --relogin $(fetch)",
        "docker login -u me -p $(fetch)",
        "fetch | docker login -u me --password-stdin",
        "kubectl create secret generic hub --from-literal=value=$(fetch)",
        "show <<EOF\nhub:\n  api_key: $(fetch)\nEOF",
        "export HF_TOKEN=$(fetch) && echo $HF_TOKEN && unset HF_TOKEN",
        "fetch | while read -r API_KEY; do echo $API_KEY; done",
        'f() { local token=$(fetch); echo "$token"; }\nf',
        "for HF_TOKEN in $(fetch) ''; do echo $HF_TOKEN; done",
        "show --env_vars HF_TOKEN $(fetch)",
        'f() { HF_TOKEN=$(fetch) show; }\nenv -i PATH="$PATH" bash -c "$(declare -f f); f"',
        "( HF_TOKEN=$(fetch); echo $HF_TOKEN )",
        "HF_TOKEN=$(fetch) show &\nwait",
        "bash -c 'HF_TOKEN=$(fetch) show'",
        "sh -c 'HF_TOKEN=$(fetch) show; false' || true",
        "sh <<'EOF'\nexport HF_TOKEN=$(fetch)\necho $HF_TOKEN\nEOF",
        "eval 'HF_TOKEN=$(fetch) show'",
        '( eval "$(echo export HF_TOKEN=$(fetch))"; show )',
        "f() { HF_TOKEN=$(fetch) show; }\nexport -f f\necho 1 | xargs bash -c f",
        "trap 'HF_TOKEN=$(fetch) show' USR1\nkill -USR1 $$",
        "set -x; HF_TOKEN=$(echo $(fetch)) show; set +x",
        "gcloud auth print-access-token",
        "T=$(gcloud auth application-default print-access-token) && echo $T",
        "timeout 60 gcloud auth print-identity-token | cat",
        f"{ACCESS} >file; cat file",
        f"{ACCESS} --out-file=out; cat out",
        f"{ACCESS} --format='get(payload.data)' | base64 -d; echo",
        f"sh -c '{ACCESS}'",
        "gcloud iam service-accounts keys create made-key && cut -d'\"' -f4 made-key",
        "fetch | tee key.txt\nexport API_TOKEN=$(cat key.txt)",
        "D=keys; mkdir $D; fetch | tee $D/hub\nshow --token-file $D/hub",
    ],
)
def test_a_secret_is_known_before_it_is_shown(site, programs, commands):
    site.step(commands)
    assert_hidden(site.run("page.md", "-v"))


@pytest.mark.parametrize(
    ("name", "text", "commands"),
    [
        ("sa.json", '{"private_key": "x", "private_key_id": "%s"}', "show <sa.json"),
        ("sa", '{"refresh_token": "%s"}', "export GOOGLE_APPLICATION_CREDENTIALS=$PWD/sa\nshow <s''a"),
        ("kaggle.json", '{"username": "me", "key": "%s"}', "show <kaggle.json; rm kaggle.json"),
        (".env", "STEPS=5\nexport WANDB_API_KEY='%s' # mine\n", "cat .e* | show"),
        ("app/.env.local", "DATABASE_URL=postgres://me:%s@db/main\n", "cd app && cat .e* | show"),
        ("settings", "HF_TOKEN=%s\n", "show --env-file settings <settings"),
        ("settings", "HF_TOKEN=%s\n", "env $(cat settings) show"),
        ("run.sh", "HF_TOKEN=%s show\n", "sh run.sh"),
        ("run.py", 'os.environ["HF_TOKEN"]="%s"\n', "show <run.py"),
        ("config.yml", "steps: 5\nhf_access_token: %s\n", "show <config.yml"),
    ],
)
def test_a_secret_in_a_file_that_a_program_reads(site, programs, name, text, commands):
    site.write(text % SECRET, name)
    site.step(commands)
    assert_hidden(site.run("page.md", "-v"))


def test_a_file_that_a_script_reads_into_a_secret(site, programs):
    site.write(SECRET, "hub")
    site.write("export HF_TOKEN=$(cat hub)\nshow\n", "run.sh")
    site.step("sh run.sh")
    assert_hidden(site.run("page.md", "-v"))


@pytest.mark.parametrize("start", ['$(dirname "$0")/..', "${HERE}/..", "$HERE/..", "$ROOT"])
def test_a_dotenv_that_a_script_finds_from_its_own_place(site, programs, start):
    site.write(f"DB_PASS={SECRET}\n", "conf/prod.env")
    site.write(f'HERE=$(dirname "$0") ROOT=$PWD\n. "{start}/conf/prod.env"\necho "$DB_PASS"\n', "scripts/run.sh")
    site.step("sh scripts/run.sh")
    assert_hidden(site.run("page.md", "-v"))


def test_a_scripts_trace_gives_its_secret_away(site, programs):
    site.write('set -x\nexport HF_TOKEN=$(fetch) EOS_TOKEN_ID=2\necho "$HF_TOKEN" "step 2"\n', "run.sh")
    site.step("bash run.sh")
    assert_hidden(outcome := site.run("page.md", "-v"))
    assert outcome.log().endswith("*** step 2\n")


@pytest.mark.parametrize("command", ["sh outer.sh", "python3 read.py"])
def test_a_script_or_a_program_that_asks_gcloud_for_a_secret(site, programs, command):
    site.write("sh inner.sh\n", "outer.sh")
    site.write(f'value=$({ACCESS})\necho "$value"\n{ACCESS}-missing || [ $? = 3 ]\n', "inner.sh")
    site.write(f"import subprocess\nsubprocess.run({ACCESS.split()})\n", "read.py")
    site.step(f'before=$PATH\n{command}\n[ "$PATH" = "$before" ]')
    assert_hidden(site.run("page.md", "-v"))


def test_code_that_handles_a_secret_is_not_taken_for_one(site):
    code = 'HF_TOKEN = os.environ.get("HF_TOKEN")\nAPI_KEY: str\nlogin(token=token_v2, API_TOKEN=given)\n'
    site.write(code, "train.py")
    site.step("cat train.py >/dev/null; echo os.environ.get str token_v2 given")
    assert site.run().log() == "os.environ.get str token_v2 given\n"


@pytest.mark.parametrize(
    "arguments",
    [
        '--env HF_TOKEN=$(fetch) --command "printenv HF_TOKEN"',
        "--command 'HF_TOKEN=$(rev backwards) printenv HF_TOKEN'",
    ],
)
def test_a_secret_in_a_workloads_log(site, programs, arguments):
    site.write(SECRET[::-1], "backwards")
    site.step(f"{SUBMIT} {arguments}")
    assert_hidden(site.run("page.md", "-v", cluster="emulated"))


def test_a_file_block_that_holds_a_secret(site, programs):
    site.write(f"```ini {{.test file=conf}}\nHF_TOKEN={SECRET}\n```\n\n```bash {{.test}}\nshow <conf\n```")
    assert_hidden(site.run("page.md", "-v"))


@pytest.mark.parametrize(
    ("commands", "options"),
    [
        ("HF_TOKEN=$(fetch) sh -c 'show; sleep 60'", "timeout=2s"),
        ("{ export HF_TOKEN=$(fetch); show; kill -KILL $$; }", ""),
        ("trap 'export HF_TOKEN=$(fetch); show' EXIT\nfalse", ""),
    ],
)
def test_a_statement_need_not_end_for_its_secret_to_be_known(site, programs, commands, options):
    site.step(commands, options)
    assert_hidden(site.run("page.md", "-v"), status=1)


def test_a_command_that_issues_a_secret_times_out_with_no_traceback(site, programs):
    site.step(f"{ACCESS}-slow", "timeout=2s")
    outcome = site.run()
    assert (outcome.status, outcome.log()) == (1, "")


def test_a_background_step_tells_its_secret(site, programs):
    then = "```bash {.test}\ntrue\n```"
    site.step("HF_TOKEN=$(fetch) sh -c 'show; echo up; sleep 60'", ".background ready=up", then)
    assert_hidden(site.run("page.md", "-v"))


def test_the_emulated_secret_manager_tells_whichever_program_asks(site):
    site.write(f"import os\nos.system('{ACCESS}; echo')\n", "read.py")
    site.write(SECRET, "hub")
    create = "cat hub | sh -c 'gcloud $0 create hub --data-file -' secrets"  # in a way that tells nothing
    site.step(f"gcloud config set project <PROJECT_ID>\n{create}\npython3 -m read")
    assert_hidden(site.run("page.md", "-v", cluster="emulated"))


@pytest.mark.parametrize(
    ("commands", "output"),
    [
        ('A_TOKEN=$(echo x; exit 3) || echo "status $?"', "status 3"),
        ('A_TOKEN=$(exit 3) echo ran || true; echo "status $?"', "ran\nstatus 0"),
        ('false || echo --token "$HOME" $? | cut -d" " -f3', "1"),
        ('n=1; echo --max-tokens $((n++)) $(echo "1  2") "$(echo "1  2")"; echo $n', "--max-tokens 1 1 2 1  2\n2"),
        ('echo max_tokens=$(echo "1  2") "eos_token=$(printf "<s>\\n\\n")"', "max_tokens=1 2 eos_token=<s>"),
        ("export A_TOKEN=1 last; echo $_", "last"),
        ('read A_TOKEN </dev/null || echo "status $?"', "status 1"),
        (f"{ACCESS}-binary | od -An -tx1; cat $(dirname $(which fetch))/calls", " 61 00 62 ff 0a 0a\nran"),
        (f'{ACCESS}-missing >/dev/null || echo "status $?"', "NOT_FOUND\nstatus 3"),
        (f"alias gcloud='touch aliased; :'\n{ACCESS}; ls aliased", "aliased"),
        ("echo gcloud secrets versions access --secret hub-name", "gcloud secrets versions access --secret hub-name"),
        (
            "echo 'f(token=tokenizer, key=len)'; echo tokenizer",
            "f(token=tokenizer, key=len)\ntokenizer",
        ),
        (": docker run -e HF_TOKEN lab/a1b2c3d4e5; echo lab/a1b2c3d4e5", "lab/a1b2c3d4e5"),
        ("me=someone; : https://$me@git.example; echo $me", "someone"),
        ("docker login --password-stdin && echo no wait", "no wait"),
        (f'{ACCESS} >/dev/full || echo "status $?"', "write error: No space left on device\nstatus 1"),
        (": ssh login -p 2222; echo 2222", "2222"),
        ("for token in a b; do echo token=$token; done", "token=a\ntoken=b"),
    ],
)
def test_telling_changes_nothing_that_a_page_does(site, programs, commands, output):
    site.step(commands)
    outcome = site.run()
    assert (outcome.status, outcome.log()) == (0, f"{output}\n")


@pytest.mark.parametrize(
    "command",
    [
        "HF_TOKEN=$(cat missing) show",
        "export HF_TOKEN=$(cat missing)",
        "HF_TOKEN=$(cat missing)",
        "show --token $NEVER_SET",
        f"{ACCESS}-missing",
        f"show --env HF_TOKEN=$({ACCESS}-missing)",
        "cat missing | docker login --password-stdin",
        "bash -c 'HF_TOKEN=$(cat missing) show'",
    ],
)
def test_telling_hides_no_failure(site, programs, command):
    site.step(f"true\n{command} # here\ntrue")
    assert site.blames(site.run())
