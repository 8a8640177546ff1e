import psutil
import pytest

from tests.harness.emulator.reader import until

TPU = "gcloud compute tpus tpu-vm"
CREATE = f"{TPU} create mine --accelerator-type v5p-16 --version v2-alpha-tpuv5"
SSH = f"{TPU} ssh mine"


@pytest.fixture
def owner(reader):
    reader.ok(f"gcloud config set project $PROJECT_ID; gcloud config set compute/zone $ZONE; {CREATE}")
    return reader


def test_a_command_runs_on_the_chosen_workers_without_the_readers_variables(owner):
    command = "--command 'echo $HOSTNAME ${BUCKET-unset}'"
    assert owner.ok(f"{SSH} {command}") == "t1v-n-mine-w-0 unset\n"
    assert sorted(owner.ok(f"{SSH} --worker all {command}").split()[::2]) == ["t1v-n-mine-w-0", "t1v-n-mine-w-1"]
    assert "worker 1 failed" in owner.fails(f"{SSH} --worker 0-1 --command 'exit $((${{HOSTNAME##*-}} * 3))'", 3)


def test_each_worker_keeps_its_own_files_until_the_vm_is_deleted(owner):
    owner.write({"code/a.txt": "sent"})
    assert "--recurse" in owner.fails(f"{TPU} scp code mine:")
    owner.ok(f"{TPU} scp --recurse code mine:~/ --worker 1; {SSH} --worker 1 --command 'cp code/a.txt /tmp/b.txt'")
    owner.fails(f"{SSH} --command 'cat code/a.txt'")
    owner.session.close()
    owner.open()
    assert owner.ok(f"{TPU} scp mine:/tmp/b.txt . --worker 1; cat b.txt") == "sent"
    assert owner.ok(f"{TPU} delete mine --quiet; {TPU} list") == ""
    owner.ok(CREATE)
    owner.fails(f"{SSH} --worker 1 --command 'cat code/a.txt'")


def test_a_background_process_outlasts_the_login_and_ends_with_the_vm(owner):
    process = psutil.Process(int(owner.ok(f"{SSH} --command 'nohup sleep 600 >log 2>&1 & echo $!'")))
    assert process.is_running()
    owner.ok(f"{TPU} delete mine", typed="y\n")
    until(lambda: not process.is_running())


def test_a_worker_has_no_packages_until_pip_installs_and_then_joins_its_peers(owner):
    program = "import jax; jax.distributed.initialize(); print('devices ' + str(jax.device_count()))"
    assert "No module named 'jax'" in owner.fails(f'{SSH} --command "python3 -c \\"{program}\\""')
    said = owner.ok(f'{SSH} --worker all --command "pip install -q --no-index jax && python3 -uc \\"{program}\\""')
    assert said.count("devices 8") == 2


def test_a_pushed_image_runs_once_root_has_logged_in_on_that_worker(owner):
    run = "docker run --rm --privileged --net=host -e WORD=hello $BASE_IMAGE printenv WORD"
    assert "Use sudo" in owner.fails(f'{SSH} --command "{run}"', 126)
    assert "configure-docker" in owner.fails(f'{SSH} --command "sudo {run}"', 125)
    assert owner.ok(f'{SSH} --command "sudo gcloud auth configure-docker gcr.io --quiet; sudo {run}"') == "hello\n"
    owner.fails(f'{SSH} --worker 1 --command "sudo {run}"', 125)
    assert "not found" in owner.fails(f'{SSH} --command "sudo {run.replace("$BASE_IMAGE", "$BASE_IMAGE:v2")}"', 125)
    assert not owner.session.unmodelled()


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        (CREATE, 1, "ALREADY_EXISTS"),
        (f"{TPU} create other --accelerator-type v5p-8", 2, "--version"),
        (f"{TPU} create other --accelerator-type v5p-128 --version v2-alpha-tpuv5", 1, "not modelled"),
        (f"{TPU} describe mime", 1, "Did you mean mine?"),
        (f"{SSH} --zone us-east5-b --command true", 1, "NOT_FOUND"),
        (f"{SSH} --worker 2 --command true", 1, "[0, 1]"),
        (SSH, 1, "not modelled"),
        (f"{SSH} --command 'sudo true'", 1, "not modelled"),
        (f"{SSH} --command 'gcloud config set project x'", 1, "not modelled"),
        (f"{SSH} --command 'sudo docker run python:3.12 true'", 1, "--privileged"),
    ],
)
def test_a_wrong_or_unmodelled_command_says_why(owner, command, status, cause):
    assert cause in owner.fails(command, status)
