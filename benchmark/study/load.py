"""From a study's file or bundled name to its runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import disbench.studies
from disbench.errors import suggest
from disbench.provenance import git_commit
from disbench.study.catalog import Catalog
from disbench.study.expand import Study, expand
from disbench.study.nodes import Node, StudyError
from disbench.study.outline import KEYS, Outline
from disbench.study.overrides import apply_set, merge
from disbench.study.yamlfile import read_yaml


def bundled_studies() -> dict[str, Path]:
    folder = Path(disbench.studies.__file__).parent
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_study(given: str | os.PathLike[str]) -> Path:
    """A file, or else a bundled study: `NAME`, `NAME.yaml` or `studies/NAME.yaml`."""
    path, bundled = Path(given).expanduser(), bundled_studies()
    if path.exists() and not path.is_dir():
        return path
    if path.parent.as_posix() in (".", "studies") and path.name.removesuffix(".yaml") in bundled:
        return bundled[path.stem]
    nearby = sorted(str(file) for file in path.parent.glob("*.y*ml"))
    raise StudyError(
        f"{given}: there is no such study file or bundled study. "
        f"{suggest(given, [*bundled, *nearby])}"
    )


def load_study(
    given: str | os.PathLike[str], profile: str | None = None, overrides: Sequence[str] = ()
) -> Study:
    """Read and check a study. Raises `StudyError`, which names the file and line."""
    path = find_study(given)
    root = read_yaml(path)
    top = root.mapping("a study", KEYS)
    section = top.pop("profiles", Node({}, root.where))
    profiles = section.mapping("`profiles`")
    base = replace(root, value=top)
    if profile is not None and profile not in profiles:
        raise section.error(f"the study has no profile '{profile}'. {suggest(profile, profiles)}")
    for name, changes in profiles.items():
        changes.mapping(f"the profile '{name}'", [key for key in KEYS if key != "profiles"])

    def outline(name: str | None, catalog: Catalog, assignments: Sequence[str]) -> Outline:
        study = base if name is None else merge(base, profiles[name])
        for assignment in assignments:
            study = apply_set(study, assignment)
        return Outline(study, path.stem, catalog)

    catalog = Catalog(path.parent)
    study = expand(outline(profile, catalog, overrides), catalog.plugins, git_commit(path.parent))
    # A mistake in another profile should not wait for the day that it goes to the cluster.
    for name in profiles:
        if name != profile:
            outline(name, Catalog(path.parent), ()).check_values()
    return study
