"""Sparse arrays and tensors, known by their methods so that neither library is imported."""

from typing import Any


def dense(data: Any) -> Any:
    """A SciPy matrix or a torch tensor with its zeros filled in. Anything else stays as it is."""
    if hasattr(data, "toarray"):
        return data.toarray()
    return data.to_dense() if hasattr(data, "to_dense") else data
