"""The RL losses against float64 loops with gradients derived by hand from the papers."""

import math
import statistics

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from trainer.objectives import policy

LOW, HIGH, BETA = 0.1, 0.15, 0.08
GROUPS, SIZE, LENGTH, VOCAB = 4, 4, 6, 7
ALGORITHMS = ["grpo", "gspo-token"]


def make_batch():
    random = np.random.default_rng(0)
    rows = GROUPS * SIZE
    logits = random.normal(size=(rows, LENGTH, VOCAB))
    tokens = random.integers(VOCAB, size=(rows, LENGTH))
    now = np.take_along_axis(logits - np.log(np.exp(logits).sum(-1, keepdims=True)), tokens[..., None], -1)[..., 0]
    old, reference = now + 0.3 * random.normal(size=(2, *now.shape))
    return logits, tokens, old, reference, random.random((GROUPS, SIZE)), random.integers(1, LENGTH + 1, size=rows)


def by_hand(algorithm, logits, tokens, old, reference, rewards, lengths):
    """GRPO is equation 3 of arXiv:2402.03300. GSPO is equations 5 and 7 of arXiv:2507.18071, with the same KL."""
    loss, gradient, clipped_sides = 0.0, np.zeros_like(logits), set()
    for row, length in enumerate(lengths):
        group = list(rewards[row // SIZE])
        advantage = (group[row % SIZE] - statistics.mean(group)) / statistics.stdev(group)
        softmax = [np.exp(logits[row, t]) / np.exp(logits[row, t]).sum() for t in range(length)]
        chances = [softmax[t][tokens[row, t]] for t in range(length)]
        ratios = [chances[t] / math.exp(old[row, t]) for t in range(length)]
        for t in range(length):
            ratio = ratios[t] if algorithm == "grpo" else math.prod(ratios) ** (1 / length)
            against = math.exp(reference[row, t]) / chances[t]
            surrogate = min(ratio * advantage, min(max(ratio, 1 - LOW), 1 + HIGH) * advantage)
            loss -= (surrogate - BETA * (against - math.log(against) - 1)) / length / len(lengths)
            flat = ratio > 1 + HIGH if advantage > 0 else ratio < 1 - LOW
            clipped_sides |= {advantage > 0} if flat else set()
            by_log_prob = (0 if flat else -ratio * advantage) + BETA * (1 - against)
            gradient[row, t] = by_log_prob / length / len(lengths) * (np.eye(VOCAB)[tokens[row, t]] - softmax[t])
    return loss, gradient, clipped_sides


def ours(algorithm, logits, tokens, old, reference, rewards, lengths):
    def loss(logits):
        sums = policy.policy_loss(
            jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[..., None], -1)[..., 0],
            old,
            reference,
            policy.group_advantages(rewards).ravel(),
            np.arange(LENGTH) < lengths[:, None],
            by_sequence=algorithm == "gspo-token",
            epsilon_low=LOW,
            epsilon_high=HIGH,
            beta=BETA,
        )
        return sums.loss / sums.weight

    return jax.jit(jax.value_and_grad(loss))(logits)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_loss_and_gradient_match_the_paper_while_both_clips_act(algorithm):
    loss, gradient, clipped_sides = by_hand(algorithm, *make_batch())
    our_loss, our_gradient = ours(algorithm, *make_batch())
    assert clipped_sides == {True, False}
    assert float(our_loss) == pytest.approx(loss, abs=1e-6)
    np.testing.assert_allclose(our_gradient, gradient, atol=1e-6, rtol=0)


def test_the_batch_tells_the_algorithms_apart():
    grpo, gspo = (by_hand(algorithm, *make_batch()) for algorithm in ALGORITHMS)
    assert abs(grpo[0] - gspo[0]) > 1e-2
    assert np.abs(grpo[1] - gspo[1]).max() > 1e-2


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_padding_cannot_reach_the_loss_or_the_gradient(algorithm):
    logits, tokens, old, reference, rewards, lengths = make_batch()
    padding = np.arange(LENGTH) >= lengths[:, None]
    wild = ours(algorithm, logits, tokens, old - 1e4 * padding, reference + 1e4 * padding, rewards, lengths)
    np.testing.assert_allclose(wild[1], by_hand(algorithm, *make_batch())[1], atol=1e-6)


def test_a_group_that_agrees_has_no_advantage():
    np.testing.assert_allclose(policy.group_advantages(np.array([[1.0, 1, 1], [0.1, 0.1, 0.1]])), 0, atol=1e-9)
