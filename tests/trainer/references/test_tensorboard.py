import pytest
from etils import epath

from trainer.progress import Progress

pytestmark = pytest.mark.references


def test_tensorboard_reads_every_step_of_a_run(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    progress = Progress(epath.Path(tmp_path))
    for step in range(12):
        progress.record(step, {"seconds": 1, "total_weights": 8, "loss": step / 4})
        if step % 3 == 2:
            progress.write()
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("loss")] == [(step, step / 4) for step in range(12)]
