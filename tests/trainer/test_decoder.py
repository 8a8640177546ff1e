import jax
import numpy as np
import pytest

from trainer.data.packing import Example, fill_rows, pack
from trainer.model.decoder import Decoder
from trainer.model.sampling import ENDED, Prompts, Sampler, truncate
from trainer.objectives.language import chunked_cross_entropy, cross_entropy


def logits(decoder, params, tokens, positions, segments):
    forward = jax.jit(lambda *inputs: decoder.logits(params, decoder.hidden(params, *inputs)))
    return np.asarray(forward(tokens, positions, segments))


def prompts_of(rows, width=5):
    tokens = np.array([[0] * (width - len(row)) + row for row in rows], np.int32)
    seeds = np.random.default_rng(0).integers(2**32, size=(len(rows), 2), dtype=np.uint32)
    return Prompts(tokens, (tokens > 0).astype(np.int32), seeds)


def test_sampling_with_the_cache_equals_a_full_forward_pass(qwen):
    architecture, params = qwen
    rows = [[1, 2, 3, 4, 5], [7], [8, 9, 10]] * 4
    sampler = Sampler(Decoder(architecture), stop_tokens=(3, 5, 6), new_tokens=7, temperature=0.7)
    tokens, log_probs = map(np.asarray, jax.jit(sampler.sample)(params, prompts_of(rows)))

    made = [[token for token in row if token != ENDED] for row in tokens.tolist()]
    assert min(map(len, made)) < 7 == max(map(len, made))
    unpadded = pack([[Example(row + new, len(row))] for row, new in zip(rows, made, strict=True)], 12)
    full = jax.nn.log_softmax(logits(sampler.decoder, params, *unpadded[:3]) / 0.7)
    expected = np.take_along_axis(np.asarray(full), unpadded.targets[..., None], -1)[..., 0][unpadded.weights > 0]
    np.testing.assert_allclose(log_probs[tokens != ENDED], expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(sampler.score)(params, prompts_of(rows), tokens), log_probs, atol=1e-5)
    for new in made:
        assert not {3, 5, 6} & set(new[:-1])
        assert len(new) == 7 or new[-1] in (3, 5, 6)


def test_tokens_are_drawn_as_often_as_the_model_expects(qwen):
    architecture, params = qwen
    sampler = Sampler(Decoder(architecture), stop_tokens=(), new_tokens=1, top_k=5)
    tokens = np.asarray(jax.jit(sampler.sample)(params, prompts_of([[1, 2]] * 4000, 2)).tokens)
    chances = np.exp(logits(sampler.decoder, params, *pack([[Example([1, 2, 0])]], 2)[:3])[0, -1])
    chances[np.argsort(chances)[:-5]] = 0
    counts = np.bincount(tokens[:, 0], minlength=len(chances))
    np.testing.assert_allclose(counts / 4000, chances / chances.sum(), atol=0.025)
    assert not counts[chances == 0].any()


@pytest.mark.parametrize(("top_k", "top_p", "kept"), [(0, 0.75, [1, 3]), (3, 1, [1, 2, 3]), (2, 0.6, [1])])
def test_truncation_keeps_the_likeliest_tokens(top_k, top_p, kept):
    left = jax.jit(truncate, static_argnums=(1, 2))(np.array([0.05, 0.5, 0.15, 0.3]), top_k, top_p)
    assert np.flatnonzero(np.asarray(left)).tolist() == kept


def test_packed_examples_do_not_see_each_other(qwen):
    architecture, params = qwen
    first, second = Example([1, 2, 3, 4]), Example([5, 6, 7, 8, 9], context=2)
    packed = pack([*fill_rows([first, second, second], 8)], 8)
    assert packed.segments.tolist() == [[1, 1, 1, 2, 2, 2, 2, 0], [1, 1, 1, 1, 0, 0, 0, 0]]
    assert packed.weights[0].tolist() == [1, 1, 1, 0, 1, 1, 1, 0]
    together, alone = logits(Decoder(architecture), params, *packed[:3])
    np.testing.assert_allclose(together[3:7], alone[:4], atol=1e-5)


def test_bfloat16_stays_near_float32(qwen):
    architecture, params = qwen
    inputs = pack([[Example([1, 2, 3, 4, 5])]], 4)[:3]
    exact, rough = (logits(Decoder(architecture, dtype), params, *inputs) for dtype in ("float32", "bfloat16"))
    assert 1e-4 < np.abs(exact - rough).max() < 0.15


@pytest.mark.parametrize("new_tokens", [pytest.param(1, marks=pytest.mark.slow), 5])
def test_completions_that_share_a_prompt_are_sampled_scored_and_differentiated_as_if_each_had_its_own(qwen, new_tokens):
    architecture, params = qwen
    sampler = Sampler(Decoder(architecture), stop_tokens=(3, 5, 6), new_tokens=new_tokens)
    apart = prompts_of([[1, 2, 3, 4, 5]] * 3 + [[7, 8]] * 3)
    shared = Prompts(apart.tokens[::3], apart.segments[::3], apart.seeds.reshape(2, 3, 2))

    @jax.jit
    def everything(prompts):
        tokens, log_probs = sampler.sample(params, prompts)
        scores, pull_back = jax.vjp(lambda params: sampler.score(params, prompts, tokens), params)
        return jax.tree.leaves((tokens, log_probs, scores, pull_back(log_probs)))

    for together, alone in zip(everything(shared), everything(apart), strict=True):
        np.testing.assert_allclose(together.ravel(), alone.ravel(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("share", "trained"), [(0, (0, 1)), (0.5, (0, 1)), (1, (0,))])
def test_the_loss_in_chunks_equals_the_loss_of_all_logits(share, trained):
    noise = np.random.default_rng(0)
    features, head = noise.standard_normal((3, 210, 8), np.float32), noise.standard_normal((11, 8), np.float32)
    rest = noise.integers(11, size=(3, 210)), (noise.random((3, 210)) < share) * noise.integers(1, 3, (3, 210))
    ways = (
        lambda features, head: chunked_cross_entropy(features, head, *rest).loss / 7,
        lambda features, head: cross_entropy(features @ head.T, *rest).loss / 7,
    )
    chunked, whole = ((jax.jit(way)(features, head), *jax.jit(jax.grad(way, trained))(features, head)) for way in ways)
    for ours, expected in zip(chunked, whole, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
