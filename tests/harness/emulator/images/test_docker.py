import io
import zipfile

import pytest

from doctorial.emulator.images.dockerfile import words
from doctorial.emulator.images.files import Context
from doctorial.machine.pythons import OWN

IMAGE = "gcr.io/demo-project/app"
ON_IMAGE = f"$SLICE --docker-image {IMAGE}"
LOGIN = "gcloud auth configure-docker --quiet"
BASE = "FROM gcr.io/demo-project/base\n"
PYTHON = f"FROM python:{OWN.version}-slim\n"


def publish(reader, dockerfile, flags=""):
    reader.write({"Dockerfile": dockerfile})
    reader.ok(f"{LOGIN}; docker build -t {IMAGE} {flags} .; docker push {IMAGE}")


def wheel():
    files = {
        "greet.py": "def main(): print('from the wheel')",
        "greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n"
        "Provides-Extra: extra\nRequires-Dist: pyyaml; extra == 'extra'\n",
        "greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greet-1.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        "greet-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def test_a_workload_sees_the_image_as_it_was_pushed(reader):
    reader.write({"note": "pushed\n"})
    publish(reader, f"{BASE}WORKDIR /app\nCOPY note .")
    reader.ok(f"echo rebuilt > note; docker build -t {IMAGE} .")
    assert reader.outputs("cat note", ON_IMAGE) == [["pushed"]] * 2
    reader.ok(f"docker push {IMAGE}")
    assert reader.outputs("cat note", ON_IMAGE) == [["rebuilt"]] * 2


def test_absolute_paths_lead_into_the_image(reader):
    reader.write({"lib/mod.py": "print('imported')", "run.sh": "#!/bin/sh\ncat /usr/src/data/n", "n": "read\n"})
    steps = "COPY lib /opt/lib\nCOPY n /usr/src/data/\nCOPY run.sh /app/\nRUN chmod +x /app/run.sh\n"
    publish(reader, f"{BASE}{steps}ENV PYTHONPATH=/opt/lib PATH=/app:$PATH")
    command = "python3 -m mod; run.sh; cd '/app' && ls; echo gs://b/app a/app /apple"
    assert reader.outputs(command, ON_IMAGE)[0] == ["imported", "read", "run.sh", "gs://b/app a/app /apple"]


def test_arguments_stages_and_another_dockerfile(reader):
    dockerfile = """ARG BASE
        FROM ${BASE} AS first
        ARG NAME=default
        # a comment
        COPY $NAME /made/
        FROM $BASE
        ENV A="two words" \\
            B=${UNSET:-fallback}
        COPY --from=first /made /app
        """
    reader.write({"docker/x.Dockerfile": dockerfile, "given": ""})
    publish(reader, "", "-f docker/x.Dockerfile --build-arg BASE=$BASE_IMAGE --build-arg NAME=given")
    assert reader.outputs('ls /app; echo "$A|$B|${NAME-}"', ON_IMAGE)[0] == ["given", "two words|fallback|"]


def test_a_python_image_has_none_of_our_packages_and_the_base_image_has_all(reader):
    probe = 'for m in yaml doctorial trainer.errors; do if python3 -c "import $m" 2>/dev/null; then echo $m; fi; done'
    publish(reader, PYTHON)
    assert reader.outputs(probe, ON_IMAGE)[0] == []
    assert reader.outputs(probe)[0] == ["yaml", "doctorial", "trainer.errors"]


def test_a_copied_wheel_is_really_installed(reader):
    reader.write({"dist/greet-1-py3-none-any.whl": wheel()})
    publish(
        reader,
        f"{PYTHON}COPY dist/*.whl /wheels/\nRUN cd /wheels && pip install --no-deps *.whl && rm -r /wheels",
    )
    assert reader.outputs("greet; python -c 'import greet; greet.main()'", ON_IMAGE)[1] == ["from the wheel"] * 2
    reader.fails("python3 -c 'import greet'")


@pytest.mark.parametrize("what", ['"$(ls /wheels/*.whl)[extra]"', "--find-links /wheels 'greet[extra]>=1'"])
def test_a_wheel_with_extras_is_installed_with_what_they_need(reader, what):
    reader.write({"dist/greet-1-py3-none-any.whl": wheel()})
    publish(reader, f"{PYTHON}COPY dist /wheels\nRUN pip install {what}")
    assert reader.outputs("greet; python -c 'import yaml'", ON_IMAGE)[0] == ["from the wheel"]


@pytest.mark.parametrize(
    ("dockerfile", "says"),
    [
        (f"{BASE}COPY absent /app/", 'Dockerfile:2: "/absent": not found'),
        (f"{BASE}COPY secret /app/", ".dockerignore leaves it out"),
        (f"{BASE}COPY ../home /app/", "not found"),
        (f"{BASE}COPY dist/*.whl /wheels/", "not found"),
        (f"{BASE}RUN pip install /wheels/*.whl", "Dockerfile:2: failed to solve"),
        (f"{BASE}RUN pip install -r requirements.txt", "requirements.txt"),
        (f"{BASE}COPY bad-1-py3-none-any.whl /\nRUN pip install /bad-1-py3-none-any.whl", "Dockerfile:3: failed"),
        (f"{BASE}RUN pip install --no-dpes pyyaml", "no such option: --no-dpes"),
        (f"{BASE}\nCOPPY a b", "Dockerfile:3: dockerfile parse error: unknown instruction: COPPY"),
        (f"{BASE}ENV A=1 stray", "can't find ="),
        ("ARG BASE\nFROM $BASE", "should not be blank"),
        ("WORKDIR /app", "before FROM"),
        ("", "no FROM"),
        ("FROM gcr.io/demo-project/bse", "The registry holds gcr.io/demo-project/base"),
        ("FROM ubuntu:24.04", "not modelled"),
        (f"{BASE}RUN <<EOF\ntrue", "unterminated heredoc"),
        (f"{BASE}SHELL bash -c", "JSON form"),
        (BASE.encode("utf-16"), "UTF-8"),
        (f"{BASE}WORKDIR /app".replace("\n", "\r"), "carriage returns"),
    ],
)
def test_a_bad_build_fails_with_the_cause(reader, dockerfile, says):
    reader.write({"Dockerfile": dockerfile, "secret": "", ".dockerignore": "secret", "bad-1-py3-none-any.whl": "no"})
    assert says in reader.fails("docker build -t app .")
    assert reader.ok("docker images -q") == ""


def test_the_environment_sets_the_default_platform_and_the_flag_wins(reader):
    reader.environment["DOCKER_DEFAULT_PLATFORM"] = "linux/arm64"
    publish(reader, BASE, "--platform linux/amd64")
    assert reader.outputs("echo ran", ON_IMAGE)[0] == ["ran"]
    publish(reader, BASE)
    reader.submit("echo ran", ON_IMAGE)
    assert "is for linux/arm64" in reader.ended().reason


def test_a_dockerfile_saved_on_windows_builds(reader):
    publish(reader, f"\ufeff{BASE}ENV A=1 \\\n B=2\n".replace("\n", "\r\n"))
    assert reader.outputs('echo "$A$B."', ON_IMAGE)[0] == ["12."]


def test_a_push_needs_a_login_for_that_registry_the_project_and_a_repository(reader):
    reader.write({"Dockerfile": BASE})
    reader.ok(f"docker build -t app -t {IMAGE} -t gcr.io/other/app -t us-docker.pkg.dev/$PROJECT_ID/images/app .")
    assert "configure-docker" in reader.fails(f"docker push {IMAGE}")
    assert "Aborted" in reader.fails("gcloud auth configure-docker", typed="n\n")
    reader.ok(f"gcloud auth configure-docker; docker push {IMAGE}", typed="\n")
    assert "Docker Hub" in reader.fails("docker push app")
    assert "does not exist locally" in reader.fails(f"docker push {IMAGE}:v2")
    assert "denied" in reader.fails("docker push gcr.io/other/app")
    push = "docker push us-docker.pkg.dev/$PROJECT_ID/images/app"
    assert "configure-docker us-docker.pkg.dev" in reader.fails(push)
    assert "repositories create" in reader.fails(f"{LOGIN} us-docker.pkg.dev; {push}")
    reader.ok(
        "gcloud artifacts repositories create images --repository-format docker --location us --project $PROJECT_ID"
    )
    reader.ok(push)


def test_hello_world_runs(reader):
    assert reader.ok("docker run --rm hello-world") == "Hello from Docker!\n"


def test_images_are_tagged_listed_and_removed(reader):
    reader.write({"Dockerfile": BASE})
    reader.ok("docker build -t one .; docker tag one two:v1; docker rmi one")
    assert reader.ok("docker images --format '{{.Repository}}:{{.Tag}}'") == "two:v1\n"
    assert "No such image" in reader.fails("docker tag one three")
    assert "lowercase" in reader.fails("docker build -t One .", 125)


def test_dockerignore_rules_are_anchored_and_the_last_match_wins(tmp_path):
    for name in ("a.log", "keep.log", "d/b.log", "d/x.pyc", "data/big", "data/small"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".dockerignore").write_text("# note\n*.log\n!keep.log\n**/*.pyc\n/data/\n!data/small\n.*\n")
    found = list(Context(tmp_path, tmp_path / ".dockerignore").walk("/"))
    assert found == ["/", "/d", "/d/b.log", "/data/small", "/keep.log"]


@pytest.mark.parametrize(
    ("rules", "path", "is_ignored"),
    [
        ("data", "/d/data/x", False),
        ("data/", "/data", True),
        ("./d/../data", "/data/x", True),
        ("*/*.log", "/d/a.log", True),
        ("**.log", "/d/e/a.log", True),
        ("*.{log,txt}", "/a.log", False),
        ("\\[id].py", "/[id].py", True),
        ("*\n! d", "/d/a.log", False),
        (".\n/", "/a.log", False),
    ],
)
def test_dockerignore_follows_docker_where_git_or_a_shell_differs(tmp_path, rules, path, is_ignored):
    (tmp_path / ".dockerignore").write_text(rules)
    assert Context(tmp_path, tmp_path / ".dockerignore").ignores(path) == is_ignored


def test_a_malformed_dockerignore_rule_fails_the_build(reader):
    reader.write({"Dockerfile": BASE, ".dockerignore": "logs/[a\n"})
    assert "syntax error in pattern logs/[a" in reader.fails("docker build -t app .")


def test_a_link_in_an_image_does_not_lead_to_this_machine(reader, tmp_path):
    (tmp_path / "outside").write_text("")
    reader.ok(f"mkdir d; ln -s {tmp_path}/outside d/link")
    publish(reader, f"{BASE}COPY d /app")
    reader.outputs("test -L /app/link && test ! -e /app/link", ON_IMAGE)


def test_quotes_and_variables_follow_dockers_rules():
    text = """a'$X' "$X \\"b\\"" \\$X ${X:+set} ${Y:-${X}} '' $ """
    assert words(text, {"X": "x"}) == ["a$X", 'x "b"', "$X", "set", "x", "", "$"]


def test_a_pushed_image_is_deleted_only_with_all_of_its_tags(reader):
    publish(reader, BASE)
    reader.ok(f"docker tag {IMAGE} {IMAGE}:v1; docker push {IMAGE}:v1")
    delete = f"gcloud container images delete {IMAGE}:v1 --quiet"
    assert f"{IMAGE}:latest" in reader.fails(delete)
    reader.ok(f"{delete} --force-delete-tags")
    assert IMAGE not in reader.ok("gcloud container images list --repository gcr.io/demo-project")
    assert "not found" in reader.fails(delete)


def test_a_replaced_push_outlasts_its_tag_and_goes_with_its_package(reader):
    listed = "gcloud container images list --repository gcr.io/demo-project"
    for word in ("old", "new"):
        publish(reader, f"{BASE}\nENV WORD={word}")
    assert IMAGE in reader.ok(f"gcloud container images delete {IMAGE} --quiet; {listed}")
    delete = (
        f"gcloud artifacts packages delete {IMAGE.rpartition('/')[2]} --repository gcr.io --project demo-project -q"
    )
    assert "NOT_FOUND" in reader.fails(f"{delete} --location us-east5")
    assert IMAGE not in reader.ok(f"{delete} --location us; {listed}")
