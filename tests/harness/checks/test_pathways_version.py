import pytest

XPK = "xpk workload create-pathways --cluster c --zone z --project p --tpu-type v5p-8 --workload w"
GCLUSTER = "gcluster job submit -c c -l z -p p --compute-type v5p-8 -n w --pathways --pathways-gcs-location gs://b/t"
GOOGLE = "us-docker.pkg.dev/cloud-tpu-v2-images/pathways"
BUILD = "docker build -t app {} . && docker tag app gcr.io/p/app\n"
ERROR, WARNING = "pathways-version:1", "pathways-version:1?"


def xpk(server="", proxy="", image="gcr.io/p/app", command="true"):
    servers = f"--server-image {GOOGLE}/server:{server}" * bool(server)
    servers += f" --proxy-server-image={GOOGLE}/proxy_server:{proxy or server}" * bool(proxy or server)
    return f"{XPK} --docker-image {image} --command '{command}' {servers}"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (xpk("jax-0.9.0"), ""),
        (xpk("jax-0.9.0", "20260608-jax_0.9.0"), ""),
        (xpk("jax-0.9.0", "jax-0.10.0"), ERROR),
        (xpk("jax-${1}"), ""),
        (xpk("jax-0.9.0", "latest"), WARNING),
        (xpk("jax-0.9.0", "latest").replace("/pathways/", "/cloud-pathways/"), WARNING),
        (xpk("jax-0.12.0.1", command="pip install jax==0.12.0.1"), ""),
        (xpk("jax-0.12.0.1", command="pip install jax==0.11.2"), ERROR),
        (xpk(), ""),
        (xpk(command='pip install "jax[tpu]==0.9.0" && true'), WARNING),
        (xpk("jax-0.9.0", command='pip install "jax[tpu]==0.9.1" && true'), ERROR),
        (xpk("jax-0.9.0", command="pip install jax==0.9.0"), ""),
        (xpk("jax-0.9.0", command="pip install jax==0.9.1 && pip install -U flax"), ""),
        (xpk("jax-0.9.0", image="us-docker.pkg.dev/cloud-tpu-images/jax-ai-image/tpu:jax0.8.1-rev1"), ERROR),
        (f"{GCLUSTER} -i i -e true --pathways-server-image s:jax-0.9.0 --pathways-worker-image s:jax-0.8.0", ERROR),
        (xpk(command="pip install jax==0.9.0").replace("create-pathways", "create"), ""),
    ],
)
def test_servers_are_judged_by_what_the_page_fixes(repo, commands, expected):
    assert repo.found(commands) == expected


@pytest.mark.parametrize(
    ("instructions", "arguments", "expected"),
    [
        ("RUN pip install \\\n  'jax[tpu]==0.9.1'", "", "pathways-version:2"),
        ("ARG JAX=0.9.1\nRUN pip install jax==${JAX}", "", "pathways-version:2"),
        ("ARG JAX=0.9.1\nRUN pip install jax==${JAX}", "--build-arg JAX=0.9.0", ""),
        ("ARG JAX=0.9.1\nRUN pip install jax==${JAX}", "--build-arg JAX=$1", ""),
        ("RUN pip install jax==0.9.1 && pip install -U jax", "", ""),
        ("RUN pip install jax==0.9.1\nFROM other", "", ""),
    ],
)
def test_the_image_has_the_jax_that_its_dockerfile_pins_last(repo, instructions, arguments, expected):
    repo.write({"Dockerfile": f"FROM python:3.12\n{instructions}\n"})
    assert repo.found(BUILD.format(arguments) + xpk("jax-0.9.0")) == expected


def test_the_latest_servers_get_a_warning_where_jax_is_held_back_or_the_page_is_run(repo):
    assert repo.found(xpk(), " {.test}") == WARNING
    repo.write({"requirements.txt": "jax>=0.9"})
    assert repo.found(xpk()) == ""
    repo.write({"requirements.txt": "jax[tpu]>=0.9,<0.10"})
    assert repo.found(xpk()) == WARNING
