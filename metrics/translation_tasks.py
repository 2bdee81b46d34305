"""The tasks of the translation metric, and the translators that learn them. Imports torch.

A translator adds to an image a circular convolution of it, with a kernel as large as the image. In
Fourier space that is one small regression for each frequency. The intervention model has its own,
which vmap and torch.compile accept.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample

_LIMIT = 10.0  # a pixel with this logit is black or white to within 5e-5
_RIDGE = 0.01  # keeps frequencies that the training images lack from being amplified
_PIXEL_RIDGE = 1e-4  # the same for pixel values
_ROUNDING = 1e-6  # a mean change in the pixels that is no change
_DECODED_AT_ONCE = 256


def _decode(sample: Sample, codes: np.ndarray) -> Tensor:
    """[..., D] -> logits [..., C, H, W]."""
    rows = torch.from_numpy(codes.reshape(-1, codes.shape[-1])).float()
    with torch.no_grad():
        logits = torch.cat([sample.decoder(part) for part in rows.split(_DECODED_AT_ONCE)])
    if logits.isnan().any():
        raise NotApplicable("the decoder returns NaN")
    if logits.ndim == 2:
        raise NotApplicable("needs images, and the data is vectors")
    logits = logits.float().clamp(-_LIMIT, _LIMIT).permute(0, 3, 1, 2)
    return logits.unflatten(0, codes.shape[:-1])


def _change(first: Tensor, second: Tensor) -> float:
    return float((first.sigmoid() - second.sigmoid()).abs().mean())


def live_tasks(
    sample: Sample, rng: np.random.Generator, pairs: int, images: int, min_change: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """Logits u and v, [pairs, 2 · images, C, H, W], for each latent or block that changes them.

    Each pair has its own two values of the latent, and its own rows for all the others.
    """
    if sample.decoder is None:
        raise NotApplicable("needs a decoder, and there is none")
    count = len(sample.codes)
    rows = sample.codes[rng.integers(count, size=(pairs, 2 * images))]
    # The two values are independent draws, stratified by rank and by the distance between ranks.
    # All latents share the ranks, so that their number and order do not change the score.
    start, distance = (np.arange(pairs) + rng.random((2, pairs))) / pairs
    ranks = (np.stack([start, (start + rng.permutation(distance)) % 1]) * count).astype(int)

    some = _decode(sample, rows.reshape(-1, rows.shape[-1])[:_DECODED_AT_ONCE])
    least = max(min_change * _change(some[1:], some[:-1]), _ROUNDING)
    found = False
    for unit in sample.units:
        values = sample.codes[:, unit]
        values = values[np.argsort(values[:, values.var(axis=0).argmax()], kind="stable")]
        codes = np.stack([rows, rows])
        codes[..., unit] = values[ranks][:, :, None]
        u, v = _decode(sample, codes)
        if _change(u, v) > least:
            found = True
            yield u, v
    if not found:
        raise NotApplicable("no latent changes the decoded image")


def translate_pixels(u: Tensor, v: Tensor) -> Tensor:
    """Fit u -> v by least squares on the first half of each task's images, and translate the rest.

    `u` and `v` are pixel values [tasks, images, C, H, W].
    """
    half, channels = u.shape[1] // 2, u.shape[2]
    spectra = torch.fft.rfft2(u, norm="ortho")
    train, change = spectra[:, :half], torch.fft.rfft2((v - u)[:, :half], norm="ortho")
    gram, cross = (
        torch.einsum("tnchw,tndhw->thwcd", train.conj().cdouble(), other.cdouble()) / half
        for other in (train, change)
    )
    kernels = torch.linalg.solve(gram + _PIXEL_RIDGE * torch.eye(channels, device=u.device), cross)
    added = torch.einsum("tnchw,thwcd->tndhw", spectra[:, half:], kernels.to(spectra.dtype))
    return (u[:, half:] + torch.fft.irfft2(added, u.shape[-2:], norm="ortho")).clamp(0, 1)


def difficulty(u: Tensor, v: Tensor) -> float:
    """The RMS error of translating one latent's tasks, over that of guessing without learning.

    The translator convolves along the rows or the columns, whichever does better. The guesses are
    u itself and the mean of v, in a geometric mean: against copying alone, a model would gain by
    folding several factors into one latent. The root makes it cost to spread one over several.
    """
    half = u.shape[1] // 2

    def error(guess: Tensor, wanted: Tensor) -> float:
        return float((guess - wanted[:, wanted.shape[1] // 2 :]).square().sum())

    def along(axis: int) -> float:
        lines = [t.movedim(axis, 2).flatten(1, 2)[..., None] for t in (u, v)]
        return error(translate_pixels(*lines), lines[1])

    guessed = (error(u[:, half:], v) * error(v[:, :half].mean(1, keepdim=True), v)) ** 0.5
    return (min(along(3), along(4)) / max(guessed, _ROUNDING)) ** 0.5


def translate(u: Tensor, v: Tensor, steps: int, lr: float) -> Tensor:
    """Learn u -> v on the first half of each task's images, and translate the second half.

    `u` and `v` are logits [tasks, images, C, H, W]. The weights, and a bias for each pixel, start
    at the least-squares fit, and then follow the cross-entropy's gradient with the inputs whitened.
    """
    half, sides = u.shape[1] // 2, u.shape[-2:]
    spectra = torch.fft.rfft2(u, norm="ortho")
    spectra = spectra - spectra[:, :half].mean(1, keepdim=True)  # which decouples the bias
    train, test = spectra[:, :half], spectra[:, half:]
    gram = torch.einsum("tnchw,tndhw->thwcd", *(t.cdouble() for t in (train.conj(), train))) / half
    inverse = torch.linalg.inv(gram + _RIDGE * torch.eye(u.shape[2], device=u.device))
    whitened = torch.einsum("thwcd,tndhw->tnchw", inverse.to(train.dtype), train.conj())
    whitened = whitened.contiguous()

    def fit(residual: Tensor) -> Tensor:
        """[tasks, 1 + C, C, H, W/2 + 1]: the bias, then the kernel from each input channel."""
        target = torch.fft.rfft2(residual, norm="ortho")
        kernels = [(channel * target).mean(1) for channel in whitened.split(1, dim=2)]
        return torch.stack([target.mean(1), *kernels], dim=1)

    def apply(weights: Tensor, inputs: Tensor) -> Tensor:
        total, *kernels = weights.split(1, dim=1)
        for kernel, channel in zip(kernels, inputs.split(1, dim=2), strict=True):
            total = total + kernel * channel
        return torch.fft.irfft2(total, sides, norm="ortho")

    weights, wanted = fit((v - u)[:, :half]), v[:, :half].sigmoid()
    for _ in range(steps):
        weights += lr * fit(wanted - (u[:, :half] + apply(weights, train)).sigmoid())
    return u[:, half:] + apply(weights, test)


class Translators:
    """Collects tasks, from any latents and runs, and trains as many at once as suits the device."""

    def __init__(self, steps: int, lr: float) -> None:
        self._steps, self._lr = steps, lr
        self._waiting: list[tuple[int, Tensor, Tensor]] = []
        self._errors: dict[int, list[np.ndarray]] = defaultdict(list)

    def add(self, run: int, u: Tensor, v: Tensor) -> None:
        pixels = 2**26 if u.is_cuda else 2**19  # a CPU is fastest within its cache
        for task in zip(u, v, strict=True):
            self._waiting.append((run, *task))
            if len(self._waiting) * u[0].numel() >= pixels:
                self._train()

    def finish(self) -> dict[int, list[np.ndarray]]:
        """For each run and task, CE(v, M(u)), CE(v, u) and CE(v, v) per test image."""
        if self._waiting:
            self._train()
        return self._errors

    def _train(self) -> None:
        runs, sources, targets = zip(*self._waiting, strict=True)
        self._waiting = []
        u, v = torch.stack(sources), torch.stack(targets)
        translated = translate(u, v, self._steps, self._lr)
        half = translated.shape[1]
        guesses = torch.stack([translated, u[:, half:], v[:, half:]], dim=1).double()
        losses = F.softplus(guesses) - guesses * guesses[:, 2:].sigmoid()
        for run, errors in zip(runs, (losses.flatten(2).sum(2) / half).cpu().numpy(), strict=True):
            self._errors[run].append(errors)
