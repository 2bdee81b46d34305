"""Each method learns, on 10 × 10 images, in the way that sets it apart. `-s` shows the figures."""

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from disbench.metrics import evaluate, make_sample, score
from disbench.metrics.fairness import Fairness
from disbench.models import Batch, SeededNoise
from disbench.models.methods.hfs import squared_hausdorff

pytestmark = pytest.mark.filterwarnings("ignore::disbench.metrics.MetricWarning")
slow = pytest.mark.slow
PIXELS = np.arange(10.0)
OURS = {"translator": "pixels"}
SMALL_CRITIC = {"critic_width": 64, "critic_layers": 2, "critic_lr": 2e-3}


def disc(x, y, radius):
    return 1 / (1 + np.exp(3 * (np.hypot(PIXELS - x, PIXELS[:, None] - y) - radius)))


def shown(label, values):
    values = np.array([np.asarray(value, float) for value in values])
    print(f"\n{label}: {values.round(3).tolist()}")
    return values


def seeded(count, name, values):
    return [{name: value, "seed": seed} for value in values for seed in range(count)]


@pytest.fixture(scope="module")
def discs(world):
    return world(lambda x, y: disc(2 + x / 3, 2 + y / 3, 2.5), pos_x=16, pos_y=16)


@pytest.fixture(scope="module")
def sized(world):
    def draw(scale, x, y):
        return disc(2.5 + x * 4 / 7, 2.5 + y * 4 / 7, 1.5 + scale / 3)

    return world(draw, scale=6, pos_x=8, pos_y=8)


@pytest.fixture(scope="module")
def clusters(world):
    """Three random patterns, above a bar of varying length."""
    patterns = np.random.default_rng(0).random((3, 9, 10)) > 0.5

    def draw(shape, length):
        return np.vstack([patterns[shape], 1 / (1 + np.exp(2 * (PIXELS - length * 9 / 14)))])

    return world(draw, shape=3, length=15)


def codes(data, model):
    return model.encode(data.images).mean


def scored(data, model, metric):
    encoded = model.encode(data.images)
    return score(encoded.mean, data.factors, [metric], logvar=encoded.logvar)[metric]


@slow
def test_the_vae_reconstructs_and_beta_trades_that_for_a_lower_kl(sized):
    models = sized.train("vae", steps=1000) + sized.train("beta_vae", steps=1000)
    explained = shown("explained", map(sized.explained, models))
    kl = shown("KL", (sized.bound(model)["kl"] for model in models))
    assert explained[0] > 0.85
    assert 0.4 < explained[1] < explained[0]
    assert kl[1] < kl[0] / 2


@slow
@pytest.mark.parametrize(
    ("name", "weight", "values", "settings"),
    [
        ("beta_tcvae", "beta", (1, 6), {}),
        ("isa_tcvae", "beta", (1, 6), {"subspaces": 2, "estimator": "stratified"}),
        ("factor_vae", "gamma", (0, 10), SMALL_CRITIC),
    ],
)
def test_the_tc_penalty_makes_latents_independent(sized, name, weight, values, settings):
    models = sized.train(name, seeded(3, weight, values), steps=1000, latents=4, **settings)
    tc = shown(f"{name} TC", (scored(sized, model, "total_correlation") for model in models))
    assert tc[3:].mean() < tc[:3].mean() / 2
    assert min(map(sized.explained, models)) > 0.6


@slow
def test_the_flow_prior_fits_clustered_codes_better_than_the_normal(clusters):
    runs = seeded(2, "beta", [1])
    flow, normal = (
        [
            sum(clusters.bound(model).values())
            for model in clusters.train("beta_tcvae", runs, steps=1500, latents=2, prior=prior)
        ]
        for prior in ("flow", "normal")
    )
    assert shown("−ELBO, flow", flow).mean() < shown("−ELBO, normal", normal).mean()


@slow
def test_the_annealed_kl_settles_at_the_capacity(sized):
    runs = [{"c_max": 2}, {"c_max": 8}]
    models = sized.train("annealed_vae", runs, steps=1000, anneal_steps=500, gamma=30, latents=4)
    kl = shown("KL", (sized.bound(model)["kl"] for model in models))
    np.testing.assert_allclose(kl, [2, 8], rtol=0.15)
    assert sized.explained(models[0]) + 0.15 < sized.explained(models[1])


@slow
@pytest.mark.parametrize("variant", ["I", "II"])
def test_dip_vae_decorrelates_and_scales_the_codes(sized, variant):
    def distance(model):
        q = model.posterior(sized.images)
        covariance = q.mean.T.cov() + (variant == "II") * q.logvar.exp().mean(0).diag()
        return (covariance - torch.eye(4)).norm()

    runs = seeded(3, "lambda_od", (0, 10))
    models = sized.train("dip_vae", runs, steps=1000, latents=4, variant=variant, batch=128)
    distances = shown(f"DIP-VAE-{variant} ‖C − I‖", map(distance, models))
    assert distances[3:].mean() < 0.7 * distances[:3].mean()
    assert min(map(sized.explained, models)) > 0.75


@slow
def test_hfs_fills_the_corners_that_correlated_factors_leave_empty(discs):
    rows = np.flatnonzero(np.ptp(discs.factors, axis=1) <= 6)

    def distance(model):
        z = codes(discs, model)[rows]
        return squared_hausdorff(*(z / z.std(0)).T[:, None])[0]

    runs = seeded(3, "gamma", (0, 0.2))
    models = discs.train("hfs", runs, steps=1500, latents=2, rows=rows, beta=0.3)
    distances = shown("squared Hausdorff distance", map(distance, models))
    assert np.median(distances[3:]) < np.median(distances[:3]) / 2


@slow
def test_qlae_reconstructs_from_a_few_learned_values(sized):
    (model,) = sized.train("qlae", steps=1000, latents=4)
    assert shown("explained", [sized.explained(model)]) > 0.9
    assert all(3 <= len(latent.unique()) <= 10 for latent in codes(sized, model).T)
    assert (model.codebook - torch.linspace(-0.5, 0.5, 10)[:, None]).abs().max() > 0.2


@slow
def test_the_isa_exponent_shapes_the_codes(discs):
    runs = [{"p0": p, "p1": p} for p in (1, 2, 4)]
    models = discs.train("isa_vae", runs, steps=1500, latents=2, subspaces=2, beta=2)
    images = discs.images.repeat(20, 1, 1, 1)
    draws = (model.posterior(images).sample(SeededNoise(0)) for model in models)
    kurtosis = shown("kurtosis", (stats.kurtosis(z).mean() for z in draws))
    assert kurtosis[0] - 0.2 > kurtosis[1] > kurtosis[2] + 0.2
    assert min(map(discs.explained, models)) > 0.75


@slow
def test_learned_exponents_follow_the_shape_of_the_codes(discs):
    """The factors fill a square: p > 2 fits it when it lies along the axes, and p < 2 if not."""
    runs = seeded(4, "beta", [1])
    models = discs.train("isa_vae", runs, steps=1500, latents=2, subspaces=1, learn_exponents=True)
    exponents = shown("exponent", (model.learned()["exponents"][0] for model in models))
    aligned = shown("MCC", (scored(discs, model, "mcc") for model in models)) > 0.9
    assert np.array_equal(exponents > 2, aligned)
    assert np.abs(exponents - 2).min() > 0.3


def test_with_our_head_start_hfvaes_discrete_variable_finds_well_separated_clusters(clusters):
    settings = {"latents": 2, "head_start": 500, "logit_gain": 4}
    models = clusters.train("hfvae", seeded(5, "beta", [4]), steps=800, batch=32, **settings)
    found = (codes(clusters, model)[:, 2:].argmax(1) for model in models)
    agreement = shown("Rand", (adjusted_rand_score(clusters.factors[:, 0], k) for k in found))
    assert np.median(agreement) > 0.95
    assert min(map(clusters.explained, models)) > 0.9


@slow
def test_beta_svaes_classes_carry_what_one_gaussian_cannot(sized):
    runs = seeded(3, "beta", [1])
    models = sized.train("beta_svae", runs, steps=2000, latents=1, classes=4)
    plain = sized.train("beta_vae", runs, steps=2000, latents=1)
    confidence = shown("confidence", (codes(sized, m)[:, 1:].amax(1).mean() for m in models))
    with_classes, without = shown(
        "explained", ([*map(sized.explained, m)] for m in (models, plain))
    )
    assert confidence.min() > 0.5
    assert with_classes.mean() > without.mean()


@slow
def test_ffvaes_b_predicts_the_attribute_and_noising_it_lowers_the_parity_gap(world):
    data = world(
        lambda s, x, y: disc(2.5 + x / 4, 2.5 + y / 4, 1.8 + s), scale=2, pos_x=16, pos_y=16
    )
    large, right = data.factors[:, 0] == 1, data.factors[:, 1] >= 8
    rows = np.repeat(np.arange(len(large)), np.where(large == right, 4, 1))
    settings = {"latents": 3, "sensitive": ("scale",), "lr": 1e-3, **SMALL_CRITIC}
    for model in data.train("ffvae", seeded(2, "gamma", [1]), steps=2000, rows=rows, **settings):
        z, twice = codes(data, model), np.tile(rows, 2)
        assert np.array_equal(z[:, 2] > 0, large)
        sample = make_sample(
            z[twice],
            data.factors[twice],
            factor_names=data.dataset.info.factor_names,
            sensitive=model.sensitive(),
        )
        audit = evaluate("fairness", Fairness(attributes=("scale",)), sample, 0).values
        parts = "raw_parity_gap", "parity_gap", "accuracy"
        before, after, accuracy = shown(parts, (audit[f"fairness.{part}"] for part in parts))
        assert after < before / 2
        assert accuracy > 0.65


@slow
def test_w_upweights_the_intervened_images_that_the_data_supports(discs):
    """The discs lie on a ring, and swapping a latent puts many inside it or beyond it."""
    rows = np.flatnonzero(np.abs(np.hypot(*(discs.factors - 7.5).T) - 6) < 1.5)
    rates = {"lr": 1e-3, "critic_lr": 2e-3, "weight_lr": 2e-4, "lambda_3": 0, **OURS}
    runs, quarters = seeded(2, "lambda_2", [0.1, 1]), []
    for model in discs.train("intervention", runs, steps=2000, latents=2, rows=rows, **rates):
        z = codes(discs, model)[rows]
        fakes = model.decode(torch.cartesian_prod(*z.T)).sigmoid()
        distance = torch.cdist(fakes.flatten(1), model.decode(z).sigmoid().flatten(1)).amin(1)
        weights = model.weights(fakes)[distance.argsort()]
        quarters.append([part.mean() for part in weights.chunk(4)])
    nearest, *_, furthest = shown("W, nearest quarter to furthest", quarters).mean(0)
    assert nearest > 1 > furthest
    assert nearest > 1.5 * furthest


@pytest.mark.slow
def test_our_intervention_model_separates_size_from_position_and_its_ablation_does_not(sized):
    off = {"lambda_1": 0, "lambda_2": 0, "lambda_3": 0}
    runs = [{"seed": seed, **weights} for weights in ({}, off) for seed in range(3)]
    models = sized.train("intervention", runs, steps=600, latents=4, batch=32, lr=3e-3, **OURS)
    full, plain = shown("MIG", (scored(sized, model, "mig") for model in models)).reshape(2, 3)
    assert full.mean() > plain.mean() + 0.2
    assert min(map(sized.explained, models)) > 0.8


@slow
def test_the_intervention_penalties_each_lower_their_own_loss(sized):
    off = {"lambda_1": 0, "lambda_2": 0, "lambda_3": 0}
    runs = [off, off | {"lambda_1": 1}, off | {"lambda_3": 1}]
    models = sized.train("intervention", runs, steps=1500, latents=4, lr=1e-3, batch=32, **OURS)

    def terms(model):
        noise, rng = SeededNoise(0), np.random.default_rng(0)
        batches = [sized.images[rng.choice(len(sized.images), 32)] for _ in range(200)]
        losses = [model.loss(Batch(images, None, None, noise)).terms for images in batches]
        return [np.mean([loss[term] for loss in losses]) for term in ("restoration", "translation")]

    plain, restoring, translating = shown("L_in and L_diff", map(terms, models))
    assert restoring[0] < plain[0]
    assert translating[1] < plain[1]
    assert shown("explained", map(sized.explained, models)).min() > 0.9


@slow
def test_infogans_codes_can_be_read_back_from_images_like_the_datas(discs):
    runs = [{"lambda_info": 0}, {}]
    plain, model = discs.train("infogan", runs, steps=1200, latents=2, noise_size=1, lr=1e-3)
    drawn = model.sample_prior(500, SeededNoise(0))
    errors = [
        (m.encode(m.decode(drawn).sigmoid()).mean - drawn).square().mean() for m in (plain, model)
    ]
    assert shown("Q's squared error", errors)[1] < errors[0] / 4
    distances = torch.cdist(model.decode(drawn).sigmoid().flatten(1), discs.images.flatten(1))
    spread = (discs.images - discs.images.mean(0)).flatten(1).norm(dim=1).mean()
    assert (
        shown("to the data, from it", (distances.amin(k).mean() / spread for k in (1, 0))).max()
        < 0.5
    )


@slow
def test_the_contrastive_regulariser_aligns_codes_with_factors(discs):
    runs, settings = seeded(3, "alpha", (0, 2)), {"noise_size": 1, "switch": 0.5, "lr": 1e-3}
    models = discs.train("infogan_cr", runs, steps=1500, latents=2, **settings)
    mcc = shown("MCC", (scored(discs, model, "mcc") for model in models))
    assert mcc[3:].mean() > max(0.85, mcc[:3].mean() + 0.1)


@slow
def test_the_small_convolutional_infogan_beats_its_untrained_encoder(discs):
    settings = {"architecture": "infogan_small", "latents": 2, "lambda_info": 0.2, "lr": 1e-3}
    untrained, trained = (
        discs.train("infogan_cr", steps=steps, switch=0.5, **settings)[0] for steps in (1, 600)
    )
    before, after = shown("MIG", (scored(discs, model, "mig") for model in (untrained, trained)))
    assert after > before + 0.15
