"""Compiles the kernels for GPUs that need not be here, and prints what each needs, as JSON lines.

    python kernel_resources.py 80,90 [ARCHITECTURE ...]

The kernels are those that a training step of the networks launches, on grey and colour images.
"""

import json
import re
import subprocess
import sys
import tempfile
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from disbench.models import ARCHITECTURES
from disbench.models.kernels import chain, convolutions
from disbench.models.networks import accelerate

KERNELS = ("_down", "_up", "_weight_gradient")
POINTERS = {torch.bfloat16: "*bf16", torch.float32: "*fp32"}


def launches(architectures, channels):
    """Each distinct launch, as (kernel, signature, constants, aligned arguments, options)."""
    found = {}

    def recorder(kernel):
        def launch(*args, **options):
            types, constants, aligned = {}, {}, {}
            for index, (parameter, arg) in enumerate(zip(kernel.params, args, strict=True)):
                if parameter.is_constexpr or arg is None:
                    types[parameter.name], constants[parameter.name] = "constexpr", arg
                    continue
                types[parameter.name] = "i32" if isinstance(arg, int) else POINTERS[arg.dtype]
                if not isinstance(arg, int) or arg % 16 == 0:  # as the JIT specialises
                    aligned[index,] = [["tt.divisibility", 16]]
            found[kernel.__name__, str(constants)] = kernel, types, constants, aligned, options

        return mock.MagicMock(__getitem__=lambda self, grid: launch)

    recorders = {name: recorder(getattr(convolutions, name)) for name in KERNELS}
    with mock.patch.multiple(chain.convolutions, **recorders):
        for name in architectures:
            for depth in channels:
                image = (28, 28, depth) if "mnist" in name else (64, 64, depth)
                networks = ARCHITECTURES[name]()
                both = torch.nn.Sequential(networks.encoder(image, 4), networks.decoder(4, image))
                accelerate(both, torch.bfloat16, kernels=True)
                both(torch.zeros(16, *image)).sum().backward()
    return found.values()


def resources(launch, capability):
    kernel, types, constants, aligned, options = launch
    source = ASTSource(kernel, types, constants, aligned)
    built = triton.compile(source, GPUTarget("cuda", capability, 32), options)
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(built.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    ptx = built.asm["ptx"]

    def widths(verb):
        accesses = re.findall(rf"{verb}\.global\S*?(?:\.v(\d))?\.b(\d+)", ptx)
        return sorted({int(lanes or 1) * int(bits) // 8 for lanes, bits in accesses})

    return {
        "sm": capability,
        "kernel": kernel.__name__,
        **{name: constants[name] for name in ("S", "CB", "CS")},
        "gated": types.get("GATE", "constexpr") != "constexpr",
        "registers": registers,
        "spilled": spilled,
        "shared": built.metadata.shared,
        "tensor_cores": "mma" in ptx,
        "load_bytes": widths("ld"),
        "store_bytes": widths("st"),
    }


if __name__ == "__main__":
    names = sys.argv[2:] or ARCHITECTURES
    for launch in launches(names, (1, 3)):
        for capability in map(int, sys.argv[1].split(",")):
            print(json.dumps(resources(launch, capability)), flush=True)
