import pytest
import torch
import torch.nn.functional as F
from torch import nn

from disbench.models import ARCHITECTURES, METHODS
from disbench.models.networks import accelerate
from disbench.models.networks.spectral import power_iteration, spectrally_normalised


@pytest.mark.parametrize("image", [(28, 28, 3), (20, 34, 1)])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_fits_any_image(name, image):
    architecture, images = ARCHITECTURES[name](), torch.rand(2, *image)
    assert architecture.encoder(image, 7)(images).shape == (2, 7)
    assert architecture.posterior(image, 4, 3)(images).shape == (2, 11)
    assert architecture.critic(image, 1)(images).shape == (2, 1)
    assert architecture.decoder(5, image)(torch.rand(2, 5)).shape == images.shape


def layers(network):
    """Dense layers as "inputs>outputs", and convolutions as "kernel:channels"."""
    return " ".join(
        f"{m.in_features}>{m.out_features}"
        if isinstance(m, nn.Linear)
        else f"{m.kernel_size[0]}:{m.out_channels}"
        for m in network.modules()
        if isinstance(m, nn.Linear | nn.Conv2d | nn.ConvTranspose2d)
    )


GREY, COLOUR, DIGIT, PAINTED = (64, 64, 1), (64, 64, 3), (28, 28, 1), (28, 28, 3)
TABLES = {
    "conv": [
        ("encoder", (GREY, 10), "4:32 4:32 4:64 4:64 1024>128 128>10"),
        ("decoder", (10, GREY), "10>128 128>1024 4:64 4:32 4:32 4:1"),
        ("critic", (COLOUR, 1), "4:32 4:32 4:64 4:64 1024>128 128>1"),
    ],
    "intervention_mnist": [
        ("encoder", (PAINTED, 32), "4:64 4:128 3:128 6272>32"),
        ("decoder", (32, PAINTED), "32>3136 4:64 4:3"),
        ("critic", (PAINTED, 1), "4:64 4:128 3:128 6272>128 128>1"),
    ],
    "intervention_flowers": [
        ("encoder", (COLOUR, 48), "4:128 4:128 4:256 4:256 4096>512 512>48"),
        ("decoder", (48, COLOUR), "48>512 512>4096 4:256 4:128 4:128 4:3"),
        ("critic", (COLOUR, 1), "4:64 4:64 4:128 4:128 2048>256 256>256 256>1"),
    ],
    "hfvae_mnist": [
        ("posterior", (DIGIT, 10, 10), "784>400 400>200 200>10 400>200 200>10 400>10"),
        ("decoder", (20, DIGIT), "20>200 200>400 400>784"),
    ],
    "hfvae_dsprites": [
        ("posterior", (GREY, 10, 3), "4096>1200 1200>1200 1200>400 400>10 1200>400 400>10 1200>3"),
        ("decoder", (13, GREY), "13>400 400>1200 1200>1200 1200>4096"),
    ],
    "hfvae_celeba": [
        (
            "posterior",
            (COLOUR, 20, 2),
            "4:32 4:32 4:64 4:64 1024>256 256>20 1024>256 256>20 1024>2",
        ),
        ("decoder", (22, COLOUR), "22>256 256>1024 4:64 4:32 4:32 4:3"),
    ],
    "locatello": [
        ("posterior", (GREY, 10), "4:32 4:32 2:64 2:64 1024>256 256>20"),
        ("decoder", (10, GREY), "10>256 256>1024 4:64 4:32 4:32 4:1"),
    ],
    "tcvae_conv": [
        ("posterior", (GREY, 10), "4:32 4:32 4:64 4:64 1024>512 512>20"),
        ("decoder", (10, GREY), "10>512 512>1024 4:64 4:32 4:32 4:1"),
    ],
    "infogan": [
        ("critic", (GREY, 128), "4:32 4:32 4:64 4:64 1024>128"),
        ("decoder", (10, GREY), "10>128 128>1024 4:64 4:32 4:32 4:1"),
    ],
}


@pytest.mark.parametrize("name", TABLES)
def test_the_layers_are_those_of_the_papers_tables(name):
    for role, arguments, expected in TABLES[name]:
        assert layers(getattr(ARCHITECTURES[name](), role)(*arguments)) == expected


def test_qlaes_network_has_the_order_of_the_authors_code(monkeypatch):
    """Their encoder normalises before the activation, and their decoder after it."""
    monkeypatch.setattr(ARCHITECTURES["qlae"], "widths", (2, 3, 4, 5))
    network, x, z = ARCHITECTURES["qlae"](), torch.rand(2, 32, 32, 3), torch.randn(2, 4)
    encoder, decoder = network.encoder((32, 32, 3), 4), network.decoder(4, (32, 32, 3))
    kinds = nn.Conv2d | nn.ConvTranspose2d
    down, up = ([m for m in part.modules() if isinstance(m, kinds)] for part in (encoder, decoder))
    assert (len(down), len(up)) == (12, 13) and all(m.bias is None for m in down + up)

    h = x.permute(0, 3, 1, 2)
    for convolution in down:
        h = F.leaky_relu(F.instance_norm(convolution(h), eps=1e-6), 0.2)
    for layer in list(encoder)[-5:]:
        h = layer(h.flatten(1))
    torch.testing.assert_close(encoder(x), h, atol=1e-3, rtol=0)

    h, w = torch.full((2, 5, 2, 2), 0.1), decoder.mapping(z)
    styles = [m for m in decoder.stages.modules() if isinstance(m, nn.Linear)]
    for convolution, style in zip(up, styles, strict=False):
        scale, shift = F.relu(style(w))[..., None, None].chunk(2, 1)
        h = scale * F.instance_norm(F.leaky_relu(convolution(h), 0.2), eps=1e-6) + shift
    torch.testing.assert_close(decoder(z), up[-1](h).permute(0, 2, 3, 1), atol=1e-3, rtol=0)


def test_tripods_encoder_has_the_weights_of_the_authors_code():
    """No stem but a 1 × 1 shortcut from the image, and a scale and a shift in every norm."""
    blocks = sum(4 * (9 * n * n + n + 2 * n) + 4 * n * 2 * n + 2 * n for n in (32, 64, 128, 256))
    first = 9 * (3 - 32) * 32 + 3 * 32 + 32
    dense = 512 * 512 + 3 * 512 + 513 * 10
    encoder = ARCHITECTURES[METHODS["tripod"].Settings().architecture]().encoder(COLOUR, 10)
    assert sum(weight.numel() for weight in encoder.parameters()) == blocks + first + dense


def test_a_papers_pytorch_network_starts_as_stock_layers_do():
    torch.manual_seed(0)
    ours = ARCHITECTURES["ffvae"]().decoder(10, GREY)
    stock = [nn.Linear(10, 128), nn.Linear(128, 1024), nn.ConvTranspose2d(64, 64, 4)]
    stock.append(nn.ConvTranspose2d(64, 32, 4))
    for mine, theirs in zip(ours.parameters(), nn.ModuleList(stock).parameters(), strict=False):
        assert mine.abs().max().item() == pytest.approx(theirs.abs().max().item(), rel=0.15)


@pytest.mark.parametrize("name", ["hfvae_celeba", "intervention_mnist", "infogan", "locatello"])
def test_bfloat16_stays_inside_a_network(name):
    torch.manual_seed(0)
    architecture, images = ARCHITECTURES[name](), torch.rand(16, 16, 16, 3)
    both = nn.Sequential(architecture.encoder((16, 16, 3), 4), architecture.decoder(4, (16, 16, 3)))
    full = both(images)
    accelerate(both, torch.bfloat16, kernels=False)
    low = both(images)
    assert low.dtype == torch.float32
    assert 0 < (low - full).norm() / full.norm() < 0.15


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_finite_gradients_on_small_colour_images(build, batch_for, name):
    default = METHODS[name].Settings().architecture
    small = {"critic_width": 8} if "critic_width" in METHODS[name].Settings.model_fields else {}
    model = build(name, (28, 28, 3), batch=4, architecture=default, **small).float()
    batch = batch_for(model)
    for phase in dict.fromkeys(model.phases()):
        loss = model(phase.loss, batch)
        loss.value.backward()
        batch.kept.update({key: value.detach() for key, value in loss.keep.items()})
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_spectral_normalisation_equals_torchs_in_value_and_gradient():
    torch.manual_seed(0)
    ours, theirs = nn.Conv2d(3, 8, 4).double(), nn.Conv2d(3, 8, 4).double()
    weight, images = torch.randn(8, 3, 4, 4).double(), torch.rand(2, 3, 6, 6).double()
    spectrally_normalised(ours.float()).double()
    nn.utils.parametrizations.spectral_norm(theirs, n_power_iterations=500)
    for layer in ours, theirs:
        layer.parametrizations.weight.original.data = weight.clone()
        layer.bias.data.zero_()
    for _ in range(500):
        power_iteration(ours)
    assert torch.linalg.matrix_norm(ours.weight.flatten(1), 2).item() == pytest.approx(1)
    gradients = [
        torch.autograd.grad(layer(images).square().sum(), layer.parametrizations.weight.original)
        for layer in (ours, theirs)
    ]
    torch.testing.assert_close(*gradients)
