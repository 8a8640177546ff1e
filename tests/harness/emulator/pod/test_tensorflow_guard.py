"""TensorFlow gets no client for gs://, in the page's shell or in a pod."""

import json
import subprocess
import sys

import pytest

from doctorial.machine.pythons.interpreters import uv_program
from tests.harness.emulator.pod.test_google_guard import APART

GAP = "TensorFlow's own client for gs://"
# What the real package does as it is imported, in its order.
STAND_IN = {
    "tensorflow/__init__.py": (
        "import os\nfrom .python.pywrap_tensorflow import has_client\nfrom .python.framework.errors_impl import *\n"
        "print('client', has_client, 'plugin', 'TF_USE_MODULAR_FILESYSTEM' in os.environ)"
    ),
    "tensorflow/python/pywrap_tensorflow.py": (
        "import os\nfrom .platform import self_check\nhas_client = 'TF_USE_MODULAR_FILESYSTEM' not in os.environ"
    ),
    "tensorflow/python/platform/self_check.py": "",
    "tensorflow/python/framework/errors_impl.py": "class OpError(Exception): pass",
    "read.py": (
        "import tensorflow as tf\nprint(tf.OpError('No such file'))\n"
        "tf.OpError(None, None, \"File system scheme 'gs' not implemented (file: 'gs://b/o')\")"
    ),
}
CALLS = """\
tf.io.gfile.exists(url)
tf.io.gfile.GFile(url).read()
list(tf.data.TFRecordDataset(numpy.array([url])))
list(tf.data.Dataset.from_tensor_slices(["calls.txt", url]).interleave(tf.data.TextLineDataset))
list(tf.data.Dataset.range(1).map(lambda _: tf.io.read_file(url)))
tf.summary.create_file_writer(url)
tf.io.TFRecordWriter(url)
tf.train.Checkpoint(step=tf.Variable(1)).save(url)
"""
PROGRAM = """
import os, socket, threading

# If the guard is broken, TensorFlow calls this proxy and nothing else.
proxy = socket.create_server(("127.0.0.1", 0))
os.environ |= dict.fromkeys(["http_proxy", "https_proxy"], "http://%s:%d" % proxy.getsockname())
threading.Thread(target=lambda: proxy.accept() and os._exit(9), daemon=True).start()
import numpy, tensorflow as tf

url = "gs://demo-bucket/rows"
for call in tf.data.TextLineDataset("calls.txt").as_numpy_iterator():
    try:
        eval(call)
    except tf.errors.UnimplementedError:
        print("refused", call.decode())
"""


def test_the_library_loads_with_no_client_and_asking_for_one_is_a_gap(reader):
    reader.write(STAND_IN)
    assert reader.ok("python3 read.py").splitlines() == ["client False plugin False", "No such file"]
    reader.submit('[ "$TPU_WORKER_ID" = 1 ] || python3 read.py', "$SLICE --base-docker-image $BASE_IMAGE")
    assert "client False plugin False" in reader.ended().logs["host-0"].read_text()
    assert [GAP in gap for gap in reader.session.unmodelled()] == [True, True]


@pytest.mark.slow
def test_real_tensorflow_reads_local_files_and_no_bucket(namespaces, site, tmp_path):
    venv, uv = tmp_path / "tensorflow", uv_program()
    subprocess.run([uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "--python", venv, "tensorflow-cpu==2.20.0", "numpy==2.2.6"], check=True)
    site.write(json.dumps({"version": 1, "clusters": {"emulated": {"python": str(venv)}}}), "doctorial.yaml")
    site.write(CALLS, "calls.txt")
    site.write(PROGRAM, "calls.py")
    site.step("python3 calls.py")
    offline = [*APART, "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    command = [*offline, sys.executable, "-m", "doctorial", "run", "page.md", "--verbose"]
    said = subprocess.run(command, capture_output=True, text=True, timeout=600).stdout
    assert [call for call in CALLS.splitlines() if f"refused {call}" not in said] == [], said
    assert GAP in said and "Cause: gap" in said
