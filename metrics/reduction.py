"""Making wide or vector-valued codes narrow, by their principal components."""

from dataclasses import replace

import numpy as np

from disbench.metrics.sample import Sample

FLAT_COMPONENTS = 10


def by_pca(sample: Sample, components: int | None) -> tuple[Sample, str]:
    """Keep the first components of each block, or of a code without blocks, and say so.

    As in DisDiff, they are fitted on all rows and are not whitened. A sample with codes of the
    training rows is fitted on those.
    """
    from sklearn.decomposition import PCA

    groups = sample.units if sample.blocks else [list(range(sample.codes.shape[1]))]
    wanted = components or (1 if sample.blocks else FLAT_COMPONENTS)
    fitted_on = (sample.training or sample).codes
    with np.errstate(invalid="ignore"):  # a constant block has no shares of variance
        fits = [
            PCA(min(wanted, len(group), len(fitted_on)), random_state=0).fit(fitted_on[:, group])
            for group in groups
        ]
    ends = np.cumsum([fit.n_components_ for fit in fits]).tolist()
    blocks = tuple(tuple(range(*span)) for span in zip([0, *ends], ends, strict=False))

    def reduced(rows: Sample) -> Sample:
        parts = [fit.transform(rows.codes[:, g]) for fit, g in zip(fits, groups, strict=True)]
        return replace(
            rows,
            codes=np.hstack(parts),
            blocks=blocks if sample.blocks and ends[-1] > len(blocks) else None,
            logvar=None,
            partial_logvar=None,
            discrete=(),
            sensitive={},
            training=rows.training and reduced(rows.training),
        )

    each = f"each of {len(groups)} blocks" if sample.blocks else f"{len(groups[0])} latents"
    return reduced(sample), f"reduce: pca kept {fits[0].n_components_} of the components of {each}"
