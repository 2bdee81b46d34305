"""A user's pixels, of whatever type and range, as bytes."""

from pathlib import Path

import numpy as np

from disbench.datasets.errors import DataError
from disbench.datasets.sources import Source


def black_and_white(
    source: Source, given: tuple[float, float] | None, path: Path
) -> tuple[float, float]:
    if given:
        if given[0] >= given[1]:
            raise DataError("pixel_range must be [black, white], the lower first.", "pixel_range")
        return given
    low, high, whole = np.inf, -np.inf, True
    for block in source.blocks():
        low, high = np.minimum(low, block.min()), np.maximum(high, block.max())
        if block.dtype == np.uint8 and high > 1:
            return 0, 255
        whole = whole and (block.dtype.kind != "f" or np.array_equal(block, np.rint(block)))
    if not np.isfinite([low, high]).all():
        raise DataError(f"The images of {path} hold NaN or infinite pixels.", "path")
    if low >= -1e-3 and high <= 1 + 1e-3:
        return 0, 1
    # Fractions that end a little above 1 are overshoot far more often than very dark images.
    if low >= 0 and high <= 255.5 and (whole or high > 16):
        return 0, 255
    raise DataError(
        f"The pixels of {path} run from {low:g} to {high:g}, which is neither 0 to 1 nor "
        "0 to 255. Set pixel_range to the values of black and white, such as [-1, 1].",
        "pixel_range",
    )


def to_bytes(block: np.ndarray, black: float, white: float, path: Path) -> np.ndarray:
    if block.dtype == np.uint8 and (black, white) == (0, 255):
        return block
    scaled = np.rint((block.astype(np.float64) - black) * (255 / (white - black)))
    if not (scaled.min() >= 0 and scaled.max() <= 255):
        raise DataError(
            f"{path} has pixels from {block.min():g} to {block.max():g}, outside "
            f"pixel_range [{black:g}, {white:g}]. Widen it, or clip the images.",
            "pixel_range",
        )
    return scaled.astype(np.uint8)
