"""What a user should know of a study's data before any training."""

from disbench.datasets import UserData
from disbench.metrics import METRICS
from disbench.metrics.supervised import MIN_ROWS, SupervisedMetric
from disbench.study.expand import Study


def remarks(study: Study) -> list[str]:
    supervised = {name for name, kind in METRICS.items() if issubclass(kind, SupervisedMetric)}
    lines = []
    for key, data in study.data.items():
        if isinstance(data, UserData):
            lines.append(f"Read {data.path.name}: {data.summary()}.")
        unscored = sorted(supervised & {e.name for e in study.wanted.estimators[key]})
        if unscored and (rows := data.sizes()[1]) < MIN_ROWS:
            lines.append(
                f"Warning: {rows} test rows are too few for {', '.join(unscored)}. Set the data "
                f"set's test_size to {MIN_ROWS} or more."
            )
    return list(dict.fromkeys(lines))
