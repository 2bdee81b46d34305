"""Trying a model before any work: its own refusals, and whether it can fit in memory."""

import math
from contextlib import suppress
from functools import partial

import torch

from disbench.base.errors import first_line
from disbench.datasets import DatasetSpec
from disbench.models import MethodSettings
from disbench.spec import Params
from disbench.study.nodes import StudyError
from disbench.study.options import Train
from disbench.study.outline import ModelEntry, Outline
from disbench.training.footprint import least_bytes
from disbench.training.setup import make_setup
from disbench.training.trial import setup_read

LARGEST_DEVICE = 300e9
"""Bytes. No run is allowed more, wherever it is to train."""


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
    chosen = settings.chosen_likelihood()
    if chosen is None or chosen.name == "bernoulli":
        return
    setup = make_setup(outline.architectures[settings.architecture](), data, params)
    try:
        read = setup_read(partial(entry.method, settings), setup)
    except Exception:
        return  # its runs will fail, and say why
    if "likelihood" not in read:
        advice = " Compute the loss with self.setup.likelihood.nll." if "plugins" in params else ""
        raise entry.settings.values.get("likelihood", entry.settings.entry).error(
            f"{entry.name} does not use `likelihood`, so '{chosen.name}' would do nothing.{advice}"
        )
