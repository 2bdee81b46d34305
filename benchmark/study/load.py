"""From a study's file, bundled name or dict to its runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from disbench.base.errors import suggest
from disbench.runs.components import Catalog
from disbench.store.folders import ResultsFolder
from disbench.study.building import LARGEST_DEVICE
from disbench.study.expand import Study, expand
from disbench.study.grid import validate
from disbench.study.locate import find_study
from disbench.study.nodes import Node
from disbench.study.options import KEYS, Slurm
from disbench.study.outline import Outline
from disbench.study.overrides import apply_set, merge
from disbench.study.yamlfile import read_yaml

Given = str | os.PathLike[str] | Mapping[str, Any]


def load_study(
    given: Given,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    site: Path | None = None,
    stored: ResultsFolder | None = None,
    memory: float = LARGEST_DEVICE,
) -> Study:
    """Read and check a study. Raises `StudyError`, which names the file and line.

    The `slurm` section of a `site` file lies under the study's own. A run may need `memory` bytes.
    """
    outline = load_outline(given, profile, overrides, site, stored)
    with outline.catalog.bystander:
        return expand(outline, min(memory, LARGEST_DEVICE))


def site_slurm(site: Path | None) -> Slurm:
    """For a study that has no `slurm` section of its own."""
    if not (site and (found := read_yaml(site).mapping("a site file", ["slurm"]))):
        return Slurm()
    return validate(Slurm, found["slurm"], found["slurm"].mapping("`slurm`", Slurm.model_fields))


def load_outline(
    given: Given,
    profile: str | None,
    overrides: Sequence[str],
    site: Path | None = None,
    stored: ResultsFolder | None = None,
    models_needed: bool = True,
) -> Outline:
    path = Path("study") if isinstance(given, Mapping) else find_study(given)
    root = Node.of(given, "study") if isinstance(given, Mapping) else read_yaml(path)
    top = root.mapping("a study", KEYS)
    if not models_needed:
        top.setdefault("models", Node("vae", root.where))
    section = top.pop("profiles", Node({}, root.where))
    profiles = section.mapping("`profiles`")
    if site and (defaults := read_yaml(site).mapping("a site file", ["slurm"])):
        top["slurm"] = merge(defaults["slurm"], top.get("slurm", Node({}, root.where)))
    base = replace(root, value=top)
    if profile is not None and profile not in profiles:
        raise section.error(f"the study has no profile '{profile}'. {suggest(profile, profiles)}")
    for name, changes in profiles.items():
        changes.mapping(f"the profile '{name}'", [key for key in KEYS if key != "profiles"])

    def outline(name: str | None, assignments: Sequence[str]) -> Outline:
        study = base if name is None else merge(base, profiles[name])
        for assignment in assignments:
            study = apply_set(study, assignment)
        return Outline(study, path.stem, Catalog(path.parent, stored))

    chosen = outline(profile, overrides)
    chosen.check_values()
    # A mistake in another profile should not wait for the day that it goes to the cluster.
    for name in profiles:
        if name != profile:
            outline(name, ()).check_values()
    return chosen
