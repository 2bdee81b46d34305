"""The training loop of one stack."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from disbench.base.errors import first_line
from disbench.models import Method, MethodSettings, Setup
from disbench.models.networks import accelerate
from disbench.training.checkpoint import Checkpoint
from disbench.training.curves import Curves
from disbench.training.feed import BLOCK, Feed, ImagePool
from disbench.training.graphs import GraphedStep
from disbench.training.modes import Mode, fastest_mode, resolve_precision, verified
from disbench.training.step import Step, make_step, noise_offsets
from disbench.training.weights import StackedWeights


class CannotStack(Exception):
    """These runs would train one at a time, but not together."""


def build_model(method: type[Method], settings: MethodSettings, setup: Setup, seed: int) -> Method:
    """A model whose first weights depend on its seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return method(settings, setup)


@dataclass(frozen=True)
class Member:
    """One run of a stack. All members start from the same step."""

    model: Method
    seed: int
    train_rows: np.ndarray
    resume: Checkpoint | None = None


def _refuse_private_state(models: Sequence[Method]) -> None:
    """Only parameters and buffers are stacked: any other value would come from the first run."""
    for layers in zip(*(model.named_modules() for model in models), strict=True):
        path, first = layers[0]
        for name, value in vars(first).items():
            others = [vars(layer).get(name) for _, layer in layers[1:]]
            if isinstance(value, Tensor | np.ndarray):
                same = all(np.array_equal(value, other) for other in others)
            elif isinstance(value, float | int | str | tuple | list):
                same = all(repr(value) == repr(other) for other in others)
            else:
                continue
            if not same:
                where = f"{path}.{name}".lstrip(".")
                raise CannotStack(f"`{where}` differs between runs, and is not a buffer")


class Trainer:
    """Trains its members as one batched model, or a single member as plain PyTorch."""

    def __init__(
        self, members: Sequence[Member], pool: ImagePool, precision: str, mode: Mode | None = None
    ) -> None:
        models, device = [member.model for member in members], pool.device
        _refuse_private_state(models)
        self.precision = resolve_precision(precision, device)
        self.notes: list[str] = []
        """What fell back to a slower way, and why."""
        self.diverged: dict[int, int] = {}
        """For each member whose loss stopped being finite, the step at which it did."""

        dtype = torch.float64 if self.precision == "float64" else torch.float32
        self._low = torch.bfloat16 if self.precision == "bfloat16" else None
        self._weights = StackedWeights(models, device, dtype)
        self._model = models[0].to(device, dtype).train()
        setup = self._model.setup
        mode = mode or fastest_mode(self._model, device, self.precision)
        self.mode = verified(mode, device, self._low or dtype, self.notes)

        *offsets, noise_sizes = noise_offsets(self._model, device, dtype)
        self._phases = list(zip(self._model.phases(), offsets, strict=True))
        self._seeds = [member.seed for member in members]
        rows = [member.train_rows for member in members]
        self._feed = Feed(pool, rows, self._seeds, setup.batch_size, noise_sizes, dtype)
        self._run_step: Step | None = None

        self.step = 0
        self.curves = [Curves(setup.steps) for _ in members]
        self.seconds = [0.0] * len(members)
        for run, member in enumerate(members):
            if member.resume:
                self.step, self.seconds[run] = member.resume.step, member.resume.seconds
                self.curves[run] = Curves(setup.steps, member.resume.curves)
                self._weights.restore(run, member.resume.state)

    def checkpoint(self, run: int) -> Checkpoint:
        curves = {term: totals.copy() for term, totals in self.curves[run].totals.items()}
        return Checkpoint(self.step, self._weights.export(run), curves, self.seconds[run])

    def advance(self, until: int, stop: Callable[[], bool] = lambda: False) -> None:
        """Train to step `until`, or less if `stop()` turns true or every member has diverged."""
        while self.step < until and len(self.diverged) < len(self._seeds) and not stop():
            changes = [at for phase, _ in self._phases for at in (phase.start, phase.stop) if at]
            if self._run_step is None or self.step in changes:
                self._run_step = self._fastest_step()
            ends = [until, (self.step // BLOCK + 1) * BLOCK, *changes]
            self._train(self._run_step, min(end for end in ends if end > self.step), stop)

    def _train(self, run_step: Step, end: int, stop: Callable[[], bool]) -> None:
        """Queue the steps up to `end`, and only then wait for their losses."""
        first, began = self.step, time.perf_counter()
        logs: list[Tensor] = []
        while self.step < end and not (logs and stop()):
            self._feed.load(self.step)
            self._seed_torch()
            log = run_step()
            logs.append(torch.stack(list(log.values()), dim=1))
            self.step += 1
        self._feed.prefetch(self.step)
        values = torch.stack(logs, dim=2).cpu().double().numpy()  # [runs, terms, steps]
        share = (time.perf_counter() - began) / len(values)
        for run, history in enumerate(values):
            if run in self.diverged:
                continue
            self.seconds[run] += share
            broken = np.flatnonzero(~np.isfinite(history).all(axis=0))
            if len(broken):
                self.diverged[run] = first + int(broken[0]) + 1
                history = history[:, : broken[0]]
            for term, series in zip(log, history, strict=True):
                self.curves[run].add(term, first, series)

    def _seed_torch(self) -> None:
        """Keep a method reproducible even if it uses torch's own generator, as dropout does.

        vmap refuses that generator, so only a run that trains alone can be using it.
        """
        if len(self._seeds) == 1:
            seed = int(np.random.SeedSequence([self._seeds[0], self.step]).generate_state(1)[0])
            torch.default_generator.manual_seed(seed)
            if self._feed.images.is_cuda:
                torch.cuda.manual_seed(seed)

    def _fastest_step(self) -> Step:
        """The step in the fastest mode that works here."""
        self._run_step = None  # frees the memory of an earlier graph
        before = [self._weights.export(run) for run in range(len(self._seeds))]
        self._feed.load(self.step)
        failures: list[str] = []
        for mode in self.mode.fallbacks():
            try:
                step = self._tried_step(mode)
                break
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                if mode != Mode():
                    failures.append(f"{mode} failed ({first_line(error)})")
                elif len(self._seeds) > 1:
                    raise CannotStack(first_line(error)) from error
                else:
                    raise
            finally:
                for run, state in enumerate(before):
                    self._weights.restore(run, state)
        if failures:
            self.notes.append(f"training as {mode}, because {'; '.join(failures)}")
        self.mode = mode
        return step

    def _tried_step(self, mode: Mode) -> Step:
        """Build the step and take it once, so that whatever cannot work fails now."""
        accelerate(self._model, self._low, mode.kernels)
        if mode.compiled:
            torch.compiler.reset()  # earlier stacks would count towards the limit of recompiles
        phases = [(phase, offset) for phase, offset in self._phases if phase.runs_at(self.step)]
        step = make_step(self._model, self._weights, self._feed, phases, mode.compiled)
        if mode.graphed:
            step = GraphedStep(step)
        step()
        return step
