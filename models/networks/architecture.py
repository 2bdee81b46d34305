"""What an architecture is: a recipe for an encoder and a decoder."""

from torch import nn

ImageShape = tuple[int, int, int]
"""Height, width and channels."""

InputShape = tuple[int, ...]
"""An `ImageShape`, or the number of features of vector data."""


class Architecture:
    """Builds networks for images of a given shape, or raises ValueError if it cannot."""

    version = 1
    """Part of a run's id, for a built-in. Raise it when a seed would give another network."""

    for_vectors = "mlp_small"
    """What stands in on vector data, where this is a method's default and needs images."""

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        """[B, H, W, C] images, 0 to 1 -> [B, outputs]."""
        raise NotImplementedError

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        """[B, inputs] -> [B, H, W, C] logits."""
        raise NotImplementedError

    def posterior(self, image: InputShape, latents: int, logits: int = 0) -> nn.Module:
        """An encoder of `latents` means, then as many log-variances, then `logits` more."""
        return self.encoder(image, 2 * latents + logits)

    def critic(self, image: InputShape, outputs: int) -> nn.Module:
        """A network that judges images, with the same shapes as an encoder."""
        return self.encoder(image, outputs)
