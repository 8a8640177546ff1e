"""How long training stalls for a save to the RAM disk, beside a blocking save to the bucket, in one run on two hosts.

    nox -s bench -- checkpoint_stall [key=value ...]

The keys go to `trainer.pretrain`. The bucket is the emulator's, on loopback, so it has none of Cloud Storage's latency.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from tests.trainer.cluster import TIERS, Cluster, events

TARGET = 0.2
# Two periods with no common multiple in the run, long enough for each save to end before the next begins.
KEYS = f"""run_name=stall steps=172 per_device_batch_size=8 {TIERS} local_checkpoint_period=20 checkpoint_period=31
    async_checkpointing=false multi_tier_checkpointing_backup_interval_minutes=30"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.train(KEYS, model=" ".join(sys.argv[1:]))
            cluster.succeeds()
            logs = [cluster.log(host) for host in (0, 1)]
        finally:
            cluster.session.close()
    medians = {}
    for tier, name in ("local", "local save"), ("bucket", "blocking save to the bucket"):
        # Training waits for the slower host. A tier's first save also pays for compiling and connecting.
        saves = zip(*(events(log, "save", tier)[1:] for log in logs), strict=True)
        stalls = [max(event["stalled_seconds"] for event in save) for save in saves]
        medians[tier] = statistics.median(stalls)
        print(f"{name}: median {medians[tier]:.3f} s of {len(stalls)}, from {min(stalls):.3f} to {max(stalls):.3f}")
    print(f"ratio: {medians['local'] / medians['bucket']:.2f} (the aim is {TARGET} or less)")


if __name__ == "__main__":
    main()
