"""What the source says about a class's fields, for the manual and for editors."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def definition(thing: Any) -> Any:
    """The syntax tree of one of disbench's own classes or functions."""
    node: Any = _tree(thing.__module__)
    for name in thing.__qualname__.split("."):
        *_, node = (child for child in node.body if getattr(child, "name", None) == name)
    return node


def attribute_docstrings(kind: type) -> dict[str, str]:
    """The string under each annotated attribute, each as one line. The nearest base's counts."""
    found = {}
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("disbench."):
            continue
        for field, below in pairwise(definition(base).body):
            match field, below:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


def meanings(settings: type[BaseModel]) -> dict[str, str]:
    """Each setting's description, or "" if it has none.

    pydantic's `use_attribute_docstrings` would read the source at every start, and would not pass
    a description on to a subclass that only changes the default.
    """
    written = attribute_docstrings(settings)
    fields = settings.model_fields
    return {name: field.description or written.get(name, "") for name, field in fields.items()}
