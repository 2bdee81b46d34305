"""The one way from whatever holds a user's codes and factors to arrays."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.cells import TextColumn
from disbench.base.errors import UsageError, listed
from disbench.datasets.arrays import ArrayFile
from disbench.metrics.arrays import check_same_index, real_matrix
from disbench.tables import roles
from disbench.tables.columns import Column, Columns, InputTable, frame_table, matching, select
from disbench.tables.files import open_file


@dataclass(kw_only=True, eq=False)
class Inputs:
    """Arguments for `make_sample`, and notes on how they were read."""

    codes: Any
    factors: Any
    logvar: Any
    factor_names: Sequence[str] | None = None
    latent_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def read_inputs(
    codes: Any,
    factors: Any = None,
    logvar: Any = None,
    columns: Columns | None = None,
    categorical: Sequence[int | str] = (),
) -> Inputs:
    """Each of the first three is a path, a DataFrame, an array or a tensor.

    A table or a file of named arrays may hold all three.
    """
    columns = columns or Columns()
    check_same_index(codes, factors, "factors")
    check_same_index(codes, logvar, "logvar")
    with ExitStack() as stack:

        def opened(given: Any, what: str) -> Any:
            if isinstance(given, str | os.PathLike):
                return open_file(Path(given), columns, stack)
            if hasattr(given, "iloc") and what != "logvar":
                frame = given.to_frame() if given.ndim == 1 else given
                return frame_table(frame, what, "factor_" * (what == "factors"))
            return given

        inputs = Inputs(
            codes=opened(codes, "codes"),
            factors=opened(factors, "factors"),
            logvar=opened(logvar, "logvar"),
        )
        if isinstance(inputs.codes, InputTable):
            if isinstance(codes, str | os.PathLike) and factors is None and not columns.factors:
                raise UsageError(
                    f"{codes}: name the factor columns with --factors A,B. The columns are: "
                    f"{listed(inputs.codes.header, 30)}"
                )
            _from_table(inputs, inputs.codes, columns)
        elif columns.latents or columns.ignore:
            raise UsageError("--latents and --ignore: only a table has columns to choose")
        elif isinstance(inputs.codes, ArrayFile):
            _from_arrays(inputs, inputs.codes, columns)
        elif isinstance(codes, str | os.PathLike):
            if factors is None and len(columns.factors) != 1:
                raise UsageError(f"{codes} holds the codes alone; add the factors' file after it")
            if factors is None:
                inputs.factors = opened(columns.factors[0], "factors")
            else:
                inputs.factor_names = columns.factors or None
            if columns.logvar:
                inputs.logvar = opened(columns.logvar[0], "logvar")
    _read_factors(inputs, categorical)
    return inputs


def _from_arrays(inputs: Inputs, file: ArrayFile, columns: Columns) -> None:
    def array(key: str) -> Any:
        found = matching(key, file.names)
        return file.read(file.names[found[0]]) if found else None

    inputs.codes, factors, stored = array("codes"), array("factors"), array("factor_names")
    if inputs.codes is None or factors is None:
        held = listed(file.names) or "nothing"
        raise UsageError(f"{file.path} needs arrays called codes and factors, but holds: {held}")
    names = list(columns.factors) if stored is None else stored.astype(str).ravel().tolist()
    if stored is not None and columns.factors and factors.shape[1:] == (len(names),):
        chosen = select(columns.factors, names, "factor")
        factors, names = factors[:, chosen], [names[k] for k in chosen]
    inputs.factors, inputs.factor_names, inputs.logvar = factors, names or None, array("logvar")


def _from_table(inputs: Inputs, table: InputTable, columns: Columns) -> None:
    found = roles.assign(table, columns, inputs.notes)
    inputs.codes, inputs.latent_names = _matrix(found.latents)
    if not columns.latents:
        roles.check_guessed_latents(inputs.latent_names, inputs.codes, inputs.notes)
    if found.logvar:
        logvar, names = _matrix(found.logvar)
        inputs.logvar = logvar[:, roles.pair_logvar(inputs.latent_names, names)]
    if found.factors:
        inputs.factors = InputTable(found.factors)


def _matrix(columns: Sequence[Column]) -> tuple[np.ndarray, list[str]]:
    """Numbers [N, D], and their names. A Parquet cell may hold a whole vector."""
    parts, names = [], []
    for column in columns:
        values = column.numbers() if isinstance(column, TextColumn) else column
        vectors = isinstance(values[0], np.ndarray)
        parts.append(real_matrix(list(values) if vectors else values, f"column {column.name}"))
        width = parts[-1].shape[1]
        names += [f"{column.name}_{j}" for j in range(width)] if vectors else [column.name]
    return np.hstack(parts), names


def _read_factors(inputs: Inputs, categorical: Sequence[int | str]) -> None:
    """Turn a table of factors into a DataFrame of numbers and labels."""
    if not isinstance(inputs.factors, InputTable):
        return
    import pandas as pd

    header, values = inputs.factors.header, {}
    unordered = [k for name in categorical for k in factor_positions(name, header)]
    for k, column in enumerate(inputs.factors.columns):
        values[k] = column
        if isinstance(column, TextColumn):
            # Text in a DataFrame is no accident of the format, so it may be any label.
            values[k], notes = column.factor(k in unordered or column.lines is None)
            inputs.notes += notes
            numeric = all(re.match(r"[-+−$€£(']*\s?\d", cell) for cell in set(column.cells))
            if numeric and values[k].dtype.kind == "U" and column.lines and k not in unordered:
                raise column.refuse(
                    column.cells[0],
                    "is not a plain number, in a column that looks numeric. If these are labels, "
                    "list the factor as categorical",
                )
    inputs.factors, inputs.factor_names = pd.DataFrame(values), header


def factor_positions(factor: Any, names: Sequence[str]) -> list[Any]:
    """The factors that a name, a pattern or a position stands for; none if it fits no name."""
    if not isinstance(factor, str):
        return [factor]
    return [int(factor)] if factor.isdecimal() and factor not in names else matching(factor, names)
