"""Which way of executing a step the engine chooses, and how it falls back."""

import itertools
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._inductor.runtime.cache_dir_utils import cache_dir

from disbench.models import VAE
from disbench.training import trainer as engine
from disbench.training.memory import is_out_of_memory
from disbench.training.modes import Mode, compiling_pays, keep_compiled_code, resolve_precision
from disbench.training.python_state import changed_by

CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.fixture
def compiles(monkeypatch):
    """Stands in for torch.compile, and lists the calls to it."""
    calls = []
    monkeypatch.setattr(torch, "compile", lambda function, **_: calls.append(function) or function)
    return calls


def test_compiled_code_is_kept_though_torch_has_exported_its_default(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    assert Path(cache_dir()).parent == Path(tempfile.gettempdir())
    keep_compiled_code()
    assert Path(cache_dir()).parent == tmp_path / "cache" / "disbench-compiled"


def test_a_users_own_folder_for_compiled_code_is_respected(monkeypatch, tmp_path):
    chosen = str(tmp_path / "torchinductor_mine")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", chosen)
    keep_compiled_code()
    assert cache_dir() == chosen


@pytest.mark.parametrize(
    ("device", "seconds_left", "losses", "pays"),
    [
        (GPU, 0, 1, False),  # not timed yet
        (GPU, 20, 1, False),
        (GPU, 400, 1, True),
        (GPU, 400, 3, False),
        (CPU, 10**5, 1, False),
    ],
)
def test_when_compiling_pays(device, seconds_left, losses, pays):
    assert compiling_pays(device, seconds_left, losses) == pays


def test_a_timed_stack_goes_on_compiled_with_the_same_result(lab, monkeypatch, compiles):
    def member():
        return lab.member("vae", steps=60, architecture="mlp_small")

    plain = lab.train([member()])
    monkeypatch.setattr(engine, "compiling_pays", lambda *args: args[1] > 0)  # as a GPU does
    trainer = lab.trainer([member()])
    trainer.advance(50)
    assert not compiles
    trainer.advance(60)
    assert (trainer.mode, len(compiles), trainer.notes) == (Mode(compiled=True), 1, [])
    torch.testing.assert_close(trainer.checkpoint(0).state, plain.checkpoint(0).state)


@pytest.mark.slow  # only a GPU compiles, and generating code for a CPU takes a minute
def test_a_run_that_is_really_compiled_trains_alike(lab):
    plain, fast = (
        lab.train([lab.member("beta_tcvae", steps=20, architecture="mlp_small")], mode=mode)
        for mode in (None, Mode(compiled=True))
    )
    assert (plain.mode, fast.mode, fast.notes) == (Mode(), Mode(compiled=True), [])
    torch.testing.assert_close(fast.checkpoint(0).state, plain.checkpoint(0).state)


def test_each_loss_is_traced_once_whichever_phases_use_it(lab, monkeypatch):
    graphs, real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda f, **options: real(f, backend=backend, **options))
    member = lab.member("infogan_cr", steps=4, switch=0.5, architecture="mlp_small")
    trainer = lab.train([member], mode=Mode(compiled=True))
    assert (trainer.step, trainer.notes, len(graphs)) == (4, [], 4)


CALLS = []


def counted(self):
    self.n += 1
    return 1


def counted_by_class(self):
    type(self).total += 1
    return 1


def averaged(self):
    self.average = 0.9 * self.average + 0.1
    return self.average


class Stateful(VAE):
    total = 0

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.n, self.average, self.cache = 0, torch.zeros(()), {}
        self.rng, self.ticks = np.random.default_rng(0), itertools.count()

    def regulariser(self, kl, q, z, batch):
        return kl * self.weight()


@pytest.mark.parametrize(
    ("weight", "named"),
    [
        (counted, "`self.n`"),
        (counted_by_class, "`Mine.total`"),
        (averaged, "`self.average`"),
        (lambda self: CALLS.append(1) or 1, "`CALLS`"),
        (lambda self: next(self.ticks), "`self.ticks`"),
        (lambda self: self.rng.random(), "`self.rng`"),
        (lambda self: random.random(), "Python's random generator"),
        (lambda self: np.random.rand(), "NumPy's random generator"),
        (lambda self: torch.rand(()), "torch's CPU generator"),
    ],
)
def test_state_in_python_is_named_and_never_frozen(lab, compiles, weight, named):
    member = lab.member(type("Mine", (Stateful,), {"weight": weight}), steps=2)
    trainer = lab.train([member], mode=Mode(compiled=True, graphed=True))
    assert (trainer.mode, trainer.step, compiles) == (Mode(), 2, [])
    assert f"CUDA graph would freeze {named}, which" in trainer.notes[0]


def test_a_value_that_is_worked_out_once_is_no_state(lab, compiles):
    method = type("Mine", (Stateful,), {"weight": lambda self: self.cache.setdefault("w", 2)})
    trainer = lab.train([lab.member(method, steps=2)], mode=Mode(compiled=True))
    assert (trainer.mode, trainer.notes) == (Mode(compiled=True), [])


Shape = tuple[int, ...]  # gives a new view of its attributes each time


class Encoding(VAE):
    def encode(self, images):  # which `Method` wraps in a function of its own file
        return super().encode(images)

    @torch.no_grad()
    def counting(self):
        CALLS.append(1)


def test_type_aliases_and_wrapped_functions_are_no_state(lab, compiles):
    trainer = lab.train([lab.member(Encoding, steps=2)], mode=Mode(compiled=True))
    assert (trainer.mode, trainer.notes) == (Mode(compiled=True), [])


def test_state_is_seen_behind_a_decorator(lab):
    model = lab.member(Encoding).model
    assert changed_by(model.counting, model) == ["`CALLS`"]


def test_every_fallback_is_tried_and_plain_pytorch_last():
    assert list(map(str, Mode(True, True, True).fallbacks())) == [
        "Triton kernels + torch.compile + CUDA graph",
        "Triton kernels + CUDA graph",
        "Triton kernels",
        "torch.compile + CUDA graph",
        "CUDA graph",
        "eager",
    ]
    assert Mode(graphed=True).fallbacks() == [Mode(graphed=True), Mode()]


@pytest.mark.parametrize(("asked", "notes"), [("auto", 0), ("bfloat16", 1)])
def test_a_t4_says_that_it_cannot_give_the_bfloat16_asked_for(monkeypatch, asked, notes):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    said = []
    assert (resolve_precision(asked, GPU, said), len(said)) == ("float32", notes)


@pytest.mark.parametrize(
    "text",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "cuFFT error: CUFFT_ALLOC_FAILED",
    ],
)
def test_a_librarys_shortage_is_no_reason_to_unstack(lab, monkeypatch, text):
    def short(*args):
        raise RuntimeError(text)

    monkeypatch.setattr(engine, "make_step", short)
    with pytest.raises(RuntimeError) as caught:
        lab.train([lab.member("vae", seed) for seed in (0, 1)])
    assert is_out_of_memory(caught.value)


def test_a_real_shortage_on_the_cpu_is_recognised_behind_another_error():
    with pytest.raises(ValueError) as caught:
        try:
            torch.empty(2**60, dtype=torch.uint8)
        finally:
            raise ValueError("the capture was cut short")
    assert is_out_of_memory(caught.value)
    assert not is_out_of_memory(RuntimeError("CUDA error: an illegal memory access"))
