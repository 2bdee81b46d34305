"""Choosing runs by name, and by `--where`: the values or ranges of their settings and scores."""

import math
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from disbench.base.errors import UsageError, suggest
from disbench.reports.names import Named, is_number, spelled, split_list
from disbench.reports.results import Results, ScoreColumn

_SIGN = re.compile(r"(<=|>=|!=|==|<|>|=)(?![^\[]*\])")  # not within irs[quantile=0.9]
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = str.maketrans("<>", "><")


class Condition(NamedTuple):
    key: str
    sign: str
    value: str


def parse(*texts: str) -> list[Condition]:
    return [condition for text in texts for condition in _parse(text)]


def _parse(text: str) -> list[Condition]:
    """0.1<mig<=0.3 is two conditions."""
    parts = [part.strip() for part in _SIGN.split(text)]
    if len(parts) > 1 and parts[1] not in _ORDERS:
        key, sign, values = (part.strip() for part in _SIGN.split(text, maxsplit=1))
        if key and split_list(values):
            return [Condition(key, sign, values)]
    elif all(parts) and set(parts[1::2]) <= set(_ORDERS):
        if len(parts) == 3 and math.isnan(_number(parts[0])):
            return [Condition(*parts)]
        if len(parts) in (3, 5):
            below = Condition(parts[2], parts[1].translate(_MIRRORED), parts[0])
            return [below, Condition(*parts[2:])] if len(parts) == 5 else [below]
    raise UsageError(
        "--where takes KEY=VALUE or a range, as in beta=4, beta=2,4, 'mig>0.3' or '1<beta<=8', "
        f"not '{text}'. A shell needs quotes around < and >."
    )


def narrowed(results: Results, texts: Sequence[str], facts: pd.DataFrame) -> Results:
    """The rows that meet every condition. One that lacks the key meets none.

    `facts` has more to filter by, such as the seed, with the index of the rows.
    """
    kept = results
    for key, sign, text in parse(*texts):
        if sign in _ORDERS:  # an earlier range may have left no run that has the key
            values, _ = _values(results, key, facts)
            meets = _in_range(values, key, sign, text)
        else:
            values, score = _values(kept if len(kept) else results, key, facts)
            if score:
                raise UsageError(f"{key} is a score, so it takes a range, as in '{key}>=0.3'.")
            meets = _one_of(values, key, text) != (sign == "!=")
        kept = kept.take(kept.rows.index[kept.rows.index.isin(meets.index[meets])])
    return kept


def _values(
    results: Results, key: str, facts: pd.DataFrame
) -> tuple[pd.Series, ScoreColumn | None]:
    """Each row's value of a fact, a setting or a score, and that score."""
    if key in facts:
        return facts.loc[results.rows.index, key], None
    if key not in results.score_columns and (setting := results.find_setting(key)):
        return results.setting(setting), None
    if score := results.score_columns.get(key) or results.one(key):
        return results[score], score
    known = [*facts, *results.setting_columns, *results.score_columns]
    raise UsageError(f"no selected run has the setting or score '{key}'. {suggest(key, known)}")


def called(rows: pd.DataFrame, variants: list[Named], kind: str, names: list[str]) -> pd.DataFrame:
    """The rows whose data set, regime or model has one of these names or labels, or else all."""
    if not names:
        return rows
    found = {i: variants[i] for i in rows[f"{kind}_id"].unique()}
    require(kind, names, [*{n: 0 for v in found.values() for n in (v.name, v.label) if n}])
    ids = [i for i, v in found.items() if v.name in names or v.label in names]
    return rows[rows[f"{kind}_id"].isin(ids)]


def refuse_scores(results: Results, texts: Sequence[str]) -> None:
    """For what averages runs."""
    for key, sign, _ in parse(*texts):
        of_score = any(score.answers_to(key) for score in results.outputs)
        if sign in _ORDERS and of_score and key not in results.setting_columns:
            raise UsageError(
                f"a report cannot leave runs out by their {key}, since its means would be biased. "
                "`bench runs --where` lists runs by their scores."
            )


def require(what: str, names: Sequence[Any], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"no selected run has the {what} '{name}'. {suggest(name, known)}")


def _one_of(values: pd.Series, key: str, text: str) -> pd.Series:
    spellings = values.dropna().astype(object).map(_spelled)
    known = spellings.unique().tolist()
    wanted = [value if value in known else _respelled(value) for value in split_list(text)]
    require(f"{key} value", wanted, known)
    return spellings.isin(wanted)


def _spelled(value: Any) -> str:
    return value.date().isoformat() if isinstance(value, pd.Timestamp) else spelled(value)


def _respelled(text: str) -> str:
    """1e-3 as 0.001, True as true, and [a, b] as [a,b]."""
    try:
        return spelled(float(text))
    except ValueError:
        return text.lower() if text in ("True", "False") else text.replace(" ", "")


def _in_range(values: pd.Series, key: str, sign: str, text: str) -> pd.Series:
    bound: Any
    if pd.api.types.is_datetime64_any_dtype(values):
        bound = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
        kind = "a date such as 2026-03-31"
    else:
        bound, kind = _number(text), "a number such as 0.3"
        if not pd.api.types.is_numeric_dtype(values):
            if not (numeric := values.map(is_number)).any():
                raise UsageError(f"{key} is not a number, so it has no range. Use {key}=VALUE.")
            values = values[numeric].astype(float)
    if pd.isna(bound):
        raise UsageError(f"{key} must be compared with {kind}, not with '{text}'.")
    return _ORDERS[sign](values, bound)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
