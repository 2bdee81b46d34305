"""Decide which columns of a table are factors, latents and log-variances."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disbench.base.cells import MISSING, TextColumn
from disbench.base.errors import UsageError, listed
from disbench.base.text import fold
from disbench.tables.columns import Column, Columns, InputTable, select

_INDEX = re.compile(
    r"|unnamed:\d+(\.\d+)?|indexlevel\d+|\.\.\.1|index|idx|id|row(id|number)?|level0|#|no\.?"
)
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE].*)?")
_NUMERIC = re.compile(r"\W*\d(?!.*\.[a-z]{3,4}$)|[-+]?inf(inity)?$|true$|false$|#[a-z/0]+[!?]$")


class Roles(NamedTuple):
    factors: list[Column]
    latents: list[Column]
    logvar: list[Column]


def assign(table: InputTable, columns: Columns, notes: list[str]) -> Roles:
    """Give each column its role, and add to `notes` what was left out."""
    header = table.header
    factors, latents = select(columns.factors, header), select(columns.latents, header)
    logvar, ignored = select(columns.logvar, header), select(columns.ignore, header)
    latents, factors = ([i for i in role if i not in ignored] for role in (latents, factors))
    if twice := [header[i] for i, n in Counter(factors + latents + logvar).items() if n > 1]:
        raise UsageError(f"a column can have one role only, but two were given to {listed(twice)}")
    if columns.factors and not factors:
        raise UsageError("--ignore leaves no factor columns")

    rest = [i for i in range(len(header)) if i not in {*factors, *latents, *logvar, *ignored}]
    logvar = logvar or [i for i in rest if "logvar" in fold(header[i])]
    for i in () if columns.latents else (i for i in rest if i not in logvar):
        if _is_index(table.columns[i]):
            notes.append(f"column {header[i] or i + 1} was left out as a row index")
        elif _is_text(table.columns[i]):
            notes.append(f"column {header[i]} holds text and is no factor, so it was left out")
        else:
            latents.append(i)
    if not latents:
        raise UsageError("no columns are left for the latents")
    named = Counter(header[i] for i in factors + latents + logvar if header[i])
    if factors and (twice := [name for name, count in named.items() if count > 1]):
        raise UsageError(f"several columns are called {listed(twice)}; rename all but one")
    return Roles(*([table.columns[i] for i in role] for role in (factors, latents, logvar)))


def _is_index(column: Column) -> bool:
    """Real numbers under a blank name are a latent whose name was lost."""
    cells = column.cells if isinstance(column, TextColumn) else map(str, column)
    return bool(_INDEX.fullmatch(fold(column.name))) and not any(map(_FRACTION.fullmatch, cells))


def _is_text(column: Column) -> bool:
    """Whether a column holds words, such as remarks or file names, and nothing numeric."""
    cells = column.cells if isinstance(column, TextColumn) else column
    words = {cell.casefold() for cell in cells if isinstance(cell, str)}
    return bool(words - MISSING) and not any(map(_NUMERIC.match, words))


def pair_logvar(latents: Sequence[str], logvar: Sequence[str]) -> list[int]:
    """For each latent, its log-variance: by the number in their names, else by position."""
    if len(logvar) != len(latents):
        raise UsageError(
            f"there are {len(logvar)} logvar columns ({listed(logvar)}) for {len(latents)} "
            f"latents ({listed(latents)}); choose with --latents, --logvar or --ignore"
        )
    ours, theirs = ([tuple(re.findall(r"\d+", n)) for n in names] for names in (latents, logvar))
    if len(set(ours)) == len(ours) and set(ours) == set(theirs):
        return [theirs.index(number) for number in ours]
    return list(range(len(latents)))


def check_guessed_latents(names: Sequence[str], codes: np.ndarray, notes: list[str]) -> None:
    """Refuse or note columns [N, D] that became latents by default and do not look like one."""
    counting = np.all(np.diff(np.sort(codes, axis=0), axis=0) == 1, axis=0)
    if len(codes) > 2 and counting.any() and not counting.all():
        raise UsageError(
            f"column {names[counting.argmax()]!r} looks like row numbers, not a latent; leave it "
            "out with --ignore, or list the latents with --latents"
        )
    whole = np.all(codes == np.rint(codes), axis=0) & (np.ptp(codes, axis=0) > 0)
    if whole.any() and np.any(codes != np.rint(codes)):
        suspects = listed([names[j] for j in np.flatnonzero(whole).tolist()])
        notes.append(
            f"scored as latents although they hold only whole numbers: {suspects}. If they are "
            "factors or ids, add them to --factors or --ignore"
        )
