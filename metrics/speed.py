"""Measure the metrics' CPU time and peak memory: `python -m disbench.metrics.speed`.

Each figure comes from a fresh process with one thread, after a warm-up that does the imports.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from disbench.base.memory import peak_resident_bytes
from disbench.base.text import aligned
from disbench.metrics import METRICS, Sample, evaluate, make_sample
from disbench.metrics.dci import DSPRITES_DEPTHS

ROWS, LATENTS, SIZES, REPEATS = 15_000, 10, (3, 6, 40, 32, 32), 3
FIVE = ("mig", "sap", "irs", "higgins", "kim_mnih")
FORESTS = "five forests"


def made_up_sample(rows: int) -> Sample:
    """dSprites-sized factors under a noisy, partly mixed code with sharp and idle posteriors."""
    rng = np.random.default_rng(0)
    factors = rng.integers(SIZES, size=(rows, len(SIZES)))
    mixing = np.eye(len(SIZES), LATENTS) + 0.2 * rng.standard_normal((len(SIZES), LATENTS))
    codes = (factors - factors.mean(axis=0)) / factors.std(axis=0) @ mixing
    codes += 0.1 * rng.standard_normal(codes.shape)
    logvar = np.where(np.arange(LATENTS) < len(SIZES), -5, 0) + rng.normal(0, 0.3, codes.shape)
    return make_sample(codes, factors, categorical=[0], train_rows=2 * rows // 3, logvar=logvar)


def _run(name: str, sample: Sample) -> None:
    if name != FORESTS:
        if missing := evaluate(name, METRICS[name](), sample, seed=0).missing:
            raise RuntimeError(f"a time without a score means nothing: {missing}")
        return
    from sklearn.ensemble import RandomForestRegressor

    codes, factors = sample.split(sample.codes)[0], sample.split(sample.labels)[0]
    for target, depth in zip(factors.T, DSPRITES_DEPTHS.values(), strict=True):
        RandomForestRegressor(100, max_depth=depth, random_state=0).fit(codes, target)


def _measure(name: str, rows: int) -> tuple[float, float]:
    """The median CPU seconds, and the process's peak memory in MB."""
    from threadpoolctl import threadpool_limits

    _run(name, made_up_sample(300))
    seconds = []
    with threadpool_limits(1):
        for _ in range(1 if name == FORESTS else REPEATS):
            sample = made_up_sample(rows)  # afresh, so that nothing is cached
            start = time.process_time()
            _run(name, sample)
            seconds.append(time.process_time() - start)
    return float(np.median(seconds)), peak_resident_bytes() / 1e6


def main() -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = [["", f"{ROWS:,} rows", f"{10 * ROWS:,} rows", "growth", "peak"]]
        total = 0.0
        for name in (*FIVE, "mig_sampling"):
            small, _ = pool.submit(_measure, name, ROWS).result()
            large, peak = pool.submit(_measure, name, 10 * ROWS).result()
            total += small * (name in FIVE)
            times = [f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}x"]
            rows.append([name, *times, f"{peak:.0f} MB"])
        forests, _ = pool.submit(_measure, FORESTS, ROWS).result()
    print("\n".join(aligned(rows, right=range(1, 5))))
    print(f"n log n grows {10 * np.log(10 * ROWS) / np.log(ROWS):.1f}x")
    print(f"{', '.join(FIVE)}: {total:.2f} s, {total / forests:.1%} of {FORESTS} ({forests:.1f} s)")


if __name__ == "__main__":
    main()
