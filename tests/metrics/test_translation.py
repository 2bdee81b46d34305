from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from disbench.datasets import renderer
from disbench.metrics import NotApplicable, evaluate, make_sample
from disbench.metrics.translation import AxisTranslation, Translation
from disbench.metrics.translation_tasks import translate, translate_pixels
from disbench.models import translator

SHAPE, SCALE, ORIENTATION, X, Y = range(5)
QUICK = Translation(pairs=4, images=8, steps=3)
PARTS = ("translation", *(f"translation.{p}" for p in ("cross_entropy", "relative", "entropy")))
CAREFUL = Translation(steps=3)


@pytest.fixture(scope="module")
def ideal():
    """Make samples with a perfect decoder, whose latents are sums and differences of factors.

    Factors take nine steps across dSprites' ranges. Changing one mixed latent leads to half steps
    and beyond those ranges, so these are rendered too: rounding or clipping would make mixed
    latents look worse for the wrong reason.
    """
    sprites = np.zeros((3, 33, 18, 64, 64), np.float32)
    for (shape, outline), size, turn in product(
        enumerate(renderer._outlines()), range(33), range(18)
    ):
        points = (outline @ [1, 1j]) * (0.25 + size / 32) * np.exp(-2j * np.pi * turn / 18)
        packed = renderer._at_every_position(points.real, points.imag)[16 * 32 + 16]
        sprites[shape, size, turn] = np.unpackbits(packed, axis=1)
    sprites = F.avg_pool2d(torch.from_numpy(sprites).flatten(0, 1), 2).unflatten(0, (3, 33))
    rolled = sprites.logit().tile(2, 2).unfold(3, 32, 1).unfold(4, 32, 1)  # a view of every shift
    factors = np.random.default_rng(0).integers([3, 9, 9, 9, 9], size=(1000, 5)) - [0, 4, 4, 4, 4]

    def make(*mixed):
        mixing = np.eye(5)
        for pair in mixed:
            mixing[np.ix_(pair, pair)] = [[1, 1], [1, -1]]

        def decoder(codes):
            half_steps = (2 * codes[:, :5].double() @ torch.tensor(mixing).inverse()).round().long()
            shape, size, turn, x, y = half_steps.T
            return rolled[shape // 2, size + 16, turn % 18, -y % 32, -x % 32][..., None]

        return make_sample(factors @ mixing, None, decoder=decoder, train_rows=500)

    return make


def values(sample, metric=QUICK, seed=0):
    ours = evaluate("axis_translation", AxisTranslation(pairs=metric.pairs), sample, seed)
    return evaluate("translation", metric, sample, seed).values | ours.values


def test_mixing_position_with_scale_or_orientation_scores_worse(ideal):
    aligned, with_scale, with_orientation, positions = (
        values(ideal(*pairs), CAREFUL) for pairs in ([], [(SCALE, X)], [(ORIENTATION, X)], [(X, Y)])
    )
    for part in "translation", "translation.relative", "axis_translation":
        assert min(with_scale[part], with_orientation[part]) > 1.05 * aligned[part]
    assert positions["axis_translation"] > 1.5 * aligned["axis_translation"]
    for part in PARTS:  # to their translator, a diagonal shift is as easy as any other
        assert positions[part] == pytest.approx(aligned[part], rel=0.05)


@pytest.mark.parametrize("leak", [0, 0.01])
def test_dead_latents_and_the_order_of_latents_change_nothing(ideal, leak):
    sample = ideal()
    dead = np.random.default_rng(1).standard_normal((1000, 4))

    def decoder(codes):
        return sample.decoder(codes[:, 4:].flip(1)) + leak * codes[:, 0, None, None, None]

    padded = replace(sample, codes=np.hstack([dead, sample.codes[:, ::-1]]), decoder=decoder)
    assert values(padded) == pytest.approx(values(sample), rel=1e-3)


@pytest.mark.parametrize(
    ("decoder", "reason"),
    [
        (lambda codes: torch.ones(len(codes), 8, 8, 1), "no latent changes the decoded image"),
        (lambda codes: torch.full((len(codes), 8, 8, 1), np.nan), "the decoder returns NaN"),
        (None, "needs a decoder, and there is none"),
    ],
)
def test_a_decoder_that_draws_nothing_gets_no_score(decoder, reason):
    sample = make_sample(np.random.default_rng(0).random((100, 3)), None, decoder=decoder)
    evaluation = evaluate("translation", QUICK, sample, 0)
    assert evaluation.values == {}
    assert evaluation.missing == dict.fromkeys(PARTS, reason)


def test_a_change_that_is_the_same_for_every_image_leaves_only_the_entropy():
    """Each latent adds a pattern to the logits, which the translator's bias learns exactly."""
    patterns = torch.eye(2)[:, None, :, None].expand(2, 3, 2, 3)
    codes = np.random.default_rng(0).choice([-2.0, 2.0], (200, 2))
    sample = make_sample(codes, None, decoder=lambda z: torch.tensordot(z, patterns, 1))
    p = 1 / (1 + np.exp(2))
    entropy = -18 * (p * np.log(p) + (1 - p) * np.log(1 - p))
    found = values(sample)
    for part in "translation", "translation.cross_entropy", "translation.entropy":
        assert found[part] == pytest.approx(entropy, abs=1e-4)
    assert found["translation.relative"] == pytest.approx(0, abs=1e-4)


def test_a_blurred_aligned_model_beats_a_sharp_entangled_one(ideal):
    """The cross-entropy has it backwards, since it includes the entropy of the image."""
    aligned, entangled = ideal(), ideal((SCALE, X), (ORIENTATION, Y))

    def blurred(codes):
        pixels = aligned.decoder(codes).sigmoid()
        return sum(pixels.roll(n, axis) / 6 for n in (-1, 0, 1) for axis in (1, 2)).logit(0.02)

    good, bad = values(replace(aligned, decoder=blurred)), values(entangled)
    assert good["axis_translation"] < bad["axis_translation"]
    assert good["translation"] > bad["translation"]


def test_the_pixel_translator_is_the_least_squares_fit_of_a_convolution():
    u, v = np.random.default_rng(0).random((2, 40, 2, 3, 4))
    shifts = [np.roll(u[:, c], shift, (1, 2)) for c in (0, 1) for shift in np.ndindex(3, 4)]
    design = np.stack(shifts, axis=-1).reshape(2, -1, 24)
    kernels = np.linalg.lstsq(design[0], v[:20].transpose(0, 2, 3, 1).reshape(-1, 2))[0]
    expected = (design[1] @ kernels).reshape(20, 3, 4, 2)
    u, v = torch.tensor(u), torch.tensor(v)
    scored = translate_pixels(u[None], v[None])[0].movedim(1, -1)
    np.testing.assert_allclose(scored, expected.clip(0, 1), atol=0.002)
    large = (100 * t.movedim(1, -1)[:, None] for t in (u, v[:20]))  # to outweigh its ridge
    np.testing.assert_allclose(translator.translate_pixels(*large)[:, 0] / 100, expected, atol=1e-3)


def test_a_block_is_changed_as_a_whole(ideal):
    """Mixing within a block is no fault, as the block still stands for the same two factors."""
    plain, mixed = (
        values(replace(ideal(*pairs), blocks=((0,), (1, 3), (2,), (4,))), CAREFUL)
        for pairs in ([], [(SCALE, X)])
    )
    assert mixed["translation.cross_entropy"] == pytest.approx(
        plain["translation.cross_entropy"], rel=0.05
    )


def test_a_runs_score_does_not_depend_on_the_runs_beside_it(ideal):
    samples = [ideal(), replace(ideal(), decoder=None), ideal((SCALE, X))]
    together = QUICK.compute_many(samples, [np.random.default_rng(seed) for seed in range(3)])
    assert isinstance(together[1], NotApplicable)
    for run in 0, 2:
        alone = QUICK.compute(samples[run], np.random.default_rng(run))
        assert together[run].values == pytest.approx(alone.values, rel=1e-5)


@pytest.mark.parametrize(("channels", "tolerance"), [(1, 1e-8), (3, 0.02)])
def test_the_metric_and_the_intervention_model_have_the_same_translator(channels, tolerance):
    """With several channels they apply the ridge in slightly different ways."""
    u, v = torch.from_numpy(np.random.default_rng(0).uniform(-5, 5, (2, 32, 6, 7, channels)))
    ours = translate(*(t.permute(0, 3, 1, 2)[None] for t in (u, v)), 4, 6.0)[0]
    theirs = translator.translate(u[:16], v[:16], u[16:], 4, 6.0)
    torch.testing.assert_close(ours.permute(0, 2, 3, 1), theirs, atol=tolerance, rtol=0)


def test_one_latent_alone_has_no_axis_translation(ideal):
    sample = ideal()
    alone = replace(sample, codes=sample.codes * np.eye(5)[X])
    found = evaluate("axis_translation", AxisTranslation(pairs=4), alone, 0)
    assert found.missing == {"axis_translation": "only one latent changes the decoded image"}
