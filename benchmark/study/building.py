"""Trying a model before any work: its own refusals, and whether it can fit in memory."""

import math
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import torch

from disbench.base.errors import first_line, listed, unknown
from disbench.datasets import DataError, DatasetInfo, DatasetSpec
from disbench.departures import CHANGING_CATEGORIES
from disbench.models import ARCHITECTURES, LabelSettings, MethodSettings, PairSettings, densities
from disbench.models.methods.autoencoders import BioAE
from disbench.models.networks.mlp import MLP
from disbench.spec import Params
from disbench.study.nodes import StudyError
from disbench.study.options import Train
from disbench.study.outline import ModelEntry, Outline
from disbench.training.footprint import least_bytes
from disbench.training.recipe import Recipe
from disbench.training.setup import input_info, make_setup
from disbench.training.supervision import pairing_of
from disbench.training.trainer import build_model
from disbench.training.trial import trial_values

LARGEST_DEVICE = 300e9
"""Bytes. No run is allowed more, wherever it is to train."""


def vectors(entry: ModelEntry) -> str:
    return "train.input gives vectors" if entry.input else "the data is vectors"


def for_data(entry: ModelEntry, settings: MethodSettings, info: DatasetInfo) -> MethodSettings:
    """The settings with a dense network for vectors. Raises ValueError if they cannot suit."""
    if isinstance(settings, PairSettings):
        settings = _for_pairs(settings, info)
    if isinstance(settings, LabelSettings) and not info.factor_names:
        raise DataError(f"{entry.name} needs labels, and the data has none.")
    if not info.vectors:
        return settings
    network = ARCHITECTURES.get(settings.architecture)
    if network and not issubclass(network, MLP):
        if not entry.default_network:
            dense = [name for name, kind in ARCHITECTURES.items() if issubclass(kind, MLP)]
            raise DataError(
                f"the architecture {settings.architecture} needs images, and {vectors(entry)}. "
                f"Choose from: {listed(dense)}.",
                "architecture",
            )
        settings = settings.model_copy(update={"architecture": network.for_vectors})
    return settings


def for_recipe(entry: ModelEntry, settings: MethodSettings, train: Params) -> MethodSettings:
    """The small decay that `bioae` has by default gives way to AdamW's."""
    decays = Recipe.of(train).optimizer == "adamw"
    if decays and entry.method is BioAE and "weight_decay" not in settings.model_fields_set:
        return settings.model_copy(update={"weight_decay": 0.0})
    return settings


def _for_pairs(settings: PairSettings, info: DatasetInfo) -> PairSettings:
    """The data's own pairs are the default. What a pairing does not use takes its default."""
    own = info.paired and "pairing" not in settings.model_fields_set
    name = "given" if own else settings.pairing
    update: dict[str, Any] = {"changed": 1} if name in ("given", "laplace") else {}
    categories = [info.factor_names[k] for k in info.categorical]
    if name != "laplace":
        update |= {"step_rate": 1.0, "changing_categories": ()}
    elif "changing_categories" not in settings.model_fields_set:
        update["changing_categories"] = CHANGING_CATEGORIES.get(info.name, ())
    elif wrong := [n for n in settings.changing_categories if n not in categories]:
        raise DataError(unknown("categorical factor", wrong[0], categories), "changing_categories")
    settings = settings.model_copy(update={"pairing": name, **update})
    pairing_of(settings).check(info)
    return settings


def try_building(
    outline: Outline,
    entry: ModelEntry,
    settings: MethodSettings,
    data: DatasetSpec,
    params: Params,
    memory: float,
) -> None:
    """Raises `StudyError` if the method refuses its settings, or needs over `memory` bytes."""

    def needs(settings: MethodSettings, params: Params) -> float:
        setup = make_setup(outline.architectures[settings.architecture](), data, params)
        try:
            with entry.settings.blame(), torch.device("meta"):  # which allocates nothing
                return least_bytes(entry.method(settings, setup))
        except (RuntimeError, TypeError) as error:
            # Else it may only need real numbers; if not, its runs will say so.
            return math.inf if "overflow" in str(error).lower() else 0
        except StudyError:
            raise
        except Exception as error:
            cause = f"{entry.name} cannot be built: {first_line(error)}"
            raise entry.settings.entry.error(cause) from error

    if (needed := needs(settings, params)) <= memory:
        _check_likelihood(outline, entry, settings, data, params)
        return
    # The setting to blame is the one whose default would save the most.
    savings = {"batch_size": needs(settings, params | {"batch_size": Train().batch_size})}
    for key, field in type(settings).model_fields.items():
        if type(field.default) is int and params.get(key, 0) > field.default:
            with suppress(StudyError):
                savings[key] = needs(settings.model_copy(update={key: field.default}), params)
    key = min(savings, key=lambda key: (savings[key], -params[key]))
    given = (entry.settings.values | entry.train.values).get(key, entry.settings.entry)
    size = "more" if needed == math.inf else f"at least {needed / 1e9:,.0f} GB, which is more"
    limit = "a run may have" if memory == LARGEST_DEVICE else "this machine has"
    raise given.error(
        f"with {key} {params[key]:,}, one run of {entry.name} needs {size} than the "
        f"{memory / 1e9:,.0f} GB that {limit}. Lower {key}."
    )


def _check_likelihood(
    outline: Outline, entry: ModelEntry, settings: MethodSettings, data: DatasetSpec, params: Params
) -> None:
    chosen, info = settings.chosen_likelihood(), input_info(data, params)
    low, high = info.value_range
    suits_bernoulli = 0 <= low <= high <= 1 and not info.standardised
    if chosen is None or (chosen.name == "bernoulli" and suits_bernoulli):
        return
    setup = make_setup(outline.architectures[settings.architecture](), data, params)
    place = entry.settings.values.get("likelihood", entry.settings.entry)
    other = "gaussian" if chosen.name == "laplace" else "laplace"
    try:
        with patch.object(densities, "_pixel_nll", wraps=densities._pixel_nll) as bernoulli:
            losses = trial_values(build_model(entry.method, settings, setup, 0))
        changed = settings.model_copy(update={"likelihood": other})
        heeded = losses != trial_values(build_model(entry.method, changed, setup, 0))
    except Exception:
        return  # its runs will fail, and say why
    if chosen.name == "bernoulli" and (heeded or bernoulli.called):
        values = (
            "is standardised" if 0 <= low <= high <= 1 else f"runs from {low:.4g} to {high:.4g}"
        )
        what = "train.input" if entry.input else "this"
        raise place.error(
            f"the Bernoulli loss of {entry.name} needs data from 0 to 1, and {what} {values}. "
            "Set `likelihood: gaussian` or `laplace`."
        )
    if chosen.name != "bernoulli" and not heeded:
        own = entry.name in outline.catalog.plugins
        advice = " Compute the loss with self.setup.likelihood.nll." if own else ""
        raise place.error(
            f"{entry.name} does not use `likelihood`, so '{chosen.name}' would do nothing.{advice}"
        )
