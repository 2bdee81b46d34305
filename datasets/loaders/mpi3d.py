"""MPI3D (Gondal et al., 2019)."""

import zipfile
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from disbench.datasets.arrays import ArrayFile
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress, data_home
from disbench.datasets.errors import DataError
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents

_LOCATION = "https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/"
# Of the files at their first address. They were published again in 2024 and in 2025.
_HASHES = {
    "real": "md5:0f33f609918fb5c97996692f91129802",
    "realistic": "md5:59a6225b88b635365f70c91b3e52f70f",
    "toy": "md5:55889cb7c7dfc655d6e0277beee88868",
}


class MPI3D(BuiltinData):
    """An object on a robot's arm, photographed or rendered.

    The set is by Gondal et al. (2019), under CC BY 4.0, and is used as published. Its converted
    copy takes 12.7 GB.

    The makers have replaced the files whose hashes are known. A file with the official name is
    therefore accepted with a warning, and its own hash becomes part of its runs' ids. Run
    `bench data fetch mpi3d` first. A `bench run` that has to download the file stops afterwards,
    because the ids have changed, and you must repeat it.

    The variant `complex` has 460,800 photographs of everyday objects, in 4 colours and 4 shapes.
    You download its file, `real3d_complicated_shapes_ordered.npz`, yourself. No hash is known for
    it.
    """

    variant: Literal["real", "realistic", "toy", "complex"] = Field(
        default="real",
        description="`real` and `complex` are photographs, and `realistic` and `toy` are "
        "renderings.",
    )

    manual_source: ClassVar[str] = "https://github.com/rr-learning/disentanglement_dataset"

    def contents(self) -> Contents:
        kinds = 4 if self.variant == "complex" else 6
        return Contents(
            "mpi3d",
            (64, 64, 3),
            {
                "object_color": kinds,
                "object_shape": kinds,
                "object_size": 2,
                "camera_height": 3,
                "background_color": 3,
                "horizontal_axis": 40,
                "vertical_axis": 40,
            },
            test_size=50_000,
            train_size=200_000,
            categorical=("object_color", "object_shape", "background_color"),
            default_pair=("horizontal_axis", "vertical_axis"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        name = f"mpi3d_{self.variant}.npz"
        if self.variant == "complex":
            return (OfficialFile("real3d_complicated_shapes_ordered.npz", None, (), (name,)),)
        return (OfficialFile(name, _LOCATION, (_HASHES[self.variant],), replaced=True),)

    def cache(self) -> Path:
        return data_home() / "mpi3d" / f"{self.variant}-v{self.recipe}"

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        if not zipfile.is_zipfile(paths[0]):
            raise DataError(f"{paths[0]} is cut off, or is not an .npz file. Delete or replace it.")
        with ArrayFile(paths[0]) as file:
            (rows, *_), _ = file.header("images")
            if rows != len(self.contents()):
                raise DataError(
                    f"{paths[0]} has {rows:,} images, and the variant '{self.variant}' has "
                    f"{len(self.contents()):,}. Set `variant` to the one that the file holds.",
                    "variant",
                )
            self._write(folder, file.blocks("images"), progress)

    def _import_command(self) -> str:
        return f"{super()._import_command()} --set variant={self.variant}"
