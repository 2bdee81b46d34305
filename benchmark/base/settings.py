"""What is wrong with a setting, in the user's words."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from disbench.base.errors import suggest, unknown


def shown(value: Any) -> str:
    """A value, short enough for a message."""
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def explain(
    error: ValidationError, given: Mapping[str, Any], known: Iterable[str]
) -> tuple[str, str]:
    """The first setting that is wrong ("" for a combination of them), and a message about it."""
    problems = error.errors()
    first = problems[0]
    key = str(first["loc"][0]) if first["loc"] else ""
    value = given.get(key, first["input"])
    if first["type"] in ("extra_forbidden", "invalid_key"):
        return key, unknown("setting", key, known)
    if first["type"] == "value_error":
        return key, first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        if key in given:
            return key, f"{key} has too few items: {shown(value)}"
        return key, f"'{key}' is required here. Add `{key}: ...`."
    if not first["msg"].startswith("Input should be "):
        return key, f"{key}: {first['msg']}; got {shown(value)}"
    expected = dict.fromkeys(
        problem["msg"].removeprefix("Input should be ").replace("a valid array", "a list")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    )
    message = f"{key} must be {' or '.join(expected)}, not {shown(value)}."
    if first["type"] == "literal_error":
        message += " " + suggest(first["input"], first["ctx"]["expected"].split("'")[1::2])
    elif isinstance(value, str) and value[:1].isdigit():
        message += " Write a number without quotes, commas or units, and several as [1, 2]."
    return key, message
