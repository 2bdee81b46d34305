"""The baseline: one float32 model of stock layers, trained as a paper's own script would."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH, LATENTS = 64, 10


def _between(layers: list[nn.Module], activation: Callable[[], nn.Module]) -> list[nn.Module]:
    return [module for layer in layers for module in (layer, activation())][:-1]


def _conv(channels: int) -> tuple[nn.Module, nn.Module]:
    widths = [channels, 32, 32, 64, 64]
    return nn.Sequential(
        *_between([nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise(widths)], nn.ReLU),
        *(nn.ReLU(), nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 2 * LATENTS)),
    ), nn.Sequential(
        *(nn.Linear(LATENTS, 128), nn.ReLU(), nn.Linear(128, 1024), nn.ReLU()),
        nn.Unflatten(1, (64, 4, 4)),
        *_between([nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in pairwise(widths[::-1])], nn.ReLU),
    )


def _mlp_small(shape: torch.Size) -> tuple[nn.Module, nn.Module]:
    def dense(inputs: int, outputs: int) -> list[nn.Module]:
        layers = pairwise([inputs, 256, 256, outputs])
        return _between([nn.Linear(a, b) for a, b in layers], nn.ReLU)

    encoder = nn.Sequential(nn.Flatten(), *dense(shape.numel(), 2 * LATENTS))
    return encoder, nn.Sequential(*dense(LATENTS, shape.numel()), nn.Unflatten(1, shape))


def plain_step(
    images: Tensor, adversarial: bool, architecture: str = "conv"
) -> Callable[[], dict[str, Tensor]]:
    """A step of β-TCVAE, or of FactorVAE, on resident uint8 images [N, C, side, side].

    The networks are `mlp_small`, or `conv` for a side of 64.
    """
    device, shape = images.device, images.shape[1:]
    networks = _conv(shape[0]) if architecture == "conv" else _mlp_small(shape)
    encoder, decoder = (network.to(device) for network in networks)
    sizes = [LATENTS, *[1000] * 5, 2]
    critic = nn.Sequential(
        *_between([nn.Linear(a, b) for a, b in pairwise(sizes)], lambda: nn.LeakyReLU(0.2))
    ).to(device)
    autoencoder = [*encoder.parameters(), *decoder.parameters()]
    main, rival = (
        torch.optim.Adam(weights, 1e-4, fused=True, capturable=images.is_cuda)
        for weights in (autoencoder, list(critic.parameters()))
    )
    labels = torch.arange(2 * BATCH, device=device) // BATCH

    def step() -> dict[str, Tensor]:
        x = images[torch.randint(len(images), (BATCH,), device=device)] / 255
        mean, logvar = encoder(x).chunk(2, 1)
        z = mean + torch.randn_like(mean) * (logvar / 2).exp()
        nll = F.binary_cross_entropy_with_logits(decoder(z), x, reduction="sum") / BATCH
        kl = (mean**2 + logvar.exp() - logvar - 1).sum() / (2 * BATCH)
        if adversarial:
            real, fake = critic(z).unbind(1)
            tc = (real - fake).mean()
        else:  # up to a constant
            log_q = -((z[:, None] - mean) ** 2 * (-logvar).exp() + logvar) / 2
            tc = (log_q.sum(2).logsumexp(1) - log_q.logsumexp(1).sum(1)).mean()
        loss = nll + kl + 3 * tc
        main.zero_grad()
        loss.backward(inputs=autoencoder)
        main.step()
        if adversarial:
            z = z.detach()
            both = torch.cat([z, z.gather(0, torch.rand_like(z).argsort(0))])
            rival.zero_grad()
            F.cross_entropy(critic(both), labels).backward()
            rival.step()
        return {"loss": loss.detach()}

    return step
