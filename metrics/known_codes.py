"""Codes whose truth is known, and hand-built decoders for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from disbench.metrics.errors import InputError
from disbench.metrics.numerics import standardise

CODES = {
    "perfect": "one latent for each factor, standardised",
    "rescaled": "those latents times 0.01 to 100",
    "warped": "each latent bent by a rising curve",
    "padded": "perfect, plus as many latents of noise",
    "duplicated": "each latent twice",
    "rotated": "the latents mixed by a rotation",
    "incomplete": "without the last half of the latents",
    "noise": "as wide as padded, and nothing but noise",
}
SOUND = ("perfect", "rescaled", "warped", "padded")
"""In these, each factor has one latent that holds all of it and nothing else."""
POSTERIOR_SD = 0.05
"""Of every posterior, as a share of its latent's standard deviation."""

Picture = Callable[[np.ndarray], Any]
"""Factors [n, K], each from −1 to 1, to images [n, H, W, C] from 0 to 1."""


@dataclass(frozen=True, eq=False)
class KnownCode:
    """`latents` is [N, D]. `undo` takes any [n, D] back to the standardised factors [n, K]."""

    latents: np.ndarray
    undo: Callable[[np.ndarray], np.ndarray]

    @property
    def logvar(self) -> np.ndarray:
        return np.tile(2 * np.log(POSTERIOR_SD * self.latents.std(axis=0)), (len(self.latents), 1))


def kept_count(factors: int) -> int:
    """How many of the first factors the incomplete code holds."""
    return factors - factors // 2


def known_codes(factors: np.ndarray, rng: np.random.Generator) -> dict[str, KnownCode]:
    """The `CODES` of factors [N, K] that all vary. One factor cannot be rotated or halved.

    A factor that a code lacks is undone to its mean.
    """
    from scipy.fft import dct

    z, (rows, count) = standardise(factors), factors.shape
    scales, kept = np.geomspace(0.01, 100, count), kept_count(count)
    # The cosine transform turns two latents by 45°. A random rotation might hardly mix them.
    turn = dct(np.eye(count), norm="ortho")
    noise = rng.standard_normal((rows, 2 * count))
    codes = {
        "perfect": KnownCode(z, lambda c: c),
        "rescaled": KnownCode(z * scales, lambda c: c / scales),
        "warped": _warped(z),
        "padded": KnownCode(np.hstack([z, noise[:, :count]]), lambda c: c[:, :count]),
        "duplicated": KnownCode(np.hstack([z, z]), lambda c: (c[:, :count] + c[:, count:]) / 2),
        "rotated": KnownCode(z @ turn, lambda c: c @ turn.T),
        "incomplete": KnownCode(z[:, :kept], lambda c: np.pad(c, [(0, 0), (0, count - kept)])),
        "noise": KnownCode(noise, lambda c: np.zeros((len(c), count))),
    }
    if count == 1:
        del codes["rotated"], codes["incomplete"]
    return codes


def _warped(z: np.ndarray) -> KnownCode:
    """exp(4u), for u a value's quantile. Of the value itself, a long tail would overflow."""
    from scipy.stats import rankdata

    latents = standardise(np.exp(4 * rankdata(z, axis=0) / len(z)))
    curves = list(zip(np.sort(latents, axis=0).T, np.sort(z, axis=0).T, strict=True))

    def undo(codes: np.ndarray) -> np.ndarray:
        return np.transpose([np.interp(c, *xy) for c, xy in zip(codes.T, curves, strict=True)])

    return KnownCode(latents, undo)


def exact_decoder(code: KnownCode, factors: np.ndarray, picture: Picture) -> Callable[[Any], Any]:
    """From a tensor of latents [n, D] to the logits of the picture of their factors."""
    z = standardise(factors)
    low, span = z.min(axis=0), np.ptp(z, axis=0)

    def decode(latents: Any) -> Any:
        pixels = np.asarray(picture(2 * (code.undo(latents.numpy()) - low) / span - 1), np.float32)
        if pixels.ndim != 4 or len(pixels) != len(latents):
            raise InputError(
                f"a decoder must draw [n, height, width, channels], but for {len(latents)} rows "
                f"it drew {list(pixels.shape)}"
            )
        if not -1e-3 <= pixels.min() <= pixels.max() <= 1 + 1e-3:
            raise InputError(
                f"a decoder must draw pixels from 0 to 1, but it drew {pixels.min():.3g} to "
                f"{pixels.max():.3g}"
            )
        return latents.new_tensor(pixels).logit(eps=1e-4)

    return decode


_Y, _X = np.indices((16, 16))[..., None] - 7.5


def _disc(x: Any, y: Any, radius: float) -> np.ndarray:
    return (1 + np.tanh(1.5 * (radius - np.hypot(_X - x, _Y - y)))) / 2


def _hue(factor: np.ndarray) -> np.ndarray:
    """RGB from red to nine tenths of the way round the hues, as in 3D Shapes."""
    k = (np.array([5, 3, 1]) + 2.7 * (factor + 1)) % 6
    return 1 - np.minimum(k, 4 - k).clip(0, 1)


def _of_two(draw: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Picture:
    return lambda factors: draw(*factors.T[:, :, None, None, None])


DECODERS: dict[str, Picture] = {
    "axes": _of_two(lambda a, b: _disc(3 * a, 3 * b, 2)),
    "diagonals": _of_two(lambda a, b: _disc(2.1 * (a + b), 2.1 * (a - b), 2)),
    "wall_floor": _of_two(lambda a, b: np.where(_Y < 0, _hue(a), _hue(b))),
    "object_background": _of_two(lambda a, b: _hue(b) + _disc(0, 0, 4) * (_hue(a) - _hue(b))),
}
"""Each draws two factors: as a disc's motions along two directions, or as the hues of two areas."""
