import re

import pytest
from etils import epath

from trainer.errors import InputError
from trainer.progress import Progress


@pytest.fixture
def run(tmp_path, capsys):
    """A run that was resumed after step 3, having got to step 5."""
    progress = Progress(epath.Path(tmp_path / "run"))
    for losses in ({0: 8, 1: 7, 2: 6, 3: 5, 4: 99, 5: 99}, {4: 4, 5: 3, 6: 2}):
        for step, loss in losses.items():
            progress.record(step, {"seconds": 1, "total_weights": 1, "loss": loss} | ({"kl": 0.5} if step == 2 else {}))
        progress.write()
    capsys.readouterr()
    return "metrics", f"base_output_directory={tmp_path}"


def test_the_summary_and_plots_show_the_steps_that_stand(call, run, capsys):
    call(*run, "run_name=run")
    table, loss, kl = capsys.readouterr().out.split("\n\n")
    assert re.search(r"^loss +0-6 +8 +2 +2 +8$", table, re.MULTILINE)
    assert re.search(r"^kl +2-2 +0.5 ", table, re.MULTILINE)
    assert re.search(r"(?s)loss by step.*8\.0.*2\.0.* 0 .* 6", loss)
    assert "kl by step" in kl


def test_a_wrong_run_or_metric_is_answered_with_the_nearest(call, run):
    with pytest.raises(InputError, match=r"has no metrics.*the nearest other is 'run'"):
        call(*run, "run_name=rnu")
    with pytest.raises(InputError, match=r"has no 'los'. Did you mean 'loss'"):
        call(*run, "run_name=run", "plot=los")


@pytest.mark.parametrize("line", ['{"version": 2, "step": 7}', '{"version": 1, "step": 7, "loss": "low"}', "{"])
def test_a_record_that_cannot_be_read_is_reported_with_its_line(call, run, tmp_path, line):
    (tmp_path / "run/metrics/from_step_00000007.jsonl").write_text(line)
    with pytest.raises(InputError, match=r"from_step_00000007.jsonl:1: "):
        call(*run, "run_name=run")
