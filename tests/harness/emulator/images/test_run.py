import shutil
import socket
import venv

import pytest

from doctorial.emulator.images import write_guard
from doctorial.machine import pythons
from tests.harness.emulator.images.test_docker import ON_IMAGE, PYTHON, publish, wheel
from tests.harness.emulator.reader import Reader

WHEEL = "greet-1-py3-none-any.whl"


def build(reader, dockerfile, flags="", status=0):
    """All that the build prints."""
    reader.write({"Dockerfile": dockerfile})
    return reader.fails(f"docker build -t app {flags} .", status)


def test_each_run_goes_on_from_the_files_of_the_last(builder):
    builder.write({"note": "copied\n", "setup.sh": "echo script > /opt/from-script\n"})
    steps = """
        COPY note setup.sh /tmp/
        WORKDIR /work
        RUN mkdir -p /data/old && echo kept > /data/kept && cp /tmp/note . && /bin/sh /tmp/setup.sh
        RUN ln -s /data/kept /usr/local/link && sed -i '/absent/d' note && cd / && ls data
        RUN rm -r /data/old /tmp/note
        """
    publish(builder, PYTHON + steps)
    command = "cat note /usr/local/link /opt/from-script; ls /data; test ! -e /tmp/note"
    assert builder.outputs(command, ON_IMAGE)[0] == ["copied", "kept", "script", "kept"]


def test_every_form_of_run_gets_arguments_variables_and_the_shell(builder):
    dockerfile = f"""{PYTHON}
ARG WHO=default
ENV WHERE=here
RUN echo "shell $WHO $WHERE $(echo $HOME) ${{READERS-unset}}"
RUN ["echo", "exec", "$WHO"]
RUN <<EOF
# a comment
echo "script $WHO"
EOF
RUN <<-EOF
\t#!/usr/bin/env python3
\tprint("python", 6 * 7)
\tEOF
RUN tr a-z A-Z <<'ONE' && cat <<TWO
quoted $WHO
ONE
bare $WHO
TWO
COPY <<EOF /app/made
"file" $WHO
EOF
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN cat /app/made; false | true || echo pipefail works
"""
    builder.environment["READERS"] = "set"
    lines = build(builder, dockerfile, "--no-cache --build-arg WHO=me").splitlines()
    wanted = ["shell me here /root unset", "exec $WHO", "script me", "python 42", "QUOTED $WHO", "bare me"]
    assert [line for line in lines if line[0] != "#"][:-1] == [*wanted, '"file" me', "pipefail works"]


def test_mounts_are_seen_by_one_instruction_and_not_kept(builder):
    builder.write({"list": "bound\n", "key": "from a file\n"})
    builder.environment["WORD"] = "from a variable"
    steps = """
        RUN --mount=type=bind,source=list,target=/in/list --mount=type=cache,target=/store cp /in/list /store/
        RUN --mount=type=cache,target=/store --mount=type=secret,id=key --mount=type=secret,id=word,env=W \\
            cat /store/list /run/secrets/key && echo "$W"
        RUN test ! -e /in/list && test ! -e /store && test ! -e /run/secrets/key
        """
    said = build(builder, PYTHON + steps, "--no-cache --secret id=key,src=key --secret id=word,env=WORD")
    assert "bound\nfrom a file\nfrom a variable\n" in said
    required = f"{PYTHON}RUN --mount=type=secret,id=key,required true"
    assert "secret key: not found" in build(builder, required, status=1)


def test_a_failing_run_stops_the_build_at_its_line(builder):
    said = build(builder, f"{PYTHON}\nRUN echo why; exit 3\nRUN echo later", "--quiet", status=1)
    assert "why\n" in said
    assert 'Dockerfile:3: failed to solve: process "/bin/sh -c echo why; exit 3" did not complete' in said
    assert "exit code: 3" in said
    assert "later" not in said
    assert not builder.session.unmodelled()


def test_a_pod_has_what_was_installed_and_what_that_needs_and_no_more(builder):
    probe = 'for m in jinja2 markupsafe yaml; do if python3 -c "import $m" 2>/dev/null; then echo $m; fi; done'
    publish(builder, f"{PYTHON}RUN pip install --no-cache-dir uv && uv pip install --system jinja2 libtpu")
    assert builder.outputs(probe, ON_IMAGE)[0] == ["jinja2", "markupsafe"]
    assert "the accelerator packages libtpu" in builder.ledger("not checked")


@pytest.mark.parametrize(
    ("install", "take"),
    [
        (f"RUN pip install /wheels/{WHEEL}", "COPY --from=first /usr/local /usr/local"),
        (
            f"RUN python -m venv /opt/venv\nENV PATH=/opt/venv/bin:$PATH\nRUN pip install /wheels/{WHEEL}",
            "COPY --from=first /opt/venv /opt/venv\nENV PATH=/opt/venv/bin:$PATH",
        ),
    ],
)
def test_a_later_stage_takes_an_earlier_ones_packages(builder, install, take):
    builder.write({WHEEL: wheel()})
    unused = "FROM nvidia/cuda AS gpu\nRUN false\n"
    publish(builder, f"{PYTHON.strip()} AS first\nCOPY *.whl /wheels/\n{install}\n{unused}{PYTHON}{take}")
    assert builder.outputs("greet; python -c 'import greet; greet.main()'", ON_IMAGE)[0] == ["from the wheel"] * 2


def test_an_editable_install_follows_the_images_files(builder):
    project = "[project]\nname = 'kit'\nversion = '1'\nscripts = {kit = 'kit:main'}\n"
    project += "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
    builder.write({"pyproject.toml": project, "kit/__init__.py": "", "later": "def main(): print('later')"})
    steps = "WORKDIR /app\nCOPY pyproject.toml .\nCOPY kit kit\nRUN pip install -e .\nCOPY later kit/__init__.py\n"
    publish(builder, f"{PYTHON}{steps}WORKDIR /")
    assert builder.outputs("kit", ON_IMAGE)[0] == ["later"]


def test_system_packages_and_gclouds_installers_are_left_out_and_listed(builder):
    steps = """
        RUN apt-get update && apt-get -o a=b install -y --no-install-recommends frob=1.2 curl
        RUN curl -fsSL https://packages.cloud.google.com/apt/doc/apt-key.gpg | apt-key add - && \\
            echo "deb https://packages.cloud.google.com/apt x main" | tee /opt/sources.list
        RUN curl -O https://dl.google.com/dl/cloudsdk/release/google-cloud-sdk.tar.gz && mkdir /opt/g && \\
            tar -C /opt/g -xzf google-cloud-sdk.tar.gz && /opt/g/google-cloud-sdk/install.sh && gcloud components list
        """
    publish(builder, PYTHON + steps)
    assert builder.outputs("gcloud storage ls --project demo-project", ON_IMAGE)[0] == ["gs://demo-bucket/"]
    assert "the system packages frob, curl" in builder.ledger("not checked")


def test_a_write_through_an_absolute_path_stays_in_the_image(builder, tmp_path):
    (ours := tmp_path / "ours").write_text("unchanged")
    build(builder, f"{PYTHON}RUN mkdir -p {tmp_path} && echo new > {ours}\nRUN grep new {ours} && rm {ours}")
    assert ours.read_text() == "unchanged"


@pytest.mark.parametrize(
    ("steps", "gap"),
    [
        ("RUN apt-get install -y frob\nRUN frobnicate", "RUN needs the program frobnicate"),
        ("RUN pip install libtpu && python -c 'import libtpu'", "RUN needs libtpu"),
        (
            "RUN echo curl: Could not resolve host: example.invalid\nRUN false",
            "RUN failed after a download",
        ),
        ("RUN useradd absent-user && install -d -o absent-user /data", "a part of the system"),
        ("RUN pip install --user six\nFROM scratch\nCOPY --from=0 /root/.local /", "pip install --user"),
        ("RUN --mout=type=cache,target=/a true", "RUN --mout"),
        ("RUN frobnicate", ""),
        ("FROM gcr.io/demo-project/base\nRUN frobnicate", ""),
        ("RUN apt-get install -y frob\nRUN uv pip install --system six", ""),
        ("RUN apt-get install -y frob\nRUN git clone absent", ""),
        ("RUN apt-get install -y frob\nRUN ./absent.sh", ""),
        ("RUN apt-get instal frob", ""),
        ("RUN pip install --no-index absent-package", ""),
    ],
)
def test_a_failure_is_a_gap_only_if_a_reader_would_not_meet_it(reader, steps, gap):
    build(reader, PYTHON + steps, status=1)
    assert [gap in message for message in reader.session.unmodelled()] == ([True] if gap else [])


def test_an_index_that_is_out_of_reach_is_a_gap(builder):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{refusing.getsockname()[1]}/simple"
        build(builder, f"{PYTHON}RUN pip install --index-url {index} absent-package", status=1)
    assert builder.session.unmodelled() == ["Dockerfile:2: RUN failed because the network is out of reach"]


@pytest.mark.parametrize(("tool", "rest"), [("wget", ""), ("curl", " | sh\nRUN installed-tool")])
def test_a_download_that_fails_in_silence_is_a_gap(reader, tool, rest):
    if not shutil.which(tool, path="/usr/bin"):
        pytest.skip(f"this machine has no {tool}")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        fetch = f"{tool} {'-q' if tool == 'wget' else '-s'} http://127.0.0.1:{refusing.getsockname()[1]}/install"
        build(reader, f"{PYTHON}RUN apt-get install -y {tool}\nRUN {fetch}{rest}", status=1)
    message, fix = reader.session.refusals()[0]
    assert "out of reach" in message
    assert "the profile's `images`" in fix


@pytest.mark.parametrize("line", ["git init -q a && git clone -q a b", "curl --version", "sudo true"])
def test_a_slim_image_lacks_a_program_until_a_package_brings_it(reader, line):
    name = line.split()[0]
    assert f"{name}: not found" in build(reader, f"{PYTHON}RUN {line}", status=1)
    assert not reader.session.unmodelled()
    build(reader, f"{PYTHON}RUN apt-get install -y {name} && {line}\nRUN {line.replace(' b', ' c')}")
    build(reader, f"{PYTHON}RUN command -v {name} || apt-get install -y {name}; {line}")


@pytest.mark.parametrize(
    "steps",
    [
        f"{PYTHON}COPY --from=ghcr.io/astral-sh/uv:0.8.1 /uv /uvx /bin/\nRUN /bin/uv",
        f"FROM ghcr.io/astral-sh/uv AS uv\n{PYTHON}RUN --mount=from=uv,source=/uv,target=/bin/uv uv",
        f"FROM ghcr.io/astral-sh/uv:python{pythons.OWN.version}-bookworm-slim\nRUN uv",
        f"{PYTHON.replace('-slim', '')}RUN curl https://astral.sh/uv/install.sh | sh\nRUN . ~/.local/bin/env && uv",
    ],
    ids=["copied", "mounted", "base", "script"],
)
def test_uv_comes_from_its_image_or_its_script_and_is_no_package(builder, steps):
    probe = "python -c 'import six' && ! python -c 'import uv'"
    build(builder, f"{steps} pip install --system six\nRUN {probe}")


def test_a_stage_has_the_arguments_of_its_base_and_the_later_of_arg_and_env_counts(reader):
    first = f"{PYTHON.strip()} AS first\nARG KEPT=kept BEATEN=arg\nENV GIVEN=old BEATEN=env\n"
    second = "FROM first\nARG GIVEN\nENV GIVEN=$GIVEN\nRUN echo $KEPT $BEATEN $GIVEN"
    assert "\nkept env new\n" in build(reader, first + second, "--no-cache --build-arg GIVEN=new")


def test_packages_that_a_stage_copies_bring_those_that_were_left_out(reader):
    steps = f"{PYTHON}RUN pip install six libtpu\n{PYTHON}COPY --from=0 /usr/local/lib /usr/local/lib\n"
    build(reader, f"{steps}RUN python -c 'import six, libtpu'", status=1)
    assert "RUN needs libtpu" in reader.session.unmodelled()[0]


def test_an_uncontained_program_that_misses_the_image_is_a_gap_and_writes_nothing(tmp_path):
    reader = Reader(tmp_path / "project", tmp_path / "scratch", contain="never")
    (ours := tmp_path / "ours").write_text("unchanged")
    programs = {"/app/program.py": "open('/app/program.py')"}
    if write_guard.version():
        programs[str(ours)] = f"open({str(ours)!r}, 'w')"
    try:
        for path, program in programs.items():
            reader.write({"program.py": program})
            said = build(reader, f"{PYTHON}COPY program.py /app/\nRUN python /app/program.py", status=1)
            assert f"RUN is not contained, so a program in it used this machine's {path}," in said
        assert "failed to solve" in build(reader, f"{PYTHON}RUN cat /app/absent", status=1)
    finally:
        reader.session.close()
    assert ours.read_text() == "unchanged"


def test_an_image_has_setuptools_only_before_python_3_12(reader):
    probe = "import importlib.util as u, sys; assert bool(u.find_spec('setuptools')) == (sys.version_info < (3, 12))"
    build(reader, f'{PYTHON}RUN python -c "{probe}"')


def test_a_python_that_is_not_to_be_had_is_replaced_under_its_names(reader):
    build(reader, "FROM python:3.7-slim\nRUN python3.7 -V && ls /usr/local/lib/python3.7/site-packages/")
    assert "Python 3.7" in reader.ledger("not checked")
    build(reader, "FROM python:3.7-slim\nRUN echo 'kit requires Python <3.8'; false", status=1)
    assert "stands in for the image's 3.7" in reader.session.unmodelled()[0]


def test_copy_leaves_out_what_exclude_names(reader):
    reader.write(dict.fromkeys(["src/a.py", "src/a.md", "src/assets/big", "top.md", "top.py"], ""))
    steps = "COPY --exclude=*.md --exclude=assets/ src /app/\nCOPY --exclude=*.md top.* /app/\nRUN echo $(ls /app)"
    assert "\na.py top.py\n" in build(reader, PYTHON + steps, "--no-cache")


def test_a_ready_environment_stands_in_for_pulled_and_built_images(tmp_path):
    venv.create(ready := tmp_path / "ready", symlinks=True)
    (pythons.site_packages(ready) / "mine.py").write_text("print('ready')")
    before = sorted(ready.rglob("*"))
    reader = Reader(tmp_path / "project", tmp_path / "scratch", images={"*/maxtext*": ready, "gcr.io/*/app": ready})
    try:
        assert reader.outputs("python3 -m mine", "$SLICE --docker-image us.gcr.io/theirs/maxtext:1")[0] == ["ready"]
        reader.write({WHEEL: wheel()})
        steps = f"FROM acme/maxtext\nCOPY {WHEEL} .\nRUN pip install ./{WHEEL} && greet && python -m mine"
        assert "from the wheel\nready\n" in build(reader, steps, "--no-cache")
        reader.write({"Dockerfile": f"FROM nvidia/cuda\nRUN false\nCOPY {WHEEL} /app/"})
        reader.ok("docker build -t gcr.io/demo-project/app .")
        assert "never pushed" in reader.fails(f"xpk workload create --workload early {ON_IMAGE} --command true")
        reader.ok("gcloud auth configure-docker --quiet; docker push gcr.io/demo-project/app")
        assert reader.outputs("python3 -m mine; ls /app; gcloud --version >/dev/null", ON_IMAGE)[0] == ["ready", WHEEL]
        assert "an image's RUN lines" in reader.ledger("not checked")
        assert 'images: {"ubuntu": {python:' in build(reader, "FROM ubuntu:24.04", status=1)
    finally:
        reader.session.close()
    assert [path for path in sorted(ready.rglob("*")) if "__pycache__" not in path.parts] == before


def test_a_package_that_a_ready_environment_lacks_is_a_gap_and_a_wrong_module_is_not(tmp_path):
    venv.create(ready := tmp_path / "ready", symlinks=True)
    reader = Reader(tmp_path / "project", tmp_path / "scratch", images={"acme/*": ready})
    try:
        for wrong in ("-m absent.train", "-c 'import json.absent'"):
            reader.fails(f"docker run acme/app python3 {wrong}")
        assert not reader.session.unmodelled()
        reader.fails("docker run acme/app python3 -c 'import absent'")
        (gap,) = reader.session.unmodelled()
        assert "imports absent, which the ready environment ready lacks" in gap
    finally:
        reader.session.close()


def test_a_tag_gets_its_own_python_where_there_is_one(builder, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    others = (one for one in ("3.12", "3.13", "3.11") if one != pythons.OWN.version and pythons.find_python(one))
    if not (other := next(others, None)):
        pytest.skip("this machine has one Python")
    publish(builder, f"FROM python:{other}-slim\nRUN pip --version")
    assert builder.outputs("python -V", ON_IMAGE)[0][0].startswith(f"Python {other}.")
