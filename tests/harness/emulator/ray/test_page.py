"""Ray's commands as a page types them, on the harness's terminal."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.harness.emulator.ray import configs

pytestmark = [pytest.mark.ray, pytest.mark.slow]
PAGE = f"""\
{configs.FRONT_MATTER}
```bash {{.test timeout=5m answers="Confirm => y"}}
export PROJECT_ID=<PROJECT_ID> ZONE=<ZONE>
{configs.PREPARE}
ray up cluster.yaml
```

```bash {{.test timeout=5m}}
ray up -y --restart-only cluster.yaml
ray submit cluster.yaml count.py
```

```text {{.expect}}
Stopped all ... Ray processes.
nodes: 1
```

```bash {{.test answers=":app => echo answer $((6 * 7)); exit"}}
ray attach cluster.yaml
```

```text {{.expect}}
answer 42
```

```bash {{.test .background ready="Autoscaler status"}}
ray monitor cluster.yaml
```

```bash {{.test .background ready="A browser finds it"}}
ray dashboard cluster.yaml
```

```bash {{.test timeout=5m}}
ray job submit --address http://localhost:8265 --no-wait -- false
```

```bash {{.cleanup}}
ray down -y cluster.yaml
```
"""


def test_a_page_fails_at_the_submit_of_a_failing_job_and_archives_the_autoscalers_log(tmp_path):
    pytest.importorskip("ray")
    files = {"page.md": PAGE, "Dockerfile": configs.DOCKERFILE, "baked.txt": ""}
    files["count.py"] = "import ray; ray.init(); print('nodes:', len(ray.nodes()))"
    for name, text in (files | {"cluster.yaml": yaml.safe_dump(configs.config())}).items():
        (tmp_path / name).write_text(text)
    command = [Path(sys.executable).with_name("doctorial"), "run", "page.md", "--json", "run.json", "--archive", "runs"]
    assert subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=900).returncode == 1
    steps = json.loads((tmp_path / "run.json").read_text())["pages"][0]["steps"]
    assert [step["status"] for step in steps] == ["passed"] * 5 + ["failed", "passed"]
    assert "exit code 1" in steps[5]["failure"]["message"]
    assert any("Autoscaler status" in log.read_text() for log in tmp_path.glob("runs/*/machines/*.log"))
