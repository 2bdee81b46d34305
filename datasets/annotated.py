"""AnnData, the format of single-cell work: matrices of cells, and the table `obs` of labels."""

from pathlib import Path
from typing import Any

from disbench.base.errors import need_extra, suggest
from disbench.base.text import known_name
from disbench.datasets.errors import DataError


class Annotated:
    """An AnnData object. `source` names it in messages."""

    def __init__(self, data: Any, source: str) -> None:
        self.obs, self.source = data.obs, source
        kept = {f"obsm/{key}": matrix for key, matrix in data.obsm.items()}
        kept |= {f"layers/{key}": matrix for key, matrix in data.layers.items() if key}
        self.matrices = ({} if data.X is None else {"X": data.X}) | kept

    def matrix(self, given: str, setting: str) -> Any:
        """[N, F], dense or sparse. `obsm/` may be left out."""
        for name in (known_name(prefix + given, self.matrices) for prefix in ("", "obsm/")):
            if name in self.matrices:
                matrix = self.matrices[name]
                return matrix.to_numpy() if hasattr(matrix, "iloc") else matrix
        hint = suggest(given, self.matrices)
        raise DataError(f"{self.source} has no matrix '{given}'. {hint}", setting)


def obs_name(given: str) -> str:
    """A column of `obs`, which may be given by its path in the file."""
    return given.removeprefix("obs/").removesuffix("/codes")


def is_annotated(path: Path) -> bool:
    import h5py

    if not h5py.is_hdf5(path):
        return path.suffix.lower() == ".h5ad"
    with h5py.File(path, "r") as file:
        return path.suffix.lower() == ".h5ad" or file.attrs.get("encoding-type") == "anndata"


def read_annotated(path: Path) -> Annotated:
    """Whole, since some versions of anndata cannot slice a sparse matrix that stays on disk."""
    need_extra("anndata", "anndata", f"Reading {path}")
    import anndata

    return Annotated(anndata.read_h5ad(path), str(path))
