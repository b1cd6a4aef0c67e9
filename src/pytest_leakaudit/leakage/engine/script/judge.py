"""Settle which evaluations of a script are tests, and run each check on those."""

from ...runners.script.evaluations import Holdout, holdouts_of, loops_of
from .findings import Doubt, ScriptAudit, listed, place, untraced
from .other_folds import check_other_folds
from .overlap import OverlapCheck
from .probing import ProbedHoldout, follow
from .proof import prove


def judge(audit: ScriptAudit) -> None:
    """Fill in what the audit finds."""
    holdouts = holdouts_of(audit.session.evaluations)
    probed = _probe_each_loop(audit, holdouts)
    tests = {h: one for h, one in probed.items() if not any(map(one.steers, probed.values()))}
    other_folds: dict[ProbedHoldout, list[Holdout]] = {one: [] for one in tests.values()}
    for holdout in holdouts:  # the folds of a loop have the role of its last one
        lasts = [holdout] if holdout in probed else [h for h in probed if h.loops & holdout.loops]
        if last := next(filter(None, map(tests.get, lasts)), None):
            audit.judged += holdout.members
            other_folds[last] += [] if holdout in probed else _held_out(audit, holdout)
        elif lasts:
            holdout.assign("validation")
    for check in audit.checks:
        for one in tests.values():
            prove(one, check)
    for one in tests.values():
        audit.doubts += one.doubts()
        if refused := listed(one.features.refused):
            audit.notes.append(f"not probed, as the script refused other values: {refused}")
    OverlapCheck(audit).check([holdout for holdout in holdouts if holdout.first.role == "test"])
    for last, folds in other_folds.items():
        if folds and not audit.has_failed:
            check_other_folds(last, folds)
    _check_untraced(audit)
    for query in () if audit.session.job.sql else audit.session.mixing_queries:
        reason = f"the query at {place(query)} computes across rows, where no probe reaches"
        advice = (
            "Do that step in Python; or, if it is sound, name a function around it in loaders=."
        )
        audit.doubts.append(Doubt(reason, advice))


def _probe_each_loop(audit: ScriptAudit, holdouts: list[Holdout]) -> dict[Holdout, ProbedHoldout]:
    """The last fold also shows what earlier ones left behind. The first is its stand-by."""
    found: dict[Holdout, ProbedHoldout | None] = {}
    for folds in loops_of(holdouts):
        for fold in (folds[-1], folds[0]):
            if fold not in found:
                found[fold] = next((_probe(audit, rows) for rows in _held_out(audit, fold)), None)
            if found[fold]:
                break
    return {holdout: one for holdout, one in found.items() if one}


def _held_out(audit: ScriptAudit, holdout: Holdout) -> list[Holdout]:
    """Without the models that trained on most of it, if the overlap check is to find those."""
    keeps_all = "overlap" not in audit.checks
    members = [one for one in holdout.members if keeps_all or not one.is_mostly_trained_on]
    return [Holdout(members)] if members else []


def _probe(audit: ScriptAudit, holdout: Holdout) -> ProbedHoldout | None:
    if isinstance(probed := follow(audit, holdout, in_full=True), Doubt):
        audit.doubts.append(probed)
        return None
    # Even unasked, other labels show which rows are for validation.
    probed.labels.search(in_other_worlds="label" in audit.checks)
    if not probed.learns():
        where = place(holdout.first.location)
        reason = f"the predictions scored at {where} ignore even the training rows"
        advice = "The model may be fitted elsewhere: audit the script that fits it."
        audit.doubts.append(Doubt(reason, advice))
        return None
    if "preprocessing" in audit.checks:
        probed.features.search(in_other_worlds=True)
    probed.investigation.release_large_output()
    return probed


def _check_untraced(audit: ScriptAudit) -> None:
    evaluations = audit.session.evaluations
    for one in (one for one in evaluations if one.role == "test" and not len(one.loaded)):
        is_covered = bool(one.fits) and any(other.fits == one.fits for other in audit.judged)
        is_minibatch = not one.fits and sum(other.loop == one.loop for other in evaluations) > 1
        if audit.judged and (is_covered or is_minibatch or not one.metrics):
            audit.notes.append(untraced(one).reason)
        else:
            audit.doubts.append(untraced(one))
