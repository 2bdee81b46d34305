"""Decide which columns of a table are factors, latents and log-variances."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disbench.base.contents import is_id, is_index, is_text, values
from disbench.base.errors import UsageError, listed
from disbench.base.text import fold, matching
from disbench.inputs.columns import Column, Columns, InputTable, select

_SPREAD = re.compile(r"(?<![a-z])(log|ln)?(sigma|std|stdd?ev|sd|var|variance|σ)s?(?![a-z])")
_MEAN = re.compile(r"(?<![a-z])(mu|mean|loc|μ)s?(?![a-z])")


class Roles(NamedTuple):
    factors: list[Column]
    latents: list[Column]
    logvar: list[Column]


def assign(
    table: InputTable, chosen: Columns, apart: Sequence[Column] | None, notes: list[str]
) -> Roles:
    """Give each column its role, and add to `notes` what was left out.

    `apart` are the factors, if they came in a table of their own.
    """
    header = table.header
    factors, latents = select(chosen.factors, header), select(chosen.latents, header)
    ignore = [p for p in chosen.ignore if apart is None or matching(p, header)]
    logvar, ignored = select(chosen.logvar, header), select(ignore, header)
    latents, factors = ([i for i in role if i not in ignored] for role in (latents, factors))
    if twice := [header[i] for i, n in Counter(factors + latents + logvar).items() if n > 1]:
        raise UsageError(f"a column can have one role only, but two were given to {listed(twice)}")
    if chosen.factors and not factors:
        raise UsageError("--ignore leaves no factor columns")

    # Only a column that the user named in full is a latent whatever it looks like.
    taken, spelt = {*factors, *logvar, *ignored}, set(map(fold, chosen.latents))
    named = {i for i in latents if fold(header[i]) in spelt}
    rest = [i for i in range(len(header)) if i not in taken and i not in named]
    logvar = logvar or [i for i in rest if "logvar" in fold(header[i])]
    if latents and set(latents) <= set(logvar):
        logvar = []
    taken = set(logvar)
    latents = [i for i in (latents if chosen.latents else rest) if i not in taken]

    def leave_out(unwanted: list[int], why: str, even_all: bool = False) -> None:
        if unwanted and (even_all or len(unwanted) < len(latents)):
            notes.append(f"left out {titles(header, unwanted)}: {why}")
            latents[:] = sorted(set(latents) - set(unwanted), key=latents.index)

    if not chosen.latents:
        found = table.columns
        leave_out([i for i in latents if is_index(found[i])], "a row index")
        leave_out([i for i in latents if is_text(found[i])], "text, and not a factor", True)
        leave_out([i for i in latents if is_id(found[i])], "an id or a row number")
        copies = [i for i in latents if any(_same(found[i], factor) for factor in apart or ())]
        leave_out(copies, "also a factor")
    spreads = [i for i in latents if i not in named and _SPREAD.search(header[i].casefold())]
    stems = Counter(_stem(header[i]) for i in set(latents) - set(spreads))
    # A spread goes with a mean: there are as many of them as of some numbered latents.
    if len(spreads) in (*stems.values(), stems.total()):
        leave_out(
            spreads,
            "named like the latents' spreads (standard deviations or variances). Use --latents "
            "to choose the columns yourself",
        )
    if not chosen.latents:
        stems = Counter(_stem(header[i]) for i in latents)
        odd = [i for i in latents if stems[_stem(header[i])] == 1]
        if len(odd) < stems.total() - len(odd) or (odd and max(stems.values()) > 2):
            leave_out(
                odd, "not numbered like the latents. Use --latents to choose the columns yourself"
            )
        _check_families(Counter(_stem(header[i]) for i in latents), notes)
    if not latents:
        raise UsageError("; ".join(["no columns are left for the latents", *notes]))
    counts = Counter(header[i] for i in factors + latents + logvar if header[i])
    if factors and (twice := [name for name, count in counts.items() if count > 1]):
        raise UsageError(f"several columns are called {listed(twice)}; rename all but one")
    return Roles(*([table.columns[i] for i in role] for role in (factors, latents, logvar)))


def titles(header: Sequence[str], positions: Sequence[int]) -> str:
    return listed([header[i] or f"column {i + 1}" for i in positions])


def _check_families(sizes: Counter[str], notes: list[str]) -> None:
    """Beside `mu_*`, as many `z_*` or `kl_*` probably describe the same latents."""
    means = [stem for stem, size in sizes.items() if size > 1 and _MEAN.search(stem)]
    twins = [s for s in sizes if s not in means and sizes[s] in map(sizes.get, means)]
    if twins:
        raise UsageError(
            f"the latents could be {listed(means)} or {listed(twins)}. Choose with --latents, as "
            f"in --latents '{means[0]}'"
        )
    if 1 < len(sizes) < sizes.total():
        notes.append(
            f"scored {listed([*sizes])} together as latents. Use --latents to choose the columns "
            "yourself"
        )


def _same(first: Column, second: Column) -> bool:
    return first.name == second.name and list(values(first)) == list(values(second))


def _stem(name: str) -> str:
    """What numbered columns share: `z*` for z0 and z1."""
    return re.sub(r"\d+", "*", name.casefold())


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


def note_row_numbers(codes: np.ndarray, notes: list[str]) -> None:
    """An array [N, D] is scored whole, even if it came from a table with an index."""
    if codes.dtype.kind in "iuf" and min(codes.shape) > 2 and (np.diff(codes[:, 0]) == 1).all():
        notes.append("the first column of the codes looks like row numbers, but is scored")


def note_whole_numbers(names: Sequence[str], codes: np.ndarray, notes: list[str]) -> None:
    """Point out columns of [N, D] that became latents by default and look like factors."""
    whole = np.all(codes == np.rint(codes), axis=0) & (np.ptp(codes, axis=0) > 0)
    if whole.any() and np.any(codes != np.rint(codes)):
        suspects = listed([names[j] for j in np.flatnonzero(whole).tolist()])
        notes.append(
            f"scored as latents although they hold only whole numbers: {suspects}. If they are "
            "factors or ids, add them to --factors or --ignore"
        )
