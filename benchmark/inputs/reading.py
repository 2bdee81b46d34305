"""The one way from whatever holds a user's codes and factors to arrays."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from disbench.base.cells import TextColumn, text_column, texts
from disbench.base.contents import is_discrete, is_id, is_index, values
from disbench.base.errors import UsageError, listed, unknown
from disbench.base.factors import Factor, read_factors
from disbench.base.groups import likely_groups, read_groups
from disbench.base.paths import user_path
from disbench.base.sparse import dense
from disbench.base.text import fold, matching
from disbench.datasets.annotated import Annotated, obs_name
from disbench.inputs import roles
from disbench.inputs.built_in import as_in_dataset
from disbench.inputs.columns import (
    Column,
    Columns,
    InputTable,
    factor_positions,
    frame_table,
    select,
)
from disbench.inputs.files import NamedArrays, open_file
from disbench.inputs.joining import paired, take
from disbench.metrics.arrays import (
    as_matrix,
    check_same_index,
    factor_columns,
    factor_index,
    flatten_blocks,
    named,
    real_matrix,
)


@dataclass(kw_only=True, eq=False)
class Inputs:
    """Arguments for `make_sample`, and notes on how they were read."""

    codes: Any
    factors: Any
    """In the end a list of `Factor`s, or None."""
    logvar: Any
    factor_names: Sequence[str] | None = None
    latent_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    groups: Any = None
    likely_groups: dict[str, np.ndarray] = field(default_factory=dict)
    """Columns that were not used, and look like groups."""
    discrete: list[Column] = field(default_factory=list)
    """The columns of text or whole numbers, from every file, in the codes' order."""


def read_inputs(
    codes: Any,
    factors: Any = None,
    logvar: Any = None,
    columns: Columns | None = None,
    categorical: Sequence[int | str] = (),
    factor_names: Sequence[str] | None = None,
    dataset: str | None = None,
    group_by: Any = None,
) -> Inputs:
    """Each of the first three is a path, a DataFrame, an array or a tensor.

    A table or a file of named arrays may hold all three, and a torch Dataset the first two.
    A built-in `dataset` names the factors and says which are categorical, unless the user did.
    `group_by` is a column's or an array's name, or else the groups themselves.
    """
    chosen = columns or Columns()
    if getattr(getattr(codes, "index", None), "name", None) is None:  # a named one is an id
        check_same_index(codes, factors, "factors")
    check_same_index(codes, logvar, "logvar")
    if factors is None and _is_torch_dataset(codes):
        codes, factors = _pairs(codes)
    with ExitStack() as stack:

        def opened(given: Any, what: str) -> Any:
            # Factors that come apart say nothing about the other files' headers.
            own = chosen if factors is None or what == "factors" else replace(chosen, factors=())
            if isinstance(given, str | os.PathLike):
                given = open_file(user_path(given), own, stack)
            return _tabled(given, what, own)

        first, second = opened(codes, "codes"), opened(factors, "factors")
        if not isinstance(first, InputTable | NamedArrays | Annotated):
            # Beside a .npy file, --factors and --logvar may name files.
            if second is None and len(chosen.factors) == 1:
                factors, chosen = chosen.factors[0], replace(chosen, factors=())
                second = opened(factors, "factors")
            logvar = chosen.logvar[0] if chosen.logvar else logvar
        inputs = Inputs(codes=first, factors=second, logvar=opened(logvar, "logvar"))
        chosen = _unpack(inputs, chosen)
        _join(inputs, first, second, chosen)
        inputs.groups = group_by
        if isinstance(group_by, str):
            _choose_groups(inputs, group_by, chosen)
    if isinstance(codes, str | os.PathLike) and inputs.factors is inputs.logvar is None:
        if not isinstance(inputs.codes, InputTable):
            raise UsageError(f"{codes} holds the codes alone; add the factors' file")
        if not chosen.factors:
            raise UsageError(
                f"{codes}: name the factor columns with --factors A,B, or add the factors' file. "
                f"The columns are: {listed(inputs.codes.header, 30)}"
            )
    if inputs.factors is not None:
        _choose_factors(inputs, chosen)
        chosen = replace(chosen, factors=())
    _choose_latents(inputs, chosen)
    if inputs.factors is not None:
        labels = _columns(inputs, inputs.factor_names if factor_names is None else factor_names)
        inputs.factors = _typed(labels, categorical, chosen.missing, dataset, inputs.notes)
        if group_by is None:
            _find_likely_groups(inputs, [name for name, _ in labels])
    return inputs


def read_labels(
    given: Any,
    columns: Columns,
    categorical: Sequence[int | str],
    factor_names: Sequence[str] | None,
    dataset: str | None,
    notes: list[str],
) -> list[Factor]:
    """Factors without codes, read as `read_inputs` reads those that come apart."""
    with ExitStack() as stack:
        if isinstance(given, str | os.PathLike):
            given = open_file(user_path(given), columns, stack)
        given = _tabled(given, "factors", columns)
        inputs = Inputs(codes=None, factors=given, logvar=None, notes=notes)
        chosen = _unpack(inputs, columns)
    if isinstance(inputs.factors, InputTable):
        select(chosen.ignore, inputs.factor_names or inputs.factors.header)  # to refuse a slip
    elif chosen.ignore:
        raise UsageError("--ignore is for the columns of a table. Choose with --factors")
    _choose_factors(inputs, chosen)
    names = inputs.factor_names if factor_names is None else factor_names
    if isinstance(table := inputs.factors, InputTable):
        labels = [(column.name, column) for column in table.columns]
    else:
        matrix = as_matrix(table, "factors")
        if matrix.shape[1] > len(matrix):
            raise UsageError(f"the factors look transposed: their shape is {matrix.shape}")
        labels = list(enumerate(matrix.T))
    return _typed(named(labels, names), categorical, chosen.missing, dataset, notes)


def _is_torch_dataset(data: Any) -> bool:
    return any(kind.__module__ == "torch.utils.data.dataset" for kind in type(data).__mro__)


def _pairs(dataset: Any) -> tuple[list[Any], list[Any]]:
    items = (
        list(dataset) if hasattr(dataset, "__iter__") else [dataset[k] for k in range(len(dataset))]
    )
    if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        raise UsageError("each item of a Dataset must be a pair of a code and its factors")
    return [code for code, _ in items], [factors for _, factors in items]


def _tabled(data: Any, what: str, chosen: Columns) -> Any:
    """A table, if the columns have names or are factors in text. Anything else stays as it is."""
    if type(data).__name__ == "AnnData":
        return Annotated(data, f"the AnnData of {what}")
    array = isinstance(data, np.ndarray) and data.ndim in (1, 2)
    fields = data.dtype.names if array else None
    worded = array and data.dtype.kind in "USO" and what == "factors"
    if not (hasattr(data, "iloc") or fields or worded):
        return data
    import pandas as pd

    frame = pd.DataFrame({name: list(data[name]) for name in fields} if fields else data)
    return frame_table(frame, what, chosen)


def _unpack(inputs: Inputs, chosen: Columns) -> Columns:
    """Take the arrays out of .npz and HDF5 files, and return the choices that are left."""
    first, second = inputs.codes, inputs.factors
    chosen = _unpack_annotated(inputs, chosen)
    if isinstance(first, NamedArrays):
        inputs.codes = _tabled(first.take(chosen.latents, "codes"), "codes", chosen)
        if inputs.codes is None:
            raise UsageError(
                f"{first.file.path} has no array called codes, but holds: "
                f"{listed(first.unused) or 'nothing'}. Name the arrays with --latents and --factors"
            )
        if inputs.logvar is None:
            inputs.logvar = _tabled(first.take(chosen.logvar, "logvar"), "logvar", chosen)
        chosen = replace(chosen, latents=["*"] if chosen.latents else (), logvar=())
    if isinstance(inputs.logvar, NamedArrays | Annotated):
        raise UsageError("the log-variances must be a .npy file or a table, or be with the codes")
    if isinstance(labels := first if second is None else second, NamedArrays):
        # --factors names arrays, or else the columns of the array called factors.
        by_key = labels.has(chosen.factors) or not labels.has(["*factors"])
        array = labels.take(chosen.factors if by_key else (), "factors")
        chosen = replace(chosen, factors=()) if by_key else chosen
        if array is None and (labels.unused or second is not None):
            raise UsageError(
                f"{labels.file.path} has no array called factors. Name one with --factors: "
                f"{listed(labels.unused)}"
            )
        stored = labels.take((), "factor_names")
        stored = labels.file.attribute("factor_names") if stored is None else stored
        if stored is not None and array is not None and not array.dtype.names:
            inputs.factor_names = texts(stored)
        inputs.factors = _tabled(array, "factors", chosen)
    for source in (first, second):
        if isinstance(source, NamedArrays) and source.unused:
            inputs.notes.append(f"not scored in {source.file.path}: {listed(source.unused)}")
    return chosen


def _unpack_annotated(inputs: Inputs, chosen: Columns) -> Columns:
    """AnnData holds many matrices and labels, so the user names them."""
    first, labels = inputs.codes, inputs.codes if inputs.factors is None else inputs.factors
    if isinstance(first, Annotated):
        if len(chosen.latents) != 1 or len(chosen.logvar) > 1:
            raise UsageError(
                f"{first.source}: name one matrix with --latents: {listed([*first.matrices], 30)}"
            )
        inputs.codes = dense(first.matrix(chosen.latents[0], "latents")[:])
        if chosen.logvar:
            inputs.logvar = dense(first.matrix(chosen.logvar[0], "logvar")[:])
        chosen = replace(chosen, latents=(), logvar=())
    if isinstance(labels, Annotated):
        if not chosen.factors:
            raise UsageError(
                f"{labels.source}: name the factors with --factors A,B. The columns of obs are: "
                f"{listed([*labels.obs], 30)}"
            )
        chosen = replace(chosen, factors=list(map(obs_name, chosen.factors)))
        inputs.factors = frame_table(labels.obs, labels.source, chosen)
    return chosen


def _join(inputs: Inputs, first: Any, second: Any, chosen: Columns) -> None:
    """Put what came apart from the codes in the codes' order."""
    ours = _discrete(first, inputs.codes)
    if isinstance(inputs.logvar, InputTable):
        rows, _ = paired(ours, _discrete(None, inputs.logvar), (), [])
        inputs.logvar = inputs.logvar if rows is None else take(inputs.logvar, rows)
    theirs = _discrete(second, inputs.factors)
    scored = _names(chosen.latents, ours) | _names(chosen.factors, theirs)
    rows, key = None, None
    if second is not None:
        unread = [
            file.unread() if isinstance(file, NamedArrays) else [] for file in (first, second)
        ]
        rows, key = paired(ours, theirs, scored, inputs.notes, unread)
    inputs.discrete = ours + (theirs if rows is None else [c.take(rows) for c in theirs])
    if isinstance(inputs.factors, InputTable) and key not in {None, *scored}:
        inputs.factors = InputTable([c for c in inputs.factors.columns if c.name != key])
    if rows is not None:
        inputs.factors = take(inputs.factors, rows)


def _choose_groups(inputs: Inputs, name: str, chosen: Columns) -> None:
    """The column is then no latent, and a factor only if the user says so."""
    header = [column.name for column in inputs.discrete]
    if not (found := matching(name, header) or matching(name.rpartition("/")[2], header)):
        known = dict.fromkeys(filter(None, header))
        raise UsageError(f"--group-by: {unknown('column of text or whole numbers', name, known)}")
    if len(names := list(dict.fromkeys(fold(header[k]) for k in found))) > 1:
        raise UsageError(f"--group-by takes one column, and '{name}' fits {listed(names)}")
    column = inputs.discrete[found[0]]
    inputs.groups = read_groups(column.name, column, chosen.missing, inputs.notes)

    def without(table: Any) -> Any:
        if not isinstance(table, InputTable):
            return table
        kept = [c for c in table.columns if fold(c.name) not in names]
        return replace(table, columns=kept)

    wanted = _names(chosen.factors, [column])
    if not (wanted and inputs.factors is None):
        inputs.codes = without(inputs.codes)
    if not wanted:
        inputs.factors = without(inputs.factors)


def _find_likely_groups(inputs: Inputs, factor_names: list[str]) -> None:
    used, rows = {*factor_names, *(inputs.latent_names or ())}, len(inputs.factors[0].known)
    unused = {c.name: c for c in inputs.discrete if c.name not in used and len(values(c)) == rows}
    unused.pop("", None)
    inputs.likely_groups = dict(likely_groups(unused, inputs.factors))


def _discrete(source: Any, data: Any) -> list[Column]:
    """The columns of a file that could be ids or groups."""
    found = source.ids() if isinstance(source, NamedArrays) else []
    if isinstance(source, Annotated) and not isinstance(data, InputTable):
        obs = source.obs
        found = [text_column(obs.index.name or "", obs.index.to_numpy())]
        found += filter(is_discrete, (column for _, column in obs.items()))
    if isinstance(data, InputTable):
        found += [*data.index, *filter(is_discrete, data.columns)]
    return found


def _names(patterns: Sequence[str], columns: Sequence[Column]) -> set[str]:
    header = [column.name for column in columns]
    return {header[k] for pattern in patterns for k in matching(pattern, header)}


def _choose_factors(inputs: Inputs, chosen: Columns) -> None:
    """Of factors that came apart, `chosen.factors` chooses among the names, or gives them."""
    labels, names = inputs.factors, inputs.factor_names
    if not isinstance(labels, InputTable):
        if names and chosen.factors and np.shape(labels)[1:] == (len(names),):
            kept = select(chosen.factors, names, "factor")
            inputs.factors, names = labels[:, kept], [names[k] for k in kept]
        inputs.factor_names = names or chosen.factors or None
        return
    names = names or labels.header
    if len(names) != len(labels.columns):
        raise UsageError(f"{len(labels.columns)} factors need as many names, got {names}")
    kept = select(chosen.factors, names)
    if not kept:
        ids = [k for k, c in enumerate(labels.columns) if is_index(c) or is_id(c)]
        kept = [k for k in range(len(names)) if k not in ids] or ids
        if ids and kept is not ids:
            inputs.notes.append(f"left out {roles.titles(names, ids)} of the factors: an id")
    kept = [k for k in kept if not any(k in matching(p, names) for p in chosen.ignore)]
    if not kept:
        raise UsageError("no columns are left for the factors")
    inputs.factors = InputTable([labels.columns[k] for k in kept])
    inputs.factor_names = [f"factor_{n}" if (n := names[k]).isdecimal() else n for k in kept]


def _choose_latents(inputs: Inputs, chosen: Columns) -> None:
    if isinstance(inputs.logvar, InputTable):
        spreads = [c for c in inputs.logvar.columns if not is_index(c) and not is_id(c)]
        inputs.logvar, _ = _matrix(spreads or inputs.logvar.columns)
    if not isinstance(inputs.codes, InputTable):
        if chosen.factors or set(chosen.latents) - {"*"}:
            raise UsageError("--latents and --factors: an array has no columns to choose by name")
        if flatten_blocks(inputs.codes)[1]:
            return
        inputs.codes = as_matrix(inputs.codes, "codes")
        roles.note_row_numbers(inputs.codes, inputs.notes)
        return
    apart = inputs.factors.columns if isinstance(inputs.factors, InputTable) else None
    found = roles.assign(inputs.codes, chosen, apart, inputs.notes)
    inputs.codes, inputs.latent_names = _matrix(found.latents)
    if not chosen.latents:
        roles.note_whole_numbers(inputs.latent_names, inputs.codes, inputs.notes)
    if found.logvar and inputs.logvar is None:
        logvar, names = _matrix(found.logvar)
        inputs.logvar = logvar[:, roles.pair_logvar(inputs.latent_names, names)]
    if found.factors:
        inputs.factors = InputTable(found.factors)


def _matrix(columns: Sequence[Column]) -> tuple[np.ndarray, list[str]]:
    """Numbers [N, D], and their names."""
    parts = [
        real_matrix(c.numbers() if isinstance(c, TextColumn) else c, f"column {c.name}")
        for c in columns
    ]
    return np.hstack(parts), [column.name for column in columns]


def _columns(inputs: Inputs, names: Sequence[str] | None) -> list[tuple[str, Column]]:
    """The factors' columns by name, which must fit the codes."""
    shape = np.shape(flatten_blocks(inputs.codes)[0])
    if not isinstance(inputs.factors, InputTable):
        return factor_columns(inputs.factors, names, shape)
    columns = named([(column.name, column) for column in inputs.factors.columns], names)
    if len(values(columns[0][1])) + 1 == shape[0] and getattr(columns[0][1], "lines", None):
        raise UsageError(
            f"mismatched lengths: codes have {shape[0]} rows but factors have {shape[0] - 1}. If "
            "the factors' file has no header, add a line of names"
        )
    return columns


def _typed(
    columns: list[tuple[str, Column]],
    categorical: Sequence[int | str],
    missing: float | str | None,
    dataset: str | None,
    notes: list[str],
) -> list[Factor]:
    # A position counts in the user's columns, so it is settled before any is dropped.
    header = [name for name, _ in columns]
    declared = {factor_index(k, header) for c in categorical for k in factor_positions(c, header)}
    later = [c for c in categorical if not factor_positions(c, header)]
    if not (factors := read_factors(columns, declared, missing, notes)):
        raise UsageError("every label is missing")
    if dataset:
        factors, usual = as_in_dataset(factors, dataset, notes)
        later += [] if categorical else usual
    names = [factor.name for factor in factors]
    declared = {factor_index(k, names) for c in later for k in factor_positions(c, names) or [c]}
    return [replace(f, categorical=True) if k in declared else f for k, f in enumerate(factors)]
