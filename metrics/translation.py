"""The label-free metric of "Unsupervised Disentanglement Learning by Intervention", and ours."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample


class Translation(Metric):
    """How hard it is to learn what one latent does to an image. Lower is better.

    This is algorithm 1 of "Unsupervised Disentanglement Learning by Intervention". It needs a
    decoder of images, and no factors. For each latent or block, images u and v are decoded with it
    set to two values, and a translator M learns to turn u into v.

    - `translation`, also called `translation.cross_entropy`, is the paper's score. It is M's test
      cross-entropy in nats, averaged over the latents that change the image.
    - `translation.entropy` is CE(v, v), the part of that score which no translator can remove.
    - `translation.relative` is our variant. It divides CE(v, M(u)) − CE(v, v) by
      CE(v, u) − CE(v, v), after summing each over the latents.

    The paper does not specify its translator, so our values do not compare with its numbers. Our M
    adds to an image's logits a circular convolution of them, with a kernel as large as the image,
    and a bias for each pixel. It starts from the least-squares fit, and continues by gradient
    descent on whitened inputs.

    **The score compares only decoders that are equally sharp**, because a blurred image has more
    entropy. A report warns when the entropies of its runs on a data set span more than a tenth of
    the range of their scores, and more than 1% of the mean score. The score also cannot see a
    rotation that mixes horizontal with vertical position.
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
    """The number of pairs of values for each latent. Each pair gets its own translator."""
    images: int = Field(32, ge=2, le=1024)
    """The number of images that each translator is trained on. It is tested on as many others."""
    steps: int = Field(20, ge=0, le=10_000)
    """The number of gradient steps after the least-squares fit."""
    lr: float = Field(6.0, gt=0, lt=8)
    """The learning rate of those steps."""
    min_change: float = Field(0.05, ge=0, lt=1)
    """A latent is left out if it changes the pixels by less than this share of the mean difference
    between two images.
    """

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
    """Our variant of `translation`, which rewards motion along the image's axes. Lower is better.

    **It prefers the entangled code on colours and on diagonal motion**, so do not rank or choose
    models by it on such data. `bench audit axis_translation` shows this. The score also improves
    when a model drops a factor that a convolution cannot express, such as scale or angle.

    The translator convolves the pixel values horizontally or vertically, whichever does better, and
    is fitted by least squares. Its RMS error on held-out images is divided by the geometric mean of
    the errors of two guesses that learn nothing: the image u itself, and the mean of the targets v.
    The score is the mean over the latents that change the image, and it needs two of those. Like
    `translation`, it needs a decoder of images and no factors.
    """

    needs = ()
    label_free = True
    version: ClassVar[int] = 2  # it was the headline of that version of `translation`
    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}
    needs_decoder: ClassVar[bool] = True

    pairs: int = Field(16, ge=1, le=256)
    """Each latent is tried at four times this many pairs of values, each with 6 images to fit on
    and 6 to test on.
    """
    min_change: float = Field(0.05, ge=0, lt=1)
    """A latent is left out if it changes the pixels by less than this share of the mean difference
    between two images.
    """

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        from disbench.metrics.translation_tasks import difficulty, live_tasks

        # Its noise comes from the choice of pairs, so it takes many, on few images.
        tasks = live_tasks(sample, rng, 4 * self.pairs, 6, self.min_change)
        difficulties = [difficulty(u.sigmoid(), v.sigmoid()) for u, v in tasks]
        if len(difficulties) < 2:  # then v has no variance
            raise NotApplicable("only one latent changes the decoded image")
        return Result(float(np.mean(difficulties)))
