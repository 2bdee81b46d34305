"""What a report says of itself: which runs it is about, and what is missing from them."""

from collections import defaultdict
from collections.abc import Sequence

from disbench.base.errors import listed, plural
from disbench.departures import VARIANT, variants
from disbench.reports.likeness import BASELINE
from disbench.reports.names import OLD, spelled
from disbench.reports.reading import Filters
from disbench.reports.results import Results, ScoreColumn
from disbench.spec import INPUT_KEY, TRAINING_KEYS

FINISHED = ("trained", "external")
VARIANT_MEANS = f"{VARIANT} marks a method or score that we changed from its published form."
SHARPNESS = "Warning: translation includes the entropy of the decoded images"
_MOST_REMARKS = 6
_UNWEIGHTED_PAIRINGS = ("laplace", "interventional", "given")
_UNWEIGHTED_REGIMES = (BASELINE, "held_out")  # no partner is ever a row that was withheld
COMMON_SETTINGS = {"architecture", "latents", "lr", *TRAINING_KEYS}


def describe(results: Results, filters: Filters) -> list[str]:
    status, steps = results.rows.status, [str(s) for s in sorted(results.rows.step.unique())]
    several = len(results.study_notes) > 1
    notes = [f"{s}: {note}" if several else note for s, note in results.study_notes.items() if note]
    when = "the last step" if filters.step is None else "step"
    which = f"({listed(steps, 6)})" if filters.step is None else steps[0]
    only = f" Only {' and '.join(filters.conditions)}." if filters.conditions else ""
    notes.append(
        f"{status.isin(FINISHED).sum():,} of {plural(len(results), 'run')} finished, "
        f"{(status == 'diverged').sum():,} diverged. "
        f"Scores are on the {filters.split} split at {when} {which}.{only}"
    )
    return notes


def remarks(results: Results, only: Sequence[str] = (), parts: Sequence[str] = ()) -> list[str]:
    """What makes the comparison uneven, then skipped scores and warnings, the commonest first.

    With `only`, those of other metrics are left out. Else `parts` are the scores that are shown.
    """
    rows, notes = results.rows, uneven_settings(results)
    if (rows.status == "diverged").any():
        notes.append(
            "Diverged runs have no scores, so the mean of a model's remaining runs is optimistic."
        )
    notes += our_variants(results, results.chosen(only or parts)) + supervised(results)
    notes += on_features(results) + less_biased(results)
    notes += unlike_sharpness(results, results.chosen(only))
    stale = [s.name for s in results.chosen(only) if s.old]
    if old := int((~rows.current_code).sum()):
        stale.insert(0, plural(old, "run"))
    if stale:
        notes.append(
            f"{OLD} marks an earlier version of the code or the weights: {listed(stale, 6)}."
        )
    if external := rows.method[rows.kind == "external"].unique().tolist():
        notes.append(f"Trained elsewhere, and scored on rows of their own: {listed(external, 6)}.")
    if marked := [v.name for v in results.at_hand("dataset").values() if v.mark]:
        notes.append(
            f"Runs on {listed(list(dict.fromkeys(marked)), 6)} were scored on different factors, "
            "so each set of factors has a table of its own."
        )
    if "scorings" in rows:
        repeated = listed(rows.method[rows.scorings > 1].unique().tolist(), 6)
        notes.append(
            f"Several sets of scores of {repeated} were saved under one seed, and are averaged as "
            "one run. If they come from different trainings, give `bench score` a different "
            "--run-seed for each."
        )
    scored = results.values.notna().any(axis=1) | rows.index.isin(results.remarks.row)
    if unscored := int((rows.status.isin(FINISHED) & ~scored).sum()):
        notes.append(f"Finished, but not scored at this step and split: {plural(unscored, 'run')}.")

    shown = {score.estimator.key for score in results.chosen(only or ["all"])}
    # A warning is kept with its metric's headline, and holds for every part.
    theirs = results.remarks.column.isin(
        [score.column for score in results.scores if score.estimator.key in shown]
    )
    for kind, heading in [("skipped", "Skipped"), ("warning", "Warning")]:
        found = results.remarks[theirs & (results.remarks.kind == kind)]
        # Messages that differ only in their numbers have one cause.
        causes = found.groupby(found.text.astype(str).str.replace(r"\d[\d.,]*", "", regex=True))
        groups = sorted((group for _, group in causes), key=lambda group: -group.row.nunique())
        for group in groups[:_MOST_REMARKS]:
            columns = set(group.column)
            scores = [score for score in results.scores if score.column in columns]
            whole = {s.estimator.key for s in scores if s.headline}
            names = [s.name for s in scores if s.headline or s.estimator.key not in whole]
            models = listed(rows.method[group.row].unique().tolist(), 3)
            example = "for example, " if group.text.nunique() > 1 else ""
            notes.append(
                f"{heading}: {listed(names, 6)} in {plural(group.row.nunique(), 'run')} "
                f"of {models}: {example}{group.text.iloc[0].rstrip('.')}."
            )
        if len(groups) > _MOST_REMARKS:
            more = plural(len(groups) - _MOST_REMARKS, "more cause")
            notes.append(f"{heading}: {more}. `bench show RUN` lists all the causes for one run.")
    return notes


def our_variants(results: Results, scores: Sequence[ScoreColumn]) -> list[str]:
    """What the mark means for each of these models and scores."""
    named = [(m.label or m.name, m.departures) for m in results.at_hand("model").values()]
    named += [(score.metric, score.departures) for score in scores]
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for name, own in named:
        for text in variants(own):
            users[text][name] = None
    found = [f"{listed(list(names), 3)}: {text}." for text, names in users.items()]
    return [" ".join([VARIANT_MEANS, *found])] if found else []


def unlike_sharpness(results: Results, scores: Sequence[ScoreColumn]) -> list[str]:
    """A warning, where the decoders' sharpness could decide how `translation` orders them."""
    found: dict[str, None] = {}
    for score in scores:
        if score.metric not in ("translation", "translation.cross_entropy"):
            continue
        parts = (s for s in results.outputs if s.estimator.key == score.estimator.key)
        entropy = next((s for s in parts if s.metric == "translation.entropy"), None)
        for dataset, part in results.by("dataset"):
            if len(values := part[score].dropna()) < 2:
                continue
            if entropy is None:
                found[f"On {dataset}, an earlier version did not record that entropy."] = None
                continue
            low, high = part[entropy].min(), part[entropy].max()
            if high - low > max(0.1 * (values.max() - values.min()), 0.01 * values.mean()):
                found[f"On {dataset}, that entropy ranges from {low:.3g} to {high:.3g} nats."] = (
                    None
                )
    opening = f"{SHARPNESS}, so it can only compare decoders that are about equally sharp."
    return [" ".join([opening, *found])] if found else []


def supervised(results: Results) -> list[str]:
    models = results.at_hand("model").values()
    found = dict.fromkeys(f"{m.shown} ({m.supervision})" for m in models if m.supervision)
    return [f"† Trained with supervision: {listed(list(found))}."] if found else []


def on_features(results: Results) -> list[str]:
    found: dict[str, None] = {}
    for model in results.at_hand("model").values():
        if model.kind == "method" and (name := model.params.get(INPUT_KEY)):
            found[f"{model.shown} ({model.params.get(f'{INPUT_KEY}.source', name)})"] = None
    return [f"Trained on a frozen encoder's features: {listed(list(found))}."] if found else []


def less_biased(results: Results) -> list[str]:
    """Only observational partners are drawn with the regime's weights."""
    models, regimes, rows = results.at_hand("model"), results.at_hand("regime"), results.rows
    pairing = {i: m.params.get("pairing") for i, m in models.items() if m.kind == "method"}
    weighted = [i for i, regime in regimes.items() if regime.name not in _UNWEIGHTED_REGIMES]
    rows = rows[rows.regime_id.isin(weighted)]
    rows = rows[rows.model_id.map(pairing).isin(_UNWEIGHTED_PAIRINGS)]
    if rows.empty:
        return []
    found = dict.fromkeys(f"{models[i].shown} ({pairing[i]})" for i in rows.model_id.unique())
    where = dict.fromkeys(regimes[i].shown for i in rows.regime_id.unique())
    return [
        f"† Under {listed(list(where))}, the second image of a pair for {listed(list(found))} can "
        "be one that the regime seldom or never draws. Such a model sees less biased data than "
        "the others."
    ]


def uneven_settings(results: Results) -> list[str]:
    """Titles show the settings that vary within a model. These vary only between models."""
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for i, model in dict(zip(results.rows.model_id, results.rows.method, strict=True)).items():
        found = results.variants["model"][i]
        for key in found.params.keys() & COMMON_SETTINGS if found.kind == "method" else ():
            seen[key][model].add(spelled(found.params[key]))
    uneven = []
    for key, by_model in sorted(seen.items()):
        holders = defaultdict(list)
        for model, values in by_model.items():
            if len(values) == 1:
                holders[min(values)].append(model)
        if len(holders) > 1:
            parts = [f"{value} for {listed(models, 3)}" for value, models in holders.items()]
            uneven.append(f"{key} ({'; '.join(parts)})")
    return [f"The models also differ in {', '.join(uneven)}."] if uneven else []
