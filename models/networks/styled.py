"""The networks of Hsu et al. (2023, 2024), whose decoders take the code as a style.

`QlaeNet` and `TripodNet` follow the authors' code, and the other two are our variants.
Inside, feature maps are [B, C, H, W], and all is in full precision.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.conv import Resize
from disbench.models.networks.layers import Network, perceptron, smooth_block

_STYLE = 256
_Activation = Callable[[Tensor], Tensor]


def _leaky(h: Tensor) -> Tensor:
    return F.leaky_relu(h, 0.3)


def _per_image(h: Tensor, eps: float = 1e-5) -> Tensor:
    """Instance normalisation, which here also allows a map of one pixel."""
    variance, mean = torch.var_mean(h, (2, 3), correction=0, keepdim=True)
    return (h - mean) * (variance + eps).rsqrt()


def _padded(image: InputShape) -> tuple[int, int]:
    """The sides of the innermost map. It has two pixels at least, so that it can be normalised."""
    return max(2, -(-image[0] // 16)), max(2, -(-image[1] // 16))


class _Unit(nn.Module):
    """A convolution, an instance norm that a style may scale and shift, and an activation."""

    def __init__(self, convolution: nn.Module, width: int, act: _Activation, styled: bool) -> None:
        super().__init__()
        self.convolution, self.act = convolution, act
        self.style = nn.Linear(_STYLE, 2 * width) if styled else None

    def forward(self, h: Tensor, style: Tensor | None = None) -> Tensor:
        h = _per_image(self.convolution(h))
        if self.style is not None:
            scale, shift = self.style(style)[..., None, None].chunk(2, dim=1)
            h = (1 + scale) * h + shift
        return self.act(h)


class _AffineNorm(nn.Module):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.eps = eps

    def forward(self, h: Tensor) -> Tensor:
        return self.weight[:, None, None] * _per_image(h, self.eps) + self.bias[:, None, None]


class _QlaeUnit(_Unit):
    """The activation comes before the norm, and the style passes through a ReLU."""

    def forward(self, h: Tensor, style: Tensor | None = None) -> Tensor:
        assert self.style is not None
        scale, shift = self.style(style).relu()[..., None, None].chunk(2, dim=1)
        return scale * _per_image(self.act(self.convolution(h)), 1e-6) + shift


class _Units(nn.ModuleList):
    def __init__(self, units: list[nn.Module], residual: bool = False) -> None:
        super().__init__(units)
        self.residual = residual

    def forward(self, h: Tensor, style: Tensor | None = None) -> Tensor:
        out = h
        for unit in self:
            out = unit(out, style) if isinstance(unit, _Unit | _Units) else unit(out)
        return h + out if self.residual else out


class _Widening(nn.Module):
    """A residual block that changes the width, with a 1 × 1 convolution on its shortcut."""

    def __init__(self, block: nn.Module, inputs: int, width: int) -> None:
        super().__init__()
        self.block, self.shortcut = block, nn.Conv2d(inputs, width, 1)

    def forward(self, h: Tensor) -> Tensor:
        return self.shortcut(h) + self.block(h)


class _ChannelsFirst(nn.Module):
    def __init__(self, centred: bool = True) -> None:
        super().__init__()
        self.centred = centred

    def forward(self, images: Tensor) -> Tensor:
        h = images.permute(0, 3, 1, 2)
        return 2 * h - 1 if self.centred else h


class _Decoder(nn.Module):
    def __init__(self, mapping: nn.Module, start: Tensor, stages: list[_Units], image: InputShape):
        super().__init__()
        self.mapping, self.start = mapping, nn.Parameter(start)
        self.stages, self.crop = nn.ModuleList(stages), Resize(*image[:2])

    def activations(self, z: Tensor, stages: int = 3) -> list[Tensor]:
        """The style, and the output of each of the first stages."""
        found = [style := self.mapping(z)]
        h = self.start.expand(len(z), *self.start.shape)
        for stage in list(self.stages)[:stages]:
            found.append(h := stage(h, style))
        return found

    def forward(self, z: Tensor) -> Tensor:
        return self.crop(self.activations(z, len(self.stages))[-1].permute(0, 2, 3, 1))


class Styled(Architecture):
    """Our variant of the network `qlae`.

    Its decoder normalises before each activation, and applies the style as (1 + scale) h + shift.
    Its leaky ReLUs have a slope of 0.3, its encoder's norms have no weights, its convolutions have
    biases, and its inputs run from −1 to 1.
    """

    widths = (32, 64, 128, 256)
    _biases, _centred = True, True

    def _stage(self, inputs: int, width: int, up: bool) -> _Units:
        last = nn.ConvTranspose2d if up else nn.Conv2d
        layers = [nn.Conv2d(inputs, width, 3, 1, 1), nn.Conv2d(width, width, 3, 1, 1)]
        return _Units([_Unit(c, width, _leaky, up) for c in (*layers, last(width, width, 4, 2, 1))])

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        rows, columns = _padded(image)
        stages = [self._stage(*pair, up=False) for pair in pairwise([image[2], *self.widths])]
        dense = perceptron([rows * columns * self.widths[-1], 256, 256, outputs], nn.ReLU)
        inputs = Resize(16 * rows, 16 * columns), _ChannelsFirst(self._centred)
        return Network(*inputs, *stages, nn.Flatten(), *dense)

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        widths = [self.widths[-1], *reversed(self.widths)]
        stages = [self._stage(*pair, up=True) for pair in pairwise(widths)]
        stages[-1].append(nn.Conv2d(widths[-1], image[2], 3, 1, 1, bias=self._biases))
        mapping = Network(*perceptron([inputs, _STYLE, _STYLE], nn.ReLU), nn.ReLU())
        return _Decoder(mapping, torch.full((widths[0], *_padded(image)), 0.1), stages, image)


class QlaeNet(Styled):
    """Twelve convolutions each way, with the code as a style (Hsu et al. 2023).

    The authors use it for `qlae` and `bioae`. The code scales and shifts each instance norm of the
    decoder. The network always computes in full precision.
    """

    _biases, _centred = False, False

    def _stage(self, inputs: int, width: int, up: bool) -> _Units:
        last, act = nn.ConvTranspose2d if up else nn.Conv2d, nn.LeakyReLU(0.2)
        layers = [nn.Conv2d(n, width, 3, 1, 1, bias=False) for n in (inputs, width)]
        convolutions = *layers, last(width, width, 4, 2, 1, bias=False)
        if up:
            return _Units([_QlaeUnit(c, width, act, styled=True) for c in convolutions])
        return _Units([nn.Sequential(c, _AffineNorm(width, 1e-6), act) for c in convolutions])


class TripodNet(Architecture):
    """Residual blocks with GELUs, with the code as a style (Hsu et al. 2024).

    It always computes in full precision. By a count of its tensors, one run of the method `tripod`
    on 64 × 64 images needs about 6 GB of GPU memory, so few runs fit in a stack.
    """

    version = 2
    for_vectors = "mlp_smooth"
    widths = (32, 64, 128, 256)

    def _blocks(self, width: int, styled: bool) -> list[nn.Module]:
        def unit() -> nn.Module:
            return _Unit(nn.Conv2d(width, width, 3, 1, 1), width, F.gelu, styled)

        return [_Units([unit(), unit()], residual=True) for _ in range(2)]

    def _encoding(self, inputs: int, width: int) -> list[nn.Module]:
        def unit(channels: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(channels, width, 3, 1, 1), _AffineNorm(width), nn.GELU())

        same = inputs == width
        first = _Units([unit(inputs), unit(width)], residual=same)
        second = _Units([unit(width), unit(width)], residual=True)
        return [first if same else _Widening(first, inputs, width), second]

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        rows, columns = _padded(image)
        layers = [Resize(16 * rows, 16 * columns), _ChannelsFirst()]
        for inputs, width in zip((image[2], *self.widths[1:]), self.widths, strict=True):
            # A 2 × 2 stride is space-to-depth and a 1 × 1 convolution.
            layers += [*self._encoding(inputs, width), nn.Conv2d(width, 2 * width, 2, 2)]
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), *smooth_block(2 * self.widths[-1], 512)]
        return Network(*layers, nn.Linear(512, outputs))

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        widths = [2 * width for width in reversed(self.widths)]
        stages = [
            _Units(
                [*self._blocks(n, True), nn.Upsample(scale_factor=2), nn.Conv2d(n, out, 3, 1, 1)]
            )
            for n, out in pairwise([*widths, image[2]])
        ]
        mapping = Network(*smooth_block(inputs, _STYLE), *smooth_block(_STYLE, _STYLE))
        return _Decoder(mapping, torch.ones(widths[0], *_padded(image)), stages, image)


class FirstTripodNet(TripodNet):
    """Version 1, for stored runs: its encoder has a stem convolution and plain norms."""

    version = 1

    def _encoding(self, inputs: int, width: int) -> list[nn.Module]:
        stem = [nn.Conv2d(inputs, width, 3, 1, 1)] if width == self.widths[0] else []
        return [*stem, *self._blocks(width, False)]
