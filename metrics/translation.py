"""The label-free metric of "Unsupervised Disentanglement Learning by Intervention", and ours."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample


class Translation(Metric):
    """The cross-entropy of learning what one latent does to an image. It needs a decoder and no
    labels, and compares only decoders that are equally sharp.

    The intervention paper's algorithm 1. Images u and v are decoded with latent k set to two
    values, and a translator M learns u -> v. The headline, also called `cross_entropy`, is its test
    loss in nats. That includes `entropy`, CE(v, v), which is higher for a blurrier decoder.
    `relative` is ours: Σ_k [CE(v, M(u)) − CE(v, v)] / Σ_k [CE(v, u) − CE(v, v)].
    """

    needs = ()
    label_free = True
    version: ClassVar[int] = 3
    outputs: ClassVar[dict[str, Direction]] = {
        "": "lower",
        "cross_entropy": "lower",
        "relative": "lower",
        "entropy": "lower",
    }
    needs_decoder: ClassVar[bool] = True

    pairs: int = Field(16, ge=1, le=256)
    images: int = Field(32, ge=2, le=1024)
    steps: int = Field(20, ge=0, le=10_000)
    lr: float = Field(6.0, gt=0, lt=8)
    min_change: float = Field(0.05, ge=0, lt=1)

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        (outcome,) = self.compute_many([sample], [rng])
        if isinstance(outcome, NotApplicable):
            raise outcome
        return outcome

    def compute_many(
        self, samples: Sequence[Sample], rngs: Sequence[np.random.Generator]
    ) -> list[Result | NotApplicable]:
        """Score runs whose decoders draw images of one shape, training translators together."""
        from disbench.metrics.translation_tasks import Translators, live_tasks

        translators = Translators(self.steps, self.lr)
        refusals: dict[int, NotApplicable] = {}
        for run, (sample, rng) in enumerate(zip(samples, rngs, strict=True)):
            try:
                for u, v in live_tasks(sample, rng, self.pairs, self.images, self.min_change):
                    translators.add(run, u, v)
            except NotApplicable as refusal:
                refusals[run] = refusal
        errors = translators.finish()
        return [refusals.get(run) or _summary(errors[run]) for run in range(len(samples))]


def _summary(errors: list[np.ndarray]) -> Result:
    """`errors` has three cross-entropies for each task: the translator's, copying's and v's own."""
    translated, copied, entropy = np.mean(errors, axis=0)
    parts = {"entropy": entropy, "relative": (translated - entropy) / (copied - entropy)}
    return Result({"": translated, "cross_entropy": translated} | parts)


class AxisTranslation(Metric):
    """Our variant of `translation`, which rewards motion along the image's axes. It prefers the
    entangled code on colours and on diagonal motion.

    The RMS error of a translator that convolves rows or columns, relative to guessing without
    learning, as a mean over the latents that change the image.
    """

    needs = ()
    label_free = True
    version: ClassVar[int] = 2  # it was the headline of that version of `translation`
    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}
    needs_decoder: ClassVar[bool] = True

    pairs: int = Field(16, ge=1, le=256)
    min_change: float = Field(0.05, ge=0, lt=1)

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        from disbench.metrics.translation_tasks import difficulty, live_tasks

        # Its noise comes from the choice of pairs, so it takes many, on few images.
        tasks = live_tasks(sample, rng, 4 * self.pairs, 6, self.min_change)
        difficulties = [difficulty(u.sigmoid(), v.sigmoid()) for u, v in tasks]
        if len(difficulties) < 2:  # then v has no variance
            raise NotApplicable("only one latent changes the decoded image")
        return Result(float(np.mean(difficulties)))
