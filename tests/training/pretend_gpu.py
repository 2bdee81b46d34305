"""Takes training steps on a pretend GPU, and prints what a real one would refuse, as JSON.

    python pretend_gpu.py NAME ...    # of methods, VARIANTS or WRONG

The real Trainer runs on fake CUDA tensors, which have shapes, strides and devices but no numbers.
Faults: mixed devices, waiting for the GPU, CPU tensors or torch's generator inside the step, vmap's
slow fallback, steps that differ from each other, and Python state that changes (a CUDA graph would
freeze both). It cannot see wrong numbers, real capture, or speed.

It needs a process of its own: a CPU build of torch must first load a stub, built with g++, that
lets autograd accept the device.
"""

# ruff: noqa: E402
import contextlib
import ctypes
import hashlib
import importlib.util
import json
import random
import subprocess
import sys
import tempfile
import warnings
import weakref
from pathlib import Path
from unittest import mock

STUB = """
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
using namespace c10;
namespace at {
struct Hooks : CUDAHooksInterface {
  Hooks(CUDAHooksArgs) {}
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return false; }
};
C10_REGISTER_CLASS(CUDAHooksRegistry, CUDAHooks, Hooks)
}
static struct Guard : impl::NoOpDeviceGuardImpl<DeviceType::CUDA> {
  Device getDevice() const override { return {DeviceType::CUDA, 0}; }
  Device exchangeDevice(Device) const override { return getDevice(); }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, getDevice()); }
  Stream exchangeStream(Stream s) const noexcept override { return s; }
  void record(void**, const Stream&, DeviceIndex, EventFlag) const override {}
  void block(void*, const Stream&) const override {}
} guard;
static impl::DeviceGuardImplRegistrar registrar(DeviceType::CUDA, &guard);
"""


def load_stub() -> None:
    """Must come before `import torch`."""
    home = Path(importlib.util.find_spec("torch").origin).parent
    if (home / "lib/libtorch_cuda.so").exists():
        return
    key = hashlib.sha256(f"{STUB}{home}{(home / 'version.py').read_text()}".encode()).hexdigest()
    library = Path(tempfile.gettempdir()) / f"fake-cuda-{key[:12]}.so"
    if not library.exists():
        flags = ["-std=c++20", "-shared", "-fPIC", f"-I{home}/include", "-xc++", "-"]
        links = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10", "-ltorch_cpu"]
        subprocess.run(["g++", *flags, *links, "-o", library], input=STUB, text=True, check=True)
    ctypes.CDLL(str(library))


load_stub()

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from disbench.datasets import Dataset, DatasetInfo, Split
from disbench.models import ARCHITECTURES, METHODS, VAE, Adam, SeededNoise, Setup
from disbench.models.networks import accelerate
from disbench.training import trainer as engine
from disbench.training import weights
from disbench.training.feed import ImagePool
from disbench.training.modes import Mode
from disbench.training.python_state import changed_by
from disbench.training.step import make_step
from disbench.training.supervision import Supervision

GPU = torch.device("cuda:0")
TRITON = importlib.util.find_spec("triton") is not None
NAMES, SIZES = ("shape", "scale", "orientation", "pos_x", "pos_y"), (3, 6, 40, 32, 32)
VARIANTS = {
    "colour": ("beta_tcvae", {"channels": 3}),
    "flow": ("beta_tcvae", {"prior": "flow", "flow_depth": 3, "estimator": "stratified"}),
    "celeba": ("hfvae", {"architecture": "hfvae_celeba", "bernoulli": 2, "channels": 3}),
    "exponents": ("isa_vae", {"learn_exponents": True}),
    "smooth": ("tripod", {"architecture": "mlp_smooth"}),
    "alone": ("factor_vae", {"runs": 1}),
    "t4": ("beta_tcvae", {"capability": (7, 5)}),
    "mnist": ("intervention", {"architecture": "intervention_mnist", "side": 28, "channels": 3}),
}


class Recorder(TorchDispatchMode):
    """Notes a step's operators, the most memory that it adds, and what a graph cannot hold."""

    def __init__(self) -> None:
        super().__init__()
        self.calls, self.faults = [], set()
        self.live, self.peak, self._seen = 0, 0, set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "prim":
            return op(*args, **(kwargs or {}))
        inputs = tree_leaves((args, kwargs))
        given = [t for t in inputs if isinstance(t, torch.Tensor)]
        self._seen |= {t.untyped_storage()._cdata for t in given}
        if torch.Tag.nondeterministic_seeded in op.tags and not any(t.is_cuda for t in given):
            self.faults.add(f"{op} draws from torch's generator")
        result = op(*args, **(kwargs or {}))  # a fake tensor raises where a real one would wait
        made = [t for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        # vmap wraps Python numbers as CPU scalars, which reach a kernel as plain arguments.
        if any(t.device.type == "cpu" and t.ndim for t in given + made) or "lift_fresh" in str(op):
            self.faults.add(f"{op} uses a tensor from the CPU")
        self.calls.append((op, [x for x in inputs if isinstance(x, int | float)]))
        new = [s for t in made if (s := t.untyped_storage())._cdata not in self._seen]
        for storage in new:
            self._seen.add(storage._cdata)
            self.live += storage.nbytes()
            weakref.finalize(storage, self._free, storage._cdata, storage.nbytes())
        self.peak = max(self.peak, self.live)
        return result

    def _free(self, key: int, size: int) -> None:
        self._seen.discard(key)
        self.live -= size


def _move(module, convert, recurse=True):
    """`Module._apply`, which cannot swap a real parameter for a fake one."""
    for layer in module.modules():
        for name, p in layer._parameters.items():
            if p is not None:
                layer._parameters[name] = torch.nn.Parameter(convert(p.detach()), p.requires_grad)
        for name, b in layer._buffers.items():
            layer._buffers[name] = None if b is None else convert(b)
    return module


@contextlib.contextmanager
def pretend_gpu(capability):
    with (
        torch.autograd.set_multithreading_enabled(False),
        mock.patch.object(torch.cuda, "get_device_capability", lambda *_: capability),
        mock.patch.object(torch.nn.Module, "_apply", _move),
        mock.patch.object(engine, "verified", lambda mode, *_: mode),  # it needs numbers
        mock.patch.object(weights, "_numbers", lambda _: Adam(1e-4)),  # so does this
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        yield


def members(method, runs, channels=1, side=64, batch=64, **settings):
    method, shape = METHODS.get(method, method), (side, side, channels)
    settings |= {"labelled_rows": 20} if "labelled_rows" in method.Settings.model_fields else {}
    chosen = method.Settings(**settings).resolve(NAMES)
    setup = Setup(ARCHITECTURES[chosen.architecture](), shape, NAMES, SIZES, 256, batch, 10_000)
    images = np.zeros((256, *shape), np.uint8)
    factors = np.array(np.unravel_index(np.arange(256), (1, 4, 4, 4, 4))).T
    data = Dataset(DatasetInfo("black", shape, NAMES, SIZES), factors, images.__getitem__)
    model = engine.build_model(method, chosen, setup, 0)  # the numbers are never read
    rows = np.arange(256)
    supervision = Supervision.of(model, 0, data, Split(rows, rows[:0], rows[:0], {}))
    return data, [engine.Member(model, seed, rows, None, supervision) for seed in range(runs)]


def check(method, runs, capability=(9, 0), **settings):
    """The faults, and the bytes that training holds at most, images aside."""
    data, stack = members(method, runs, **settings)
    faults, peak = set(), 0
    with pretend_gpu(capability), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        torch._C._functorch._set_vmap_fallback_warning_enabled(True)
        pool = ImagePool(data, [stack[0].train_rows], GPU, budget=2**40)
        trainer = engine.Trainer(stack, pool, "auto")
        for start in sorted({phase.start for phase, _ in trainer._phases}):
            trainer.step = start
            trainer._feed.load(start)
            accelerate(trainer._model, trainer._low, trainer.mode.kernels and TRITON)
            step = make_step(
                trainer._losses, trainer._weights, trainer._feed, trainer._active(), Mode()
            )
            first, second = Recorder(), Recorder()
            with first:
                torch.stack(list(step().values()), dim=-1)

            def again(step=step, recorder=second):
                with recorder:
                    torch.stack(list(step().values()), dim=-1)

            if changed_by(again, trainer._model) or first.calls != second.calls:
                faults.add("Python values change between steps, and a graph would freeze them")
            faults |= first.faults | second.faults
            peak = max(peak, second.peak)
        accelerate(model := trainer._model.eval(), None, False)
        with torch.no_grad():  # what scoring calls
            images = torch.zeros(5, *data.info.image_shape, device=GPU)
            codes, _ = model.encode(images).mean, model.bound(images, SeededNoise(0, GPU))
            with contextlib.suppress(NotImplementedError):
                model.decode(codes)
    faults |= {str(w.message)[:140] for w in said if "batching rule" in str(w.message)}
    # Weights and two moments, and a snapshot of all three while a checkpoint is written.
    return faults, peak + 6 * sum(p.nbytes for p in trainer._weights.parameters.values())


def report(method, runs, **options):
    try:
        faults, size = check(method, runs, **options)
    except Exception as error:
        faults, size = {f"{type(error).__name__}: {str(error).strip()[:300]}"}, 0
    return {"faults": sorted(faults), "bytes_per_run": size / runs}


WRONG = {
    "item": lambda self, kl, z: kl * kl.item(),
    "mask": lambda self, kl, z: z[z > 0].sum(),
    "cpu tensor": lambda self, kl, z: (z * torch.ones(10)).sum(),
    "cpu scalar": lambda self, kl, z: kl * torch.rand(()),
    "upload": lambda self, kl, z: (z * torch.ones(10).to(z)).sum(),
    "random": lambda self, kl, z: kl * random.random(),
    "counter": lambda self, kl, z: setattr(self, "n", getattr(self, "n", 0) + 1) or kl,
    "slow vmap": lambda self, kl, z: kl + z.detach().histc(4).sum(),
}


def report_on(name):
    if wrong := WRONG.get(name):
        kind = type("Wrong", (VAE,), {"regulariser": lambda s, kl, q, z, b: wrong(s, kl, z)})
        return report(kind, 2 if "vmap" in name else 1, architecture="mlp_small", side=8)
    method, settings = VARIANTS.get(name, (name, {}))
    # A stack refuses all that a single run does, and more.
    return report(method, **{"runs": 1 if METHODS[method].unstackable else 2} | settings)


if __name__ == "__main__":
    print(json.dumps({name: report_on(name) for name in sys.argv[1:]}))
