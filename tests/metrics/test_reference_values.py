"""Scores against those of the published implementations."""

import json
from pathlib import Path

import pytest

CHECKS = json.loads((Path(__file__).parent / "cases" / "checks.json").read_text())


def is_slow(check):
    """The metrics that take seconds run on one case, and on the rest with `-m slow`."""
    name, quick = check["metric"]["name"], "trained_vae_correlated.npz"
    return name == "dci_boosted" or (name in ("dci", "infomec") and check["file"] != quick)


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(
            check,
            id=f"{check['metric']['name']}-{Path(check['file']).stem}",
            marks=[pytest.mark.slow] if is_slow(check) else [],
        )
        for check in CHECKS
    ],
)
def test_reference_value(check, case, scored):
    arrays = case(check["file"])
    scores, _ = scored(
        arrays["codes"],
        arrays["factors"],
        metrics=[check["metric"]],
        logvar=arrays.get("logvar"),
        **check["options"],
    )
    assert scores == pytest.approx(check["expected"], abs=check["tolerance"])
