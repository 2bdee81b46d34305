"""The sparse autoencoder against its equations, written out in NumPy and in a plain loop."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from disbench.models import SAE
from disbench.training.feed import Feed, ImagePool


def test_a_code_is_the_k_largest_activations_of_the_normalised_row(build):
    model = build("sae", (12,), architecture="linear", latents=9, k=3).double()
    own, rows = model.dictionary, np.random.default_rng(0).normal(3, 2, (20, 12))
    for tensor in own.bias, own.shift:
        nn.init.normal_(tensor, std=0.2, generator=torch.Generator().manual_seed(0))
    weight, bias, shift = (t.detach().numpy() for t in (own.weight, own.bias, own.shift))
    centred = rows - rows.mean(1, keepdims=True)
    activations = (centred / np.linalg.norm(centred, axis=1, keepdims=True) - shift) @ weight.T
    activations += bias
    expected = np.where(activations >= np.sort(activations)[:, [-3]], activations, 0).clip(0)
    np.testing.assert_allclose(model.encode(torch.from_numpy(rows)).mean.detach(), expected)


def test_it_starts_with_tied_unit_atoms_and_keeps_a_vectors_length(build):
    own = (model := build("sae", (40,), architecture="linear", normalise=False)).dictionary
    torch.testing.assert_close(F.normalize(own.weight), own.atoms)
    probes = F.normalize(torch.randn(2000, 40, generator=torch.Generator().manual_seed(1)))
    lengths = (model.encode(probes).mean @ own.atoms).norm(dim=1)
    assert lengths.mean().item() == pytest.approx(1, abs=0.03)


def test_training_equals_projected_adam_with_the_auxiliary_loss(lab):
    """The atoms are rescaled after each step, and their gradients projected, by hand."""
    member = lab.member("sae", latents=24, k=2, aux_k=3, dead_after=16, lr=1e-2, normalise=False)
    first = member.model.dictionary
    weights = [t.detach().double().requires_grad_() for t in first.parameters()]
    (atoms, weight, bias, centre), adam = weights, torch.optim.Adam(weights, 1e-2)
    pool = ImagePool(lab.dataset, [member.train_rows], torch.device("cpu"))
    feed, fired_at = Feed(pool, [member.train_rows], [0], 8, {}, torch.float64), np.full(24, -1)
    helped = 0
    for step in range(8):
        feed.load(step)
        x = feed.images[0].flatten(1).double() / 255
        if not step:
            centre.data, scale = x.mean(0), (x - x.mean(0)).square().mean()
        atoms.data /= atoms.data.norm(dim=1, keepdim=True)
        activations = (x - centre) @ weight.T + bias
        values, chosen = activations.topk(2)
        error = x - centre - (values.relu()[..., None] * atoms[chosen]).sum(1)
        fired_at[chosen[values > 1e-3]] = step
        dead, left = np.flatnonzero(8 * (step - fired_at) >= 16), error.detach()
        values, chosen = activations[:, dead].topk(min(3, len(dead)))
        revived = (values.relu()[..., None] * atoms[dead][chosen]).sum(1)
        auxiliary = (left - revived).square().mean() / (left - left.mean(0)).square().mean()
        helped += len(dead)
        adam.zero_grad()
        (error.square().mean() / scale + auxiliary / 32).backward()
        atoms.grad -= (atoms.grad * atoms.data).sum(1, True) * atoms.data
        adam.step()
    assert helped
    found = lab.train([member]).weights(0)
    found["dictionary.shift"] = found["dictionary.shift"] + found["dictionary.mean"]
    for name, expected in zip(("atoms", "weight", "bias", "shift"), weights, strict=True):
        torch.testing.assert_close(found[f"dictionary.{name}"], expected, atol=1e-6, rtol=1e-5)


def test_latents_that_never_fire_are_reported_dead_however_short_the_run(lab):
    member = lab.member("sae", latents=6, k=6)
    member.model.dictionary.bias.data = torch.tensor([5, -50, 5, 5, -50, 5.0])
    trainer = lab.train([member])
    member.model.load_state_dict(trainer.weights(0))
    assert member.model.learned() == {"dead_latents": [2]}
    assert trainer.curves[0].points()["dead_latents"][-1][1] == 2


def test_rows_that_are_all_alike_give_a_finite_loss(build, batch_for):
    model = build("sae", architecture="linear")
    (batch := batch_for(model)).images.zero_()
    model.loss(batch).value.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"latents": 4}, "k is 8, and cannot exceed latents"), ({"architecture": "conv"}, "linear")],
)
def test_settings_without_a_meaning_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        SAE.Settings(**settings)
