"""Each method's loss, against its formula worked out another way."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from disbench.models import Gaussian, SeededNoise
from disbench.models.methods.hfs import squared_hausdorff
from disbench.models.methods.infogan import contrastive_codes
from disbench.models.translator import translate


def noise(seed=1):
    return SeededNoise(seed, dtype=torch.float64)


def nll(logits, images):
    return F.binary_cross_entropy_with_logits(logits, images, reduction="sum") / len(images)


@pytest.fixture
def regulariser(build, batch_for):
    """A method's regulariser at a KL of 7, and the posterior that it was given."""

    def evaluate(name, step=0, **settings):
        model, q = build(name, latents=4, **settings).double(), Gaussian(*noise().normal(2, 8, 4))
        return float(model.regulariser(torch.tensor(7.0), q, q.mean, batch_for(model, step))), q

    return evaluate


@pytest.mark.parametrize(("step", "capacity"), [(0, 0), (25_000, 5), (100_000, 20), (300_000, 20)])
def test_the_annealed_capacity_rises_linearly_and_stays(regulariser, step, capacity):
    assert regulariser("annealed_vae", step, c_max=20)[0] == pytest.approx(1000 * abs(7 - capacity))


@pytest.mark.parametrize(("variant", "lambda_d"), [("I", 30), ("II", 3)])
def test_dip_vae_penalises_the_covariance(regulariser, variant, lambda_d):
    value, q = regulariser("dip_vae", variant=variant, lambda_od=3)
    covariance = np.cov(q.mean.T, bias=True)
    if variant == "II":
        covariance += np.diag(q.logvar.exp().mean(0))
    weights = np.where(np.eye(4), lambda_d, 3)
    assert value == pytest.approx(7 + (weights * (covariance - np.eye(4)) ** 2).sum())


def brute_hausdorff(x, y):
    return max(((a - x) ** 2 + (b - y) ** 2).min() for a, b in product(x, y))


def test_hfs_sums_the_hausdorff_distances_of_all_pairs_when_there_are_few(regulariser):
    value, q = regulariser("hfs", beta=2, gamma=3)
    distances = sum(brute_hausdorff(x, y) for x, y in combinations(q.mean.T, 2))
    assert value == pytest.approx(14 + 3 * float(distances))


def test_the_hausdorff_distance_has_the_right_gradient_and_is_zero_on_a_grid():
    z = noise().normal(2, 1, 9).requires_grad_()
    ours, brute = squared_hausdorff(*z).sum(), brute_hausdorff(*z[:, 0])
    torch.testing.assert_close(*(torch.autograd.grad(value, z) for value in (ours, brute)))
    assert squared_hausdorff(*torch.cartesian_prod(*z[:, 0, :3]).T[:, None]) == 0


@pytest.mark.parametrize("discrete", [{"density": "concrete"}, {"concrete": 2, "bernoulli": 3}])
def test_hfvae_with_unit_weights_is_the_sampled_elbo(build, batch_for, discrete):
    model = build("hfvae", beta=1, gamma=1, **discrete).double()
    bound, drawn = model._draw(batch_for(model).images, noise())
    kl = sum((q.log_density(z) - q.prior().log_density(z)).sum(1) for q, z in drawn)
    torch.testing.assert_close(model.loss(batch_for(model)).value, (bound["nll"] + kl).mean())


def test_beta_svae_weighs_the_kl_of_every_group(build, batch_for):
    model = build("beta_svae", latents=2, bernoulli=2, beta=3).double()
    batch, d = batch_for(model), torch.distributions
    mean, logvar, classes, bits = model.encoder(batch.images).split([2, 2, 3, 2], 1)
    pairs = [
        (d.Normal(mean, (logvar / 2).exp()), d.Normal(0, 1)),
        (d.Categorical(logits=classes), d.Categorical(logits=0 * classes)),
        (d.Bernoulli(logits=bits), d.Bernoulli(logits=0 * bits)),
    ]
    loss, kl = model.loss(batch), sum(d.kl_divergence(*pair).sum() for pair in pairs) / 8
    torch.testing.assert_close(loss.value, loss.terms["reconstruction"] + 3 * kl)


def test_each_hfvae_weight_multiplies_its_own_term(build, batch_for):
    model = build("hfvae", alpha=2, beta=3, gamma=5).double()
    loss = model.loss(batch_for(model, step=500))  # the head start has just ended
    weights = {"mutual_information": 2, "tc_between": 3, "tc_within": 5}
    weights |= {"reconstruction": 1, "dimension_kl": 1}
    torch.testing.assert_close(loss.value, sum(w * loss.terms[k] for k, w in weights.items()))


def test_the_categorical_bound_decodes_one_hot_samples(build, batch_for):
    model, seen = build("beta_svae", latents=1, bernoulli=2).double(), []
    model.decoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 1:]))
    model.bound(batch_for(model).images, noise())
    model.loss(batch_for(model))
    one_hot, relaxed = seen
    assert torch.equal(one_hot[:, :3], F.one_hot(relaxed[:, :3].argmax(1), 3))
    assert torch.equal(one_hot[:, 3:], relaxed[:, 3:].round())
    assert not torch.equal(one_hot, relaxed)


def test_discrete_groups_are_scored_as_blocks_of_probabilities(build, batch_for):
    model = build("hfvae", latents=2, concrete=2, classes=3, bernoulli=2, logit_gain=4).double()
    assert model.blocks() == ((0,), (1,), (2, 3, 4), (5, 6, 7), (8, 9))
    images = batch_for(model).images
    raw = model.encoder(images) * torch.tensor([1] * 4 + [model.settings.logit_gain] * 8)
    expected = [raw[:, :2], raw[:, 4:7].softmax(1), raw[:, 7:10].softmax(1), raw[:, 10:].sigmoid()]
    torch.testing.assert_close(model.encode(images).mean, torch.cat(expected, 1))


@pytest.mark.parametrize(("isa", "plain"), [("isa_vae", "beta_vae"), ("isa_tcvae", "beta_tcvae")])
def test_isa_at_two_is_the_plain_model_with_a_sampled_kl(build, batch_for, isa, plain):
    models = build(isa, p0=2, p1=2, beta=3).double(), build(plain, latents=20, beta=3).double()
    ours, theirs = (model.loss(batch_for(model)) for model in models)
    q = models[1].posterior(batch_for(models[1]).images)
    z = q.sample(noise())
    kl = (q.log_density(z) - torch.distributions.Normal(0, 1).log_prob(z)).sum(1).mean()
    weight = 3 if isa == "isa_vae" else 1
    torch.testing.assert_close(ours.value, theirs.value + weight * (kl - theirs.terms["kl"]))


def test_learned_exponents_start_at_two_and_are_reported(build):
    assert build("isa_vae", learn_exponents=True).learned() == {"exponents": [2.0] * 5}
    assert build("isa_vae").learned() == {}
    assert build("isa_vae").prior.exponents().tolist() == [2.2] * 5


def test_ffvae_predicts_the_papers_binary_attributes_with_its_last_latents(build, batch_for):
    model = build("ffvae", sensitive=("pos_x", "shape"), alpha=2, gamma=3, critic_width=8).double()
    assert model.sensitive() == {"shape": 8, "pos_x": 9}
    batch = batch_for(model)
    mean, logvar, b = model.encoder(batch.images).split(8, 1)
    codes = torch.cat([Gaussian(mean, logvar).sample(noise()), b], 1)
    attributes = (batch.factors[:, [0, 3]] >= torch.tensor([1, 16])).double()
    expected = nll(model.decoder(codes), batch.images) + Gaussian(mean, logvar).kl().sum() / 8
    expected += 2 * nll(b, attributes) + 3 * model.critic(codes).mean()
    torch.testing.assert_close(model.loss(batch).value, expected)


def test_qlae_passes_gradients_straight_through_and_moves_only_the_chosen_values(build, batch_for):
    model = build("qlae", latents=3, lambda_commit=0).double()
    batch = batch_for(model)
    z = model.encoder(batch.images)
    levels = torch.linspace(-0.5, 0.5, 10).double()
    nearest = (z[..., None] - levels).abs().argmin(2)
    snapped = levels[nearest].requires_grad_()
    (at_snapped,) = torch.autograd.grad(nll(model.decoder(snapped), batch.images), snapped)
    pull = 64 * 0.01 * 2 * (snapped - z) / z.numel()
    model.loss(batch).value.backward()
    torch.testing.assert_close(model.encoder[-1].bias.grad, at_snapped.sum(0))
    torch.testing.assert_close(
        model.codebook.grad, z.new_zeros(10, 3).scatter_add(0, nearest, pull)
    )


def test_the_intervention_losses_follow_the_paper_row_by_row(build, batch_for):
    model = build("intervention", latents=6, block_size=2).double()
    batch = batch_for(model)
    z, picks = model.encoder(batch.images), noise().integers(3, 8)
    swapped = z.clone()
    for row, k in enumerate(picks):
        swapped[row, 2 * k : 2 * k + 2] = z[row - 1, 2 * k : 2 * k + 2]
    real, fake = model.decoder(z).sigmoid(), model.decoder(swapped).sigmoid()
    back = model.encoder(fake)
    for row, k in enumerate(picks):
        back[row, 2 * k : 2 * k + 2] = z[row, 2 * k : 2 * k + 2]
    w = model.weigher(fake).exp()
    on_real, on_fake = model.critic(real).sigmoid(), model.critic(fake).sigmoid()
    adversarial = (on_real.log() + w / w.mean() * (1 - on_fake).log()).mean()
    expected = nll(model.decoder(z), batch.images) + 0.25 * nll(model.decoder(back), batch.images)

    loss = model.loss(batch)
    torch.testing.assert_close(loss.value, expected + 10 * adversarial + loss.terms["translation"])
    batch.kept.update(loss.keep)
    torch.testing.assert_close(model.critic_loss(batch).value, -adversarial)


@pytest.mark.parametrize("name", ["network", "logits"])
@pytest.mark.parametrize("second_order", [False, True])
def test_only_the_second_order_loss_is_differentiated_through_m(build, name, second_order):
    model = build("intervention", latents=2, translator=name, second_order=second_order).double()
    z = noise().normal(8, 2).requires_grad_()
    (gradient,) = torch.autograd.grad(model.translation_loss(z, noise()), z)
    assert gradient[4:].any()
    assert gradient[2:4].any() == second_order  # the rows that only train the translator


def test_the_papers_translator_is_the_default_and_ours_takes_no_steps(build):
    assert build("intervention").settings.translator == "network"
    assert build("intervention", translator_steps=2).settings.translator == "network"
    with pytest.raises(ValueError, match="no gradient steps, so it has no translator_lr"):
        build("intervention", translator="pixels", translator_lr=1)


@pytest.mark.parametrize("image", [(8, 8, 1), (7, 10, 3)])
def test_l_diff_is_algorithm_1_with_a_network_that_is_never_reset(build, image):
    model, nn, channels = build("intervention", image, latents=2).double(), torch.nn, image[2]
    m = nn.Sequential(
        nn.Conv2d(channels, 16, 8, 4, 5), nn.Tanh(), nn.ConvTranspose2d(16, channels, 8, 4)
    ).double()
    weights = [m[0].weight, m[2].weight, m[0].bias, m[2].bias]
    nn.utils.vector_to_parameters(model.encoder.translator.clone(), weights)
    descent, z = torch.optim.SGD(weights, lr=6), noise().normal(8, 2)

    def cross_entropy(rows, k):
        u, v = (model.decoder(rows.index_fill(1, k, z[i, k[0]])).sigmoid().detach() for i in (0, 1))
        logits = m(u.permute(0, 3, 1, 2) / channels).permute(0, 2, 3, 1)
        logits = logits[:, 5 : 5 + image[0], 5 : 5 + image[1]]
        return nn.functional.binary_cross_entropy_with_logits(logits, v)

    for _ in range(2):
        k = noise().integers(2, 1)
        for _ in range(5):
            descent.zero_grad()
            cross_entropy(z[:4], k).backward()
            descent.step()
        expected = cross_entropy(z[4:], k) * image[0] * image[1] * channels
        torch.testing.assert_close(model.translation_loss(z, noise()), expected)
        torch.testing.assert_close(model.encoder.translator, nn.utils.parameters_to_vector(weights))


def test_the_gradient_through_the_translators_training_is_exact():
    u, v, test = noise().normal(3, 4, 3, 2, 2)
    inputs = u.clone().requires_grad_(), test.clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda u, test: translate(u, v, test, 3, 6.0), inputs)


def test_the_translator_learns_a_shift_with_a_change_of_colour():
    u = noise().normal(40, 8, 8, 3)
    v = u.roll((3, -2), (1, 2)).flip(3) + torch.linspace(-1, 1, 8)[:, None]
    translated = translate(u[:32], v[:32], u[32:], 5, torch.tensor(6.0))
    torch.testing.assert_close(translated, v[32:], atol=0.01, rtol=0)


@given(st.floats(0.1, 7.9), st.floats(0.1, 8), st.integers(1, 3))
def test_every_step_of_the_translator_lowers_its_training_loss(rate, contrast, channels):
    u, v = (contrast * noise().normal(2, 6, 5, 4, channels)).clamp(-10, 10)
    losses = [nll(translate(u, v, u, steps, rate), v.sigmoid()) for steps in range(5)]
    assert np.diff(losses).max() < 1e-9


@given(st.floats(0, 1.9))
def test_contrastive_pairs_share_one_code_and_keep_the_gap_in_the_others(gap):
    first, second, mask = contrastive_codes(300, 4, torch.tensor(gap).double(), noise())
    assert mask.sum(1).eq(1).all()
    assert mask.any(0).all()
    assert torch.equal(first == second, mask)
    assert (first - second)[~mask].abs().min() >= gap
    assert torch.stack([first, second]).abs().max() <= 1


def test_infogan_cr_is_infogan_until_the_published_switch(build):
    plain, regularised = (build(name, steps=322_560).phases() for name in ("infogan", "infogan_cr"))

    def at(step, phases):
        return [(phase.loss, *phase.trains) for phase in phases if phase.runs_at(step)]

    assert at(287_999, regularised) == at(0, plain)
    assert [module for _, module in at(0, plain)] == ["critic", "generator", "generator"]
    assert at(288_000, regularised) == [
        ("contrast_loss", "contrast"),
        ("critic_loss", "critic"),
        *[("regularised_loss", "generator")] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("factor_vae", {"block_size": 3}, "multiple of block_size"),
        ("intervention", {"block_size": 10}, "one block of several"),
        ("intervention", {"batch": 3}, "batch_size of 4 or more"),
        ("beta_tcvae", {"batch": 1}, "batch_size of 2 or more"),
        ("hfvae", {"batch": 1}, "batch_size of 2 or more"),
        ("hfvae", {"classes": 1}, "greater than or equal to 2"),
        ("isa_vae", {"latents": 12}, "multiple of subspaces"),
        ("ffvae", {"sensitive": ("colour",)}, "'colour', which is not a factor"),
        ("ffvae", {"latents": 2}, "must leave some"),
        ("infogan_cr", {"gap": 2}, "less than 2"),
        ("hfs", {"latents": 1}, "two or more"),
        ("hfs", {"batch": 2048}, "batch_size of 277 or less"),
    ],
)
def test_settings_that_cannot_work_are_refused(build, name, settings, message):
    with pytest.raises(ValueError, match=message):
        build(name, **settings)
