"""Tables of the settings of a pydantic model."""

import json
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from disbench.base.docstrings import meanings
from docsite.writing import required, table

_WORDS = {int: "integer", float: "number", str: "text", bool: "`true` or `false`", Path: "path"}


class Setting(NamedTuple):
    name: str
    type: str
    default: str
    meaning: str


def as_yaml(value: Any) -> str:
    match value:
        case Enum():
            return as_yaml(value.value)
        case str() if value:
            return value
        case float():
            return f"{value:g}"
        case tuple() | list():
            return f"[{', '.join(map(as_yaml, value))}]"
        case dict():
            return "{" + ", ".join(f"{key}: {as_yaml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def _choices(kind: Any) -> list[str]:
    """What a study may write for a value of this type."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        return _choices(arguments[0])
    if origin in (Union, UnionType):
        return [word for one in arguments if one is not NoneType for word in _choices(one)]
    if origin is Literal:
        return [f"`{as_yaml(value)}`" for value in arguments]
    if origin in (tuple, list):
        fixed = origin is tuple and arguments and ... not in arguments
        return [f"list of {len(arguments)}" if fixed else "list"]
    return ["any" if origin is Any else _WORDS.get(origin, "mapping")]


def _type(field: FieldInfo) -> str:
    *others, last = dict.fromkeys(_choices(field.annotation))
    return f"{', '.join(others)} or {last}" if others else last


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "not set" if value is None else f"`{as_yaml(value)}`"


def settings_of(model: type[BaseModel], owner: str, prefix: str = "") -> list[Setting]:
    fields = model.model_fields
    return [
        Setting(
            f"`{prefix}{name}`",
            _type(fields[name]),
            _default(fields[name]),
            required(meaning, f"The setting '{name}' of {owner}"),
        )
        for name, meaning in meanings(model).items()
    ]


def settings_table(settings: list[Setting]) -> str:
    """It has a class, by which site.css stacks its cells on a narrow screen."""
    body = table(["Setting", "Type", "Default", "Meaning"], settings)
    return body and f'<div class="settings" markdown>\n\n{body}\n\n</div>'
