"""The training loop of one stack."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from disbench.base.errors import first_line
from disbench.models import Method, MethodSettings, Phase, Setup
from disbench.models.kernels.check import chains_used
from disbench.models.networks import accelerate
from disbench.training.checkpoint import Checkpoint
from disbench.training.curves import Curves
from disbench.training.divergence import GRADIENT, first_broken
from disbench.training.feed import BLOCK, Feed, ImagePool
from disbench.training.graphs import GraphedStep
from disbench.training.hooks import GradientHooks
from disbench.training.memory import is_out_of_memory
from disbench.training.modes import Mode, compiling_pays, first_mode, resolve_precision, verified
from disbench.training.python_state import changed_by, generators
from disbench.training.recipe import PLAIN, Recipe
from disbench.training.saving import Writer
from disbench.training.step import Losses, Step, make_step
from disbench.training.supervision import NONE, Supervision
from disbench.training.trial import Share, noise_shares, seed_globals, seeded
from disbench.training.weights import StackedWeights


class CannotStack(Exception):
    """These runs would train one at a time, but not together."""


def build_model(method: type[Method], settings: MethodSettings, setup: Setup, seed: int) -> Method:
    """A model whose first weights depend on its seed alone."""
    with seeded(seed):
        return method(settings, setup)


@lru_cache(maxsize=1)
def _step_seeds(seed: int, block: int) -> list[int]:
    steps = range(block * BLOCK, (block + 1) * BLOCK)
    return [int(np.random.SeedSequence([seed, step]).generate_state(1)[0]) for step in steps]


def seed_step(seed: int, step: int, device: torch.device) -> None:
    seed_globals(_step_seeds(seed, step // BLOCK)[step % BLOCK], device.type == "cuda")


@dataclass(frozen=True)
class Member:
    """One run of a stack. All members start from the same step."""

    model: Method
    seed: int
    train_rows: np.ndarray
    resume: Checkpoint | None = None
    supervision: Supervision = NONE


def _refuse_private_state(first: Method, other: Method) -> None:
    """Only parameters and buffers are stacked: any other value would come from the first run."""
    for (path, layer), twin in zip(first.named_modules(), other.modules(), strict=True):
        for name, value in vars(layer).items():
            if isinstance(value, Tensor | np.ndarray):
                same = np.array_equal(value, vars(twin).get(name, ()))
            elif isinstance(value, float | int | str | tuple | list):
                same = repr(value) == repr(vars(twin).get(name))
            else:
                continue
            if not same:
                where = f"{path}.{name}".lstrip(".")
                raise CannotStack(f"`{where}` differs between runs, and is not a buffer")


class Trainer:
    """Trains its members as one batched model, or a single member as plain PyTorch.

    Members are copied to the device one by one, so a generator of `count` of them keeps only one
    in the host's memory. Without a `mode` it chooses one, and compiles when that pays.
    """

    def __init__(
        self,
        members: Iterable[Member],
        pool: ImagePool,
        precision: str,
        mode: Mode | None = None,
        count: int = 0,
        recipe: Recipe = PLAIN,
    ) -> None:
        self.notes: list[str] = []
        """What fell back to a slower way, and why."""
        self.diverged: dict[int, int] = {}
        """For each member whose loss stopped being finite, the step at which it did."""
        self.causes: dict[int, str] = {}
        """For each member, what first stopped being finite, and when."""
        self.setup_seconds = 0.0
        """Spent on compiling, capturing and trying steps."""
        self.step = 0
        self.curves: list[Curves] = []
        self.seconds: list[float] = []
        self._seeds: list[int] = []
        self._supervisions: list[Supervision] = []
        self._device = device = pool.device
        self._recipe = recipe
        self.precision = resolve_precision(precision, device, self.notes)
        dtype = torch.float64 if self.precision == "float64" else torch.float32
        self._low = torch.bfloat16 if self.precision == "bfloat16" else None

        rows = self._take_in(members, len(members) if isinstance(members, Sized) else count, dtype)
        model = self._model.to(device, dtype).train()
        before = generators()
        with chains_used(model) as chains, GradientHooks(model) as hooks:
            shares = noise_shares(model, device, dtype)
        if len(rows) > 1 and before != generators():
            raise CannotStack("it draws from a global generator, which the runs would share")
        if hooks.found:
            if len(rows) > 1:
                raise CannotStack("it has gradient hooks")
            hooks.move_to(self._weights.for_losses)
            self.notes.append("training as plain PyTorch, because the method has gradient hooks")
            mode = Mode()
        self._phases = list(zip(model.phases(), shares, strict=True))
        sizes = {kind: part.stop for kind, part in shares[-1].items()}
        self._feed = Feed(
            pool, rows, self._seeds, model.setup.batch_size, sizes, dtype, self._supervisions
        )
        if pool.images is None and device.type == "cuda":
            self.notes.append("the images do not fit on the GPU, so they stream, which is slower")

        self._may_compile = mode is None
        mode = mode or first_mode(chains, device, self.precision)
        self.mode = verified(mode, chains, device, self._low or dtype, self.notes)
        self._losses, self._writer = Losses(model, self._feed), Writer(device)
        self._run_step: Step | None = None
        self._span, self._timed = range(0), False

    def _take_in(
        self, members: Iterable[Member], count: int, dtype: torch.dtype
    ) -> list[np.ndarray]:
        """Stack the members' weights, and return their rows."""
        rows = []
        for run, member in zip(range(count), members, strict=True):
            if run == 0:
                self._model = member.model
                self._weights = StackedWeights(
                    member.model, count, self._device, dtype, self._recipe
                )
            else:
                _refuse_private_state(self._model, member.model)
            self._weights.add(run, member.model)
            resume = member.resume
            if resume:
                self.step = resume.step
                self._weights.restore(run, resume.state)
            self.seconds.append(resume.seconds if resume else 0.0)
            self.curves.append(Curves(self._model.setup.steps, resume.curves if resume else None))
            self._seeds.append(member.seed)
            self._supervisions.append(member.supervision)
            rows.append(member.train_rows)
        return rows

    def weights(self, run: int) -> dict[str, Tensor]:
        """A member's `state_dict`, as views that further training changes."""
        return self._weights.state_dict(run)

    def checkpoint(self, run: int) -> Checkpoint:
        return replace(self._progress(run), state=self._weights.export(run))

    def _progress(self, run: int) -> Checkpoint:
        curves = {term: totals.copy() for term, totals in self.curves[run].totals.items()}
        return Checkpoint(self.step, {}, curves, self.seconds[run])

    def save(self, write: Callable[[int, Checkpoint], None]) -> None:
        """Start to hand `write` each sound member's checkpoint. Training may go on at once."""
        self.finish_saving()
        weights = self._weights.snapshot()
        runs = {r: self._progress(r) for r in range(len(self._seeds)) if r not in self.diverged}
        self._writer.start(lambda r: write(r, replace(runs[r], state=weights.export(r))), runs)

    def finish_saving(self) -> None:
        self._writer.wait()

    def advance(
        self, until: int, stop: Callable[[], bool] = lambda: False, seconds: float = math.inf
    ) -> None:
        """Train to step `until`, for about `seconds` at most, unless every member has diverged.

        `stop()` ends it sooner, though not while it compiles.
        """
        deadline = time.monotonic() + seconds

        def pause() -> bool:
            return stop() or time.monotonic() > deadline

        while self.step < until and len(self.diverged) < len(self._seeds) and not pause():
            if self.step not in self._span:
                self._span, self._timed, self._run_step = self._same_phases(), False, None
                self._weigh_compiling(pace=0)
            if self._run_step is None:
                self._run_step = self._fastest_step()
            first, began = self.step, time.perf_counter()
            self._train(min(until, (self.step // BLOCK + 1) * BLOCK, self._span.stop), pause)
            if not self._timed and self.step - first >= BLOCK // 2:
                self._timed = True
                self._weigh_compiling(pace=(time.perf_counter() - began) / (self.step - first))

    def _active(self) -> list[tuple[Phase, Share]]:
        return [(phase, share) for phase, share in self._phases if phase.runs_at(self.step)]

    def _same_phases(self) -> range:
        """The steps around this one that have the same phases."""
        marks = [at for phase, _ in self._phases for at in (phase.start, phase.stop) if at]
        marks += [0, sys.maxsize]
        after = min(at for at in marks if at > self.step)
        return range(max(at for at in marks if at <= self.step), after)

    def _weigh_compiling(self, pace: float) -> None:
        """`pace` is the seconds of an uncompiled step, or 0 until that is known."""
        if self._may_compile:
            losses = len({phase.loss for phase, _ in self._active()})
            end = min(self._span.stop, self._model.setup.steps)
            pays = compiling_pays(self._device, pace * (end - self.step), losses)
            if pays != self.mode.compiled:
                self.mode, self._run_step = replace(self.mode, compiled=pays), None

    def _train(self, end: int, stop: Callable[[], bool]) -> None:
        """Queue the steps up to `end`, and only then wait for their losses."""
        assert self._run_step
        first, began = self.step, time.perf_counter()
        logs: list[Tensor] = []
        while self.step < end and not (logs and stop()):
            self._feed.load(self.step)
            if len(self._seeds) == 1:  # vmap refuses torch's generator
                seed_step(self._seeds[0], self.step, self._device)
            log = self._run_step()
            logs.append(torch.stack(list(log.values()), dim=-1))
            self.step += 1
        self._feed.prefetch(self.step)
        values = torch.stack(logs, dim=-1).cpu().double().numpy()
        values = values.reshape(len(self._seeds), len(log), len(logs))
        share = (time.perf_counter() - began) / len(values)
        for run, history in enumerate(values):
            if run in self.diverged:
                continue
            self.seconds[run] += share
            self._record(run, first, list(log), history)

    def _record(self, run: int, first: int, names: list[str], history: np.ndarray) -> None:
        """Add `history` [names, steps] to the run's curves, up to where a loss is not finite."""
        broken = ~np.isfinite(history)
        if broken.any() and run not in self.causes:
            at = int(broken.any(axis=0).argmax())
            cause = first_broken(names, history[:, at], [phase.loss for phase, _ in self._phases])
            self.causes[run] = f"at step {first + at + 1:,}, {cause}"
        terms = [n for n, name in enumerate(names) if not name.startswith(GRADIENT)]
        if broken[terms].any():
            sound = int(broken[terms].any(axis=0).argmax())
            self.diverged[run], history = first + sound + 1, history[:, :sound]
        for term in terms:
            self.curves[run].add(names[term], first, history[term])

    def _fastest_step(self) -> Step:
        """The step in the fastest mode that works here."""
        self.finish_saving()  # another thread's copies would spoil a graph's capture
        began, failures = time.perf_counter(), []
        self._feed.load(self.step)
        ladder = self.mode.fallbacks()
        while True:
            mode = ladder.pop(0)
            try:
                with self._weights.undoing():
                    if frozen := self._would_freeze(mode):
                        failures.append(f"{mode} would freeze {frozen}, which each step changes")
                        ladder, self._may_compile = Mode(mode.kernels).fallbacks(), False
                        continue
                    step = self._tried_step(mode)
                break
            except Exception as error:
                if is_out_of_memory(error) and not mode.compiled:  # compiling needs room of its own
                    raise
                if ladder:
                    failures.append(f"{mode} failed ({first_line(error)})")
                elif len(self._seeds) > 1:
                    raise CannotStack(first_line(error)) from error
                else:
                    raise
        if failures:
            self.notes.append(f"training as {mode}, because {'; '.join(failures)}")
        if self.mode.compiled and not mode.compiled:
            self._may_compile = False
        self.mode = mode
        self.setup_seconds += time.perf_counter() - began
        return step

    def _would_freeze(self, mode: Mode) -> str:
        if not (mode.compiled or mode.graphed):
            return ""
        step = self._tried_step(Mode(mode.kernels))  # which may fill caches, once
        return ", ".join(changed_by(step, self._model))

    def _tried_step(self, mode: Mode) -> Step:
        """Build the step and take it once, so that whatever cannot work fails now."""
        accelerate(self._model, self._low, mode.kernels)
        step = make_step(self._losses, self._weights, self._feed, self._active(), mode)
        if mode.graphed:
            step = GraphedStep(step)
        step()
        return step
