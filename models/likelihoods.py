"""How a decoder's output is compared with the data."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from disbench.models.densities import pixel_nll

LikelihoodName = Literal["bernoulli", "gaussian", "laplace"]


@dataclass(frozen=True)
class Likelihood:
    """`scale` is a Gaussian's standard deviation, or a Laplace's mean absolute deviation."""

    name: LikelihoodName = "bernoulli"
    scale: float = 1.0

    def mean(self, output: Tensor) -> Tensor:
        """What a decoder's output stands for. For images, the output is always logits."""
        return output if output.ndim == 2 and self.name != "bernoulli" else output.sigmoid()

    def nll(self, output: Tensor, data: Tensor) -> Tensor:
        """[B]: the negative log-likelihood of each row, in nats."""
        if self.name == "bernoulli":
            return pixel_nll(output, data)
        errors = (self.mean(output) - data).flatten(1) / self.scale
        if self.name == "gaussian":
            return (errors.square() / 2 + math.log(self.scale * math.sqrt(2 * math.pi))).sum(1)
        return (errors.abs() + math.log(2 * self.scale)).sum(1)
