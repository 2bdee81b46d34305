"""From a study's file or bundled name to its runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from disbench.base.errors import suggest
from disbench.provenance import git_commit
from disbench.study.catalog import Catalog
from disbench.study.expand import Study, expand
from disbench.study.locate import find_study
from disbench.study.nodes import Node
from disbench.study.outline import KEYS, Outline
from disbench.study.overrides import apply_set, merge
from disbench.study.yamlfile import read_yaml


def load_study(
    given: str | os.PathLike[str],
    profile: str | None = None,
    overrides: Sequence[str] = (),
    site: Path | None = None,
) -> Study:
    """Read and check a study. Raises `StudyError`, which names the file and line.

    The `slurm` section of a `site` file lies under the study's own.
    """
    path = find_study(given)
    root = read_yaml(path)
    top = root.mapping("a study", KEYS)
    section = top.pop("profiles", Node({}, root.where))
    profiles = section.mapping("`profiles`")
    if site and (defaults := read_yaml(site).mapping("a site file", ["slurm"])):
        top["slurm"] = merge(defaults["slurm"], top.get("slurm", Node({}, root.where)))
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
