"""Memory against the number of emulated hosts, for a page that trains the tiny model for two steps."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import psutil
from measure import cost_of

PAGE = """\
```bash {.test timeout=20m}
AT="--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
xpk workload create $AT --workload train --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE> --command \\
  "python3 -m trainer.pretrain run_name=run base_output_directory=gs://<BUCKET> steps=2 per_device_batch_size=1"
xpk workload list $AT --wait-for-job-completion train
kubectl logs --selector jobset.sigs.k8s.io/jobset-name=train --tail=-1 | grep -E '^(hosts|completed|saved)'
```

```text {.expect}
hosts: HOSTS, devices: DEVICES ...
completed step: 1, ...
saved checkpoint: ...
```
"""


def measure(hosts):
    with tempfile.TemporaryDirectory() as project:
        Path(project, "doctorial.yaml").write_text(f"clusters:\n  emulated:\n    tpu_type: v5p-{8 * hosts}\n")
        Path(project, "page.md").write_text(PAGE.replace("HOSTS", str(hosts)).replace("DEVICES", str(4 * hosts)))
        state = {"DOCTORIAL_HOME": f"{project}/.doctorial", "DOCTORIAL_CACHE": ""}
        return cost_of([sys.executable, "-m", "doctorial", "run", "page.md"], cwd=project, env=os.environ | state)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[2, 4, 8, 16])
    counts, each = parser.parse_args().hosts, []
    print(f"{psutil.virtual_memory().available / 1e9:.1f} GB are free")
    for hosts in counts:
        cost = measure(hosts)
        each.append(cost.peak_mb / hosts)
        print(f"v5p-{8 * hosts:<4}{hosts:3} hosts {cost.seconds:6.1f} s {cost.peak_mb:6.0f} MB, {each[-1]:.0f} a host")
    print(f"memory for each of {counts[-1]} hosts against each of {counts[0]}: {each[-1] / each[0]:.2f}")


if __name__ == "__main__":
    main()
