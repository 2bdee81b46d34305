"""InfoNCE against its definition, one row at a time."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import minkowski

from disbench.models import Contrastive


@pytest.mark.parametrize(
    ("settings", "similarity"),
    [
        ({}, lambda a, b: -minkowski(a, b, 1)),
        ({"space": "box", "p": 3}, lambda a, b: -(minkowski(a, b, 3) ** 3)),
        ({"space": "sphere"}, np.dot),
    ],
)
def test_the_loss_is_that_of_picking_the_partner_among_the_other_rows(
    build, batch_for, settings, similarity
):
    model = build("contrastive", temperature=0.3, **settings).double()
    batch = batch_for(model)
    rows, partners = (model.encode(x).mean.detach() for x in (batch.images, batch.partners.images))
    losses = []
    for i, row in enumerate(rows.numpy()):
        rivals = [partners[i].numpy(), *np.delete(rows.numpy(), i, 0)]
        odds = [math.exp(similarity(row, other) / 0.3) for other in rivals]
        losses.append(-math.log(odds[0] / sum(odds)))
    assert model.loss(batch).value.item() == pytest.approx(np.mean(losses))


def test_codes_lie_in_their_space(build):
    images = 50 * torch.randn(30, 8, 8, 1, generator=torch.Generator().manual_seed(0))
    box, sphere = (build("contrastive", space=s).encode(images).mean for s in ("box", "sphere"))
    assert 0 <= box.min() < box.max() <= 1
    torch.testing.assert_close(sphere.norm(dim=1), torch.ones(30))


def test_the_sphere_refuses_another_norm():
    assert Contrastive.Settings(space="sphere").resolve(()).p == 2
    with pytest.raises(ValueError, match="p must be 2, not 1"):
        Contrastive.Settings(space="sphere", p=1).resolve(())
