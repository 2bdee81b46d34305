"""Decide which columns of a table are factors, latents and log-variances."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from disbench.base.errors import listed, unknown
from disbench.metrics.errors import InputError

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "-", "?"}
_UNNAMED = re.compile(r"|unnamed:_\d+(\.\d+)?|__index_level_\d+__|\.\.\.1")
_INDEX = re.compile(r"index|idx|id|row|row_(id|number)|level_0|#|no\.?")
_NUMERIC = re.compile(r"\W*\d(?!.*\.[a-z]{3,4}$)|[-+]?inf(inity)?$|true$|false$|#[a-z/0]+[!?]$")
_LOGVAR = re.compile(r"log_?var")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the user said about a table. Columns are names or patterns such as `z*`."""

    factors: Sequence[str] = ()
    latents: Sequence[str] = ()
    """By default every column that has no other role."""
    logvar: Sequence[str] = ()
    """By default the columns with "logvar" in their names."""
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    decimal: str | None = None


@dataclass(frozen=True)
class Roles:
    """Positions in the header."""

    factors: list[int]
    latents: list[int]
    logvar: list[int]


def fold(name: str) -> str:
    """A name without the differences that people do not mean: case, padding, space or dash."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def matching(pattern: str, header: Sequence[str]) -> list[int]:
    """The columns that a name or a pattern stands for. An exact match comes before a loose one."""
    wanted, names = fold(pattern), [fold(name) for name in header]
    return (
        [i for i, name in enumerate(header) if name == pattern]
        or [i for i, name in enumerate(names) if name == wanted]
        or [i for i, name in enumerate(names) if name and fnmatchcase(name, wanted)]
    )


def select(patterns: Sequence[str], header: Sequence[str], kind: str = "column") -> list[int]:
    """The columns of all the patterns, in the patterns' order; each must match something."""
    chosen: list[int] = []
    for pattern in patterns:
        found = matching(pattern, header)
        if not found:
            raise InputError(unknown(kind, pattern, filter(None, header)))
        if len(found) > 1 and not set(pattern) & set("*?["):
            raise InputError(f"{len(found)} columns are called {pattern!r}; rename all but one")
        chosen += found
    return list(dict.fromkeys(chosen))


def assign(header: Sequence[str], layout: Layout) -> Roles:
    """Give each column its role."""
    if not layout.factors:
        raise InputError(
            f"name the factor columns with --factors A,B. The columns are: {listed(header, 30)}"
        )
    factors, latents = select(layout.factors, header), select(layout.latents, header)
    logvar, ignored = select(layout.logvar, header), select(layout.ignore, header)
    latents, factors = ([i for i in role if i not in ignored] for role in (latents, factors))
    if twice := [header[i] for i, n in Counter(factors + latents + logvar).items() if n > 1]:
        raise InputError(f"a column can have one role only, but two were given to {listed(twice)}")
    if not factors:
        raise InputError("--ignore leaves no factor columns")

    rest = [i for i in range(len(header)) if i not in {*factors, *latents, *logvar, *ignored}]
    logvar = logvar or [i for i in rest if _LOGVAR.search(fold(header[i]))]
    if not layout.latents:
        latents = [i for i in rest if i not in logvar]
    named = Counter(header[i] for i in factors + latents + logvar if header[i])
    if twice := [name for name, count in named.items() if count > 1]:
        raise InputError(f"several columns are called {listed(twice)}; rename all but one")
    return Roles(factors, latents, logvar)


def is_index(name: str, cells: np.ndarray) -> bool:
    """Whether a column [N] that would otherwise be a latent is a saved row index."""
    if not (_UNNAMED.fullmatch(fold(name)) or _INDEX.fullmatch(fold(name))):
        return False
    # Real numbers under a blank name are a latent whose name was lost.
    return not any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*([eE].*)?", str(cell)) for cell in cells)


def is_text(cells: np.ndarray) -> bool:
    """Whether a column [N] holds words, such as remarks or file names, and nothing numeric."""
    words = [cell.casefold() for cell in cells if isinstance(cell, str)]
    return any(word not in MISSING for word in words) and not any(map(_NUMERIC.match, words))


def pair_logvar(latents: Sequence[str], logvar: Sequence[str]) -> list[int]:
    """For each latent, its log-variance: by the number in their names, else by position."""
    if len(logvar) != len(latents):
        raise InputError(
            f"there are {len(logvar)} logvar columns ({listed(logvar)}) for {len(latents)} "
            f"latents ({listed(latents)}); choose with --latents, --logvar or --ignore"
        )
    ours, theirs = ([tuple(re.findall(r"\d+", n)) for n in names] for names in (latents, logvar))
    if len(set(ours)) == len(ours) and set(ours) == set(theirs):
        return [theirs.index(number) for number in ours]
    return list(range(len(latents)))


def check_guessed_latents(names: Sequence[str], codes: np.ndarray) -> list[str]:
    """Refuse or warn of columns [N, D] that became latents by default and do not look like one."""
    whole = np.all(codes == np.rint(codes), axis=0) & (np.ptp(codes, axis=0) > 0)
    for j in np.flatnonzero(whole).tolist():
        if len(codes) > 2 and np.all(np.diff(np.sort(codes[:, j])) == 1):
            raise InputError(
                f"column {names[j]!r} looks like row numbers, not a latent; leave it out with "
                "--ignore, or list the latents with --latents"
            )
    if whole.any() and np.any(codes != np.rint(codes)):
        suspects = listed([names[j] for j in np.flatnonzero(whole).tolist()])
        return [
            f"scored as latents although they hold only whole numbers: {suspects}. If they are "
            "factors or ids, add them to --factors or --ignore"
        ]
    return []
