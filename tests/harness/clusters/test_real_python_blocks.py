"""What a Python block submits to a real cluster is watched like any other workload."""

import pytest

pytestmark = pytest.mark.real_path


def test_a_workload_that_python_submits_is_judged_and_deleted(real, site, cloud):
    command = real.submit("echo oh no; exit 3")
    site.write(f'```python {{.test}}\nimport os  # here\nos.system("{command}")\n```\n')
    outcome = real.run()
    assert site.blames(outcome)
    assert "ended with status 3" in outcome.failures[0]["message"]
    assert cloud.jobsets() == []
