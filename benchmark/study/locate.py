"""Where study files and the site file are."""

import os
from pathlib import Path

import platformdirs

import disbench.studies
from disbench.base.errors import suggest
from disbench.base.paths import user_path
from disbench.study.nodes import StudyError


def bundled_studies() -> dict[str, Path]:
    folder = Path(disbench.studies.__file__).parent
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_study(given: str | os.PathLike[str]) -> Path:
    """A file, or else a bundled study: `NAME`, `NAME.yaml` or `studies/NAME.yaml`."""
    path, bundled = user_path(given), bundled_studies()
    if path.exists() and not path.is_dir():
        return path
    if path.parent.as_posix() in (".", "studies") and path.name.removesuffix(".yaml") in bundled:
        return bundled[path.stem]
    nearby = sorted(str(file) for file in path.parent.glob("*.y*ml"))
    raise StudyError(
        f"{given}: there is no such study file or bundled study. "
        f"{suggest(given, [*bundled, *nearby])}"
    )


def default_site() -> Path | None:
    """`$DISBENCH_SITE`, or else `site.yaml` in the user's configuration folder if it exists."""
    if named := os.environ.get("DISBENCH_SITE"):
        return Path(named)
    path = platformdirs.user_config_path("disbench") / "site.yaml"
    return path if path.exists() else None
