"""Read codes and factors from users' files. Nothing is ever unpickled."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from disbench.base.errors import listed
from disbench.metrics import columns
from disbench.metrics.arrays import real_matrix
from disbench.metrics.cells import CellReader
from disbench.metrics.columns import Layout
from disbench.metrics.delimited import decode, split_table
from disbench.metrics.errors import InputError

_NPY, _ZIP, _PARQUET, _GZIP = b"\x93NUMPY", b"PK", b"PAR1", b"\x1f\x8b"
_PICKLES = {".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_NO_PICKLE = "and unpickling can run any code, so it is never done"


@dataclass(frozen=True, kw_only=True, eq=False)
class Loaded:
    """The arguments of `make_sample` that a file holds, and notes on how it was read."""

    codes: Any
    factors: Any
    logvar: Any = None
    factor_names: list[str] | None = None
    latent_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """Yield the file's first bytes, and put its name to whatever goes wrong in reading it."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
        if path.suffix.lower() in _PICKLES or start[:2] in (b"\x80\x03", b"\x80\x04", b"\x80\x05"):
            raise InputError(f"this is a pickle, {_NO_PICKLE}. Save the arrays with numpy.savez")
        if path.suffix.lower() in _WORKBOOKS:
            raise InputError("workbooks are not read; save the sheet as CSV")
        yield start
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{path}: holds an array of Python objects, which is a pickle, {_NO_PICKLE}. "
                "Save it with .astype(float) or .astype(str)"
            ) from None
        raise InputError(f"{path}: the file is damaged or cut short ({error})") from None


def load(path: Path, factors_path: Path | None, layout: Layout) -> Loaded:
    """Read a .npz, a pair of .npy files, or a CSV or Parquet table, known by its content.

    For .npy files, `layout.factors` and `layout.logvar` may each name a file.
    """
    with _reading(path) as start:
        if not start.startswith(_NPY):
            if factors_path is not None:
                raise InputError(f"a second file ({factors_path}) goes only with a .npy of codes")
            if start.startswith(_ZIP):
                return _load_npz(path, layout)
            if start.startswith(_PARQUET):
                return _load_parquet(path, layout)
            if path.suffix.lower() in (".npz", ".npy", ".parquet"):
                raise InputError(f"the file is empty, damaged, or not in the {path.suffix} format")
            data = path.read_bytes()
            return _load_text(gzip.decompress(data) if start.startswith(_GZIP) else data, layout)
        _refuse_columns(latents=layout.latents, ignore=layout.ignore)
        sources = [factors_path] if factors_path else [Path(name) for name in layout.factors]
        if len(sources) != 1 or len(layout.logvar) > 1:
            raise InputError("a .npy holds the codes alone; add the factors' .npy file after it")
    return Loaded(
        codes=_load_npy(path),
        factors=_load_npy(sources[0]),
        logvar=_load_npy(Path(layout.logvar[0])) if layout.logvar else None,
        factor_names=list(layout.factors) or None if factors_path else None,
    )


def _refuse_columns(**options: Any) -> None:
    if given := [f"--{name}" for name, value in options.items() if value]:
        raise InputError(f"{listed(given)}: only a table has columns to choose")


def _load_npy(path: Path) -> np.ndarray:
    with _reading(path) as start:
        if not start.startswith(_NPY):
            raise InputError("this is not a .npy file")
        return np.load(path, allow_pickle=False)


def _load_npz(path: Path, layout: Layout) -> Loaded:
    _refuse_columns(latents=layout.latents, logvar=layout.logvar, ignore=layout.ignore)
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        names = archive.files

        def array(key: str) -> Any:
            found = columns.matching(key, names)
            return np.asarray(archive[names[found[0]]]) if found else None

        codes, factors, stored = array("codes"), array("factors"), array("factor_names")
        if codes is None or factors is None:
            raise InputError(
                f"needs arrays called codes and factors, but holds: {listed(names) or 'nothing'}"
            )
        factor_names = list(layout.factors) or None
        if stored is not None:
            factor_names = stored.astype(str).ravel().tolist()
            if layout.factors and factors.shape[1:] == (len(factor_names),):
                chosen = columns.select(layout.factors, factor_names, "factor")
                factors, factor_names = factors[:, chosen], [factor_names[k] for k in chosen]
        return Loaded(
            codes=codes, factors=factors, logvar=array("logvar"), factor_names=factor_names
        )


def _load_text(data: bytes, layout: Layout) -> Loaded:
    import pandas as pd

    table = split_table(decode(data), layout.factors)
    roles, notes = _roles(table.header, list(table.values.T), layout)
    reader = CellReader(table, roles.latents + roles.logvar + roles.factors, layout.decimal)
    names = [table.header[i] for i in roles.factors]
    unordered = categorical_factors(layout, names)
    values = {i: reader.numbers(i) for i in roles.latents + roles.logvar}
    for k, i in enumerate(roles.factors):
        values[i], remarks = reader.factor(i, k in unordered)
        notes += remarks
    return _from_frame(pd.DataFrame(values), table.header, roles, layout, notes)


def _load_parquet(path: Path, layout: Layout) -> Loaded:
    import pandas as pd

    frame = pd.read_parquet(path)
    # A named index is set aside like any other, unless it holds factors.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    wanted = [n for n in levels if any(columns.matching(f, [str(n)]) for f in layout.factors)]
    frame = frame.reset_index(wanted) if wanted else frame
    if frame.empty:
        raise InputError("too few rows: the table has none")
    header = [str(name) for name in frame.columns]
    frame = frame.set_axis(range(len(header)), axis=1)
    roles, notes = _roles(header, [frame[i].to_numpy() for i in frame], layout)
    return _from_frame(frame, header, roles, layout, notes)


def _roles(
    header: list[str], cells: list[np.ndarray], layout: Layout
) -> tuple[columns.Roles, list[str]]:
    roles = columns.assign(header, layout)
    latents, notes = [], []
    for i in roles.latents:
        if not layout.latents and columns.is_index(header[i], cells[i]):
            notes.append(f"column {header[i] or i + 1} was left out as a row index")
        elif not layout.latents and columns.is_text(cells[i]):
            notes.append(f"column {header[i]} holds text and is not in --factors; it was left out")
        else:
            latents.append(i)
    if not latents:
        raise InputError("no columns are left for the latents")
    return columns.Roles(roles.factors, latents, roles.logvar), notes


def _from_frame(
    frame: Any, header: list[str], roles: columns.Roles, layout: Layout, notes: list[str]
) -> Loaded:
    """`frame` is a DataFrame whose columns are positions in `header`."""

    def matrix(chosen: list[int]) -> tuple[np.ndarray, list[str]]:
        parts, names = [], []
        for i in chosen:
            # A Parquet cell may hold a whole vector.
            vectors = isinstance(frame[i].iloc[0], np.ndarray)
            part = real_matrix(frame[i].tolist() if vectors else frame[i], f"column {header[i]}")
            parts.append(part)
            names += [f"{header[i]}_{j}" for j in range(part.shape[1])] if vectors else [header[i]]
        return np.hstack(parts), names

    codes, latent_names = matrix(roles.latents)
    if not layout.latents:
        notes = notes + columns.check_guessed_latents(latent_names, codes)
    logvar = None
    if roles.logvar:
        logvar, logvar_names = matrix(roles.logvar)
        logvar = logvar[:, columns.pair_logvar(latent_names, logvar_names)]
    factor_names = [header[i] for i in roles.factors]
    return Loaded(
        codes=codes,
        factors=frame[roles.factors].set_axis(factor_names, axis=1),
        logvar=logvar,
        factor_names=factor_names,
        latent_names=latent_names,
        notes=notes,
    )


def categorical_factors(layout: Layout, factor_names: list[str] | None) -> list[int | str]:
    """`layout.categorical` as positions; as names where the file gives the factors none."""
    chosen: list[int | str] = []
    for name in layout.categorical:
        if name.isdecimal() and name not in (factor_names or ()):
            chosen.append(int(name))
        else:
            chosen += columns.select([name], factor_names, "factor") if factor_names else [name]
    return chosen
