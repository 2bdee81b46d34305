"""Latents in blocks of equal size, each of which is to hold one factor."""

from typing import Self

from pydantic import PositiveInt, model_validator

from disbench.models.method import MethodSettings


class BlockSettings(MethodSettings):
    block_size: PositiveInt = 1
    """How many latents form one block, which is meant to hold one factor and is scored as a unit.
    It must divide `latents`.
    """

    @model_validator(mode="after")
    def _whole_blocks(self) -> Self:
        if self.latents % self.block_size:
            raise ValueError(
                f"latents ({self.latents}) counts all blocks together, so it must be a multiple "
                f"of block_size ({self.block_size})"
            )
        return self


def equal_blocks(latents: int, size: int) -> tuple[tuple[int, ...], ...] | None:
    """What `Method.blocks` returns for such latents."""
    if size == 1:
        return None
    return tuple(tuple(range(start, start + size)) for start in range(0, latents, size))
