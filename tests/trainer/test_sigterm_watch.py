"""Two hosts agree on a step to stop at, whenever the signal comes."""

import re

import pytest

from tests.trainer.cluster import FLAGS, Cluster

PROGRAM = """
import os, signal, sys, time
from orbax.checkpoint import multihost
from trainer import hosts

signalled_in, saved = map(int, sys.argv[1:])
hosts.start()
with hosts.sigterm_watch(0) as was_signalled:
    for step in range(600):
        if step == signalled_in:
            if saved:
                multihost.reached_preemption(saved)  # as Orbax does when a save ends in the background
            hosts.wait_for_all("ready")
            if not hosts.is_first():
                os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(2)  # JAX looks for the signal once a second, and should pick its step within this one
        hosts.wait_for_all("step")
        if was_signalled(step):
            print(f"stopped at {step}", flush=True)
            break
        time.sleep(0.02)
"""


@pytest.mark.parametrize(("step", "saved"), [(0, 0), (5, 2)], ids=["in the first step", "as an earlier save ends"])
def test_the_signal_is_not_lost(tmp_path, step, saved):
    cluster = Cluster(tmp_path)
    try:
        (cluster.session.folder / "app" / "watch.py").write_text(PROGRAM)
        cluster.submit(f"python3 watch.py {step} {saved}", f"{FLAGS} --env JAX_NUM_CPU_DEVICES=1", "watch")
        cluster.succeeds()
        first, second = (re.findall(r"stopped at (\d+)", cluster.log(host)) for host in (0, 1))
    finally:
        cluster.session.close()
    assert first, "the hosts ran on to the end"
    assert first == second
    assert int(first[0]) >= step
