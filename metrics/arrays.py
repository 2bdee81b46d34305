"""Turn arrays, tensors and DataFrames into checked numpy arrays.

Tensors and DataFrames are recognised by their methods, so neither library is imported.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from disbench.base.errors import unknown
from disbench.base.factors import LARGEST, Column
from disbench.base.sparse import dense
from disbench.base.text import known_name
from disbench.metrics.errors import InputError


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _untensored(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return list(map(_untensored, data))
    data = data if _is_pandas(data) else dense(data)
    if not hasattr(data, "detach"):
        return data
    data = data.detach().cpu()
    return (data.double() if data.is_floating_point() else data).numpy()  # numpy has no bf16


def as_matrix(data: Any, what: str) -> np.ndarray:
    """[N, D] of a vector, a matrix, a list of rows or of batches, or [N, D, 1, 1]."""
    data = _untensored(data)
    if np.ma.is_masked(data):
        raise InputError(f"{what}: some entries are masked; drop those rows first")
    try:
        if isinstance(data, list) and {getattr(part, "ndim", 0) for part in data} in ({2}, {4}):
            data = np.concatenate(data)
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{what}: the rows differ in length") from None
    if array.ndim and sum(size != 1 for size in array.shape[1:]) <= 1:
        array = array.reshape(len(array), math.prod(array.shape[1:]))
    if array.ndim != 2:
        found = f"shape {array.shape}" if array.ndim else type(data).__name__
        raise InputError(f"{what} must be an array of [rows, columns], got {found}")
    if array.size == 0:
        raise InputError(f"{what}: the array is empty, with shape {array.shape}")
    if array.dtype.kind not in "biufOUST":
        raise InputError(f"{what} must be real numbers, got {array.dtype}")
    return array


def flatten_blocks(data: Any) -> tuple[Any, list[list[int]] | None]:
    """[N, blocks, width] as [N, D], with each block's latents. Anything else stays as it is."""
    shape = list(getattr(data, "shape", ()))
    if len(shape) != 3 or min(shape[1:]) < 2:
        return data, None
    latents = np.arange(shape[1] * shape[2])
    return dense(data).reshape(shape[0], len(latents)), latents.reshape(shape[1:]).tolist()


def _refuse_any(bad: np.ndarray, what: str, problem: str) -> None:
    if bad.any():
        row, *column = np.argwhere(bad)[0]
        place = f"row {row}" + (f", column {column[0]}" if column else "")
        raise InputError(
            f"{what}: {bad.sum()} of {bad.size} values are {problem}, the first at {place} "
            "(counting from 0)"
        )


def real_matrix(data: Any, what: str) -> np.ndarray:
    """A finite float64 copy [N, D] of `data`; a vector becomes one column."""
    array = as_matrix(data, what)
    if array.dtype.kind == "O" and _is_pandas(data):
        _refuse_any(data.isna().to_numpy().reshape(array.shape), what, "NaN (missing)")
    try:
        array = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers: {error}") from None
    _refuse_any(np.isnan(array), what, "NaN (not finite, or missing)")
    _refuse_any(np.isinf(array), what, "infinite (not finite)")
    _refuse_any(np.abs(array) > LARGEST, what, f"too large (beyond {LARGEST:g})")
    return array


def factor_columns(
    data: Any, names: Sequence[str] | None, codes: tuple[int, ...]
) -> list[tuple[str, Column]]:
    """The columns of [N, K] under `names` or their own, if they fit codes of that shape."""
    matrix = as_matrix(data, "factors")
    check_same_rows(codes, matrix.shape, "factors")
    if matrix.shape[1] == codes[1] > codes[0]:
        raise InputError(
            f"codes and factors look transposed: both have shape {codes}, "
            "and each row must be one example"
        )
    if _is_pandas(data):
        return named(list((data.to_frame() if data.ndim == 1 else data).items()), names)
    return named(list(enumerate(matrix.T)), names)


def named(
    columns: Sequence[tuple[object, Column]], names: Sequence[str] | None
) -> list[tuple[str, Column]]:
    """The columns under `names`, if any. One that has only a number is called `factor_N`."""
    if names is None:
        names = [f"factor_{own}" if isinstance(own, Integral) else str(own) for own, _ in columns]
    if isinstance(names, str) or not len(columns) == len(names) == len(set(names)):
        count = len(columns)
        raise InputError(f"{count} factors need {count} different names, got {names!r}")
    return [(str(name), column) for name, (_, column) in zip(names, columns, strict=True)]


def check_same_rows(codes: tuple[int, ...], other: tuple[int, ...], what: str) -> None:
    """Refuse two shapes whose row counts differ, naming a likely transposition."""
    if codes[0] == other[0]:
        return
    turned = {
        (codes[1], other[0]): "codes look",
        (codes[0], other[1]): f"{what} look",
        (codes[1], other[1]): "both look",
    }
    hints = [who for (a, b), who in turned.items() if a == b and a >= max(codes[0], other[0])]
    hint = f"; {hints[0]} transposed (each row must be one example)" if hints else ""
    raise InputError(
        f"mismatched lengths: codes have {codes[0]} rows (shape {codes}) "
        f"but {what} have {other[0]} (shape {other}){hint}"
    )


def check_same_index(codes: Any, other: Any, what: str) -> None:
    """Refuse DataFrames that pair up one way by position and another way by index."""
    if not (_is_pandas(codes) and _is_pandas(other)) or codes.index.equals(other.index):
        return
    if codes.index.isin(other.index).all():
        raise InputError(
            f"codes and {what} have the same index in a different order. Pass "
            f"{what}.loc[codes.index] to pair rows by index, or {what}.to_numpy() by position"
        )


def factor_index(factor: object, names: Sequence[str]) -> int:
    """The position of a factor that is given by name or by position."""
    if isinstance(factor, Integral) and not isinstance(factor, bool):
        if not 0 <= int(factor) < len(names):
            raise InputError(f"there is no factor {factor}: {len(names)} factors, counted from 0")
        return int(factor)
    factor = known_name(str(factor), names)
    if factor not in names:
        raise InputError(unknown("factor", factor, names))
    return list(names).index(factor)
