"""A loss that is not a number is pointed out."""

import pytest

from doctorial.runner.divergence import Divergence
from tests.harness.runner.test_workloads import SET_UP, submit


def quotes(text):
    """As found in the whole text, and in one that comes a character at a time."""
    found = set()
    for pieces in ([text], text):
        divergence = Divergence()
        for piece in pieces:
            divergence.feed(piece)
        divergence.feed("", final=True)
        found.add(divergence.quote)
    return found


@pytest.mark.parametrize(
    "loss",
    [
        *("loss: nan", "loss=nan", "'loss': nan", '"loss": NaN', '"loss":-Infinity', "train/loss = inf", "loss nan"),
        *("Loss is NaN", "eval_loss=tensor(nan)", "'loss': 'nan'", "loss/train: +inf", "best_loss: nan"),
        *("train_loss_step=nan", "loss: [nan]"),
    ],
)
@pytest.mark.parametrize("after", ["", ", lr: 0.1\n"])
def test_the_usual_spellings_are_found(loss, after):
    assert quotes(f"step 1, loss: 2.5\nbest_loss=inf\nstep 2 {loss}{after}") == {loss}


@pytest.mark.parametrize(
    "line",
    ["loss: 0.3, grad: inf", "loss: info", "loss: nano", "best_val_loss=inf", "max_loss: inf", "loss_scale: inf"],
)
def test_other_lines_are_not(line):
    assert quotes(f"{line}\nabort_on_nan_loss: True\nloss:\nnan\n" + "." * 400) == {""}


def test_it_is_said_once_for_a_workload_and_the_page_passes(site):
    site.write(f"{SET_UP}```bash {{.test}}\n{submit('echo step=3 loss=nan; echo step=4 loss=inf')}\n```")
    outcome = site.run(cluster="emulated")
    assert outcome.status == 0
    assert outcome.said.count('Workload "job" logged `loss=nan`') == 1
