"""Building the CPU kernels: their cache, their fallbacks, and the C alone on each kind of CPU."""

import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from disbench.models.kernels.cpu import adam, chain, library, losses
from disbench.training.modes import Mode

DRIVER = Path(__file__).with_name("cpu_kernels_driver.c")
X86 = ["portable", "AVX2", "AVX-512"]
RUNNABLE = X86[: X86.index(library.target()) + 1] if library.target() in X86 else ["NEON"]


@pytest.fixture
def afresh(monkeypatch, tmp_path):
    """An empty cache, and a function after which the process has forgotten what it loaded."""

    def forget():
        for remembered in library.library, chain._check, losses._check, adam._check:
            remembered.cache_clear()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    forget()
    yield forget
    forget()


@pytest.fixture
def builds(afresh, monkeypatch, tmp_path):
    """A compiler that notes each call, of one small file in place of the kernels."""
    (source := tmp_path / "small.c").write_text("int lanes(void) { return V; }")
    (script := tmp_path / "compiler").write_text(f'echo >> {tmp_path}/calls; sleep .2; cc "$@"')
    monkeypatch.setattr(library, "SOURCES", [source])
    monkeypatch.setenv("CC", f"sh {script}")
    return lambda: len((tmp_path / "calls").read_text())


def test_many_workers_build_once_and_a_node_without_a_compiler_uses_it(builds, monkeypatch):
    load = library.library.__wrapped__
    with ThreadPoolExecutor(4) as workers:
        assert len(set(workers.map(lambda _: load().lanes(), range(4)))) == 1
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC")
    assert load().lanes() >= 4
    assert builds() == 1


@pytest.mark.skipif(len(RUNNABLE) < 2, reason="needs AVX2")
def test_other_cpus_and_other_sources_get_their_own_build(builds, monkeypatch):
    def lanes(target):
        monkeypatch.setattr(library, "target", lambda: target)
        return library.library.__wrapped__().lanes()

    assert [lanes(name) for name in ("AVX2", "portable", "AVX2")] == [8, 4, 8]
    library.SOURCES[0].write_text("int lanes(void) { return -V; }")
    assert (lanes("AVX2"), builds()) == (-8, 3)


def test_a_damaged_build_is_replaced(builds, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(library.KernelError):
        patch.setattr(library, "_build", lambda path, flags: path.write_bytes(b"torn"))
        library.library()
    assert library.library().lanes() >= 4


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PATH", "", "there is no C compiler"),
        ("CC", "no-such-compiler", "no-such-compiler"),
        ("CC", "cc --no-such-flag", "--no-such-flag"),
        ("XDG_CACHE_HOME", __file__, "cannot build"),
    ],
)
def test_without_the_kernels_torch_trains_and_a_note_says_why(
    lab, afresh, monkeypatch, variable, value, cause
):
    plain = lab.train([lab.member("vae", steps=2)], precision="float32", mode=Mode())
    monkeypatch.setenv(variable, value)
    fallen = lab.train([lab.member("vae", steps=2)], precision="float32")
    assert fallen.mode == Mode()
    assert f"eager, because {library.target()} kernels failed" in fallen.notes[0]
    assert cause in fallen.notes[0]
    torch.testing.assert_close(
        fallen.checkpoint(0).state, plain.checkpoint(0).state, rtol=0, atol=0
    )


KERNELS = {
    "layers": ["down", "up", "weight_gradient", "dense", "dense_input_gradient"],
    "losses": ["pixel_nll", "gaussian_kl", "total_correlation"],
    "adam": ["adam"],
}


@pytest.mark.parametrize(("module", "name"), [(m, n) for m in KERNELS for n in KERNELS[m]])
def test_a_wrong_kernel_is_not_used(lab, monkeypatch, module, name):
    def skewed(called, *arguments):
        library.call(called, *arguments)
        if called == name:
            [*filter(torch.is_tensor, arguments)][-1].mul_(1.01)

    for check in chain._check, losses._check, adam._check:
        check.cache_clear()
    monkeypatch.setattr(f"disbench.models.kernels.cpu.{module}.call", skewed)
    trainer = lab.train([lab.member("beta_tcvae", steps=1)], precision="float32")
    assert trainer.mode == Mode()
    assert "differs from torch's" in trainer.notes[0]


def drive(tmp_path, compiler, target, flags, rounds, runner=()):
    if missing := [tool for tool in (compiler, *runner) if not shutil.which(tool)]:
        pytest.skip(f"needs {missing[0]}")
    flags = f"{library.FLAGS} {library.TARGETS[target]} -DPRODUCTS_OF_A_THREAD=1 {flags}".split()
    sources, program = [s for s in library.SOURCES if s.suffix == ".c"], tmp_path / "driver"
    subprocess.run([compiler, *flags, DRIVER, *sources, "-lm", "-o", program], check=True)
    done = subprocess.run([*runner, program, str(rounds)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


# Between its checks, Clang fuses the multiplications of some tiles and not those of others.
SANITISED = "-fsanitize=address,undefined -fno-sanitize-recover=all -ffp-contract=off"


def test_the_c_stays_within_its_arrays(tmp_path):
    drive(tmp_path, "cc", RUNNABLE[-1], "-O0 -fsanitize=address", 25)


@pytest.mark.parametrize("target", RUNNABLE[-2:-1])
def test_the_c_is_right_with_narrower_vectors(tmp_path, target):
    drive(tmp_path, "cc", target, "", 40)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", RUNNABLE)
def test_every_build_is_right_and_clean(tmp_path, compiler, target):
    drive(tmp_path, compiler, target, "", 300)
    drive(tmp_path, compiler, target, f"-O1 {SANITISED}", 300)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="an Arm machine runs it natively")
def test_the_c_is_right_on_an_emulated_arm(tmp_path):
    drive(tmp_path, "aarch64-linux-gnu-gcc", "NEON", "-static", 60, ["qemu-aarch64"])
