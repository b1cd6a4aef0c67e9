"""Probe the other folds or groups of a loop, once its last one has been probed in full.

One probe changes the held-out rows of them all, and clears each fold in which no other row
notices. But what honest code fits on one fold's training rows does notice the held-out rows of the
others. A fold that was reached can therefore only be cleared by runs of its own.
"""

import numpy as np

from ...runners.script.evaluations import Holdout
from .findings import Check, Doubt, place
from .probing import ProbedHoldout, follow, prepare
from .proof import prove


def check_other_folds(last: ProbedHoldout, folds: list[Holdout]) -> None:
    audit = last.audit
    # Groups share no rows, so in any world nothing but a leak reaches one, and worlds cost little.
    are_groups = not any(np.isin(fold.loaded, last.sides.label_rows).any() for fold in folds)
    in_other_worlds = are_groups and not last.sides.is_forward
    cleared = {check: _cleared(last, folds, check, in_other_worlds) for check in last.checks}
    untested = []
    for fold in folds:
        waiting = [name for name in last.checks if fold not in cleared[name]]
        if not waiting or (one := _prepared(last, fold)) is None:
            untested += [fold] if waiting else []
            continue
        for name in waiting:
            (check := one.checks[name]).search(in_other_worlds)
            if not check.is_tested or (check.suspects and not one.labels.is_followed()):
                untested.append(fold)
            else:
                prove(one, name)
        if audit.has_failed:
            return
        audit.doubts += one.noise()
    if untested:
        share, where = (
            f"{len(set(untested))} of the {len(folds) + 1}",
            place(folds[0].first.location),
        )
        reason = f"other values could not be followed in {share} folds scored at {where}"
        audit.doubts.append(Doubt(reason, "Have the script accept them in every fold."))


def _cleared(
    last: ProbedHoldout, folds: list[Holdout], name: Check, in_other_worlds: bool
) -> list[Holdout]:
    """The folds that do not notice a probe of them all."""
    alike = [fold for fold in folds if fold.label == last.holdout.label]
    members = [member for fold in alike for member in fold.members]
    if len(alike) < 2 or not (joint := _prepared(last, Holdout(members, joint=True))):
        return []
    (check := joint.checks[name]).search(in_other_worlds)
    changed = {call for call, _ in joint.runner.calls_in(*(hit.keys for hit in check.suspects))}
    return [f for f in alike if check.is_tested and changed.isdisjoint([*f.calls, f.first.split])]


def _prepared(last: ProbedHoldout, holdout: Holdout) -> ProbedHoldout | None:
    """With the label of the last fold, unless the loop is one over several labels."""
    if holdout.label == last.holdout.label:
        one = prepare(last.audit, holdout, last.sides.label)
    else:
        one = found if isinstance(found := follow(last.audit, holdout), ProbedHoldout) else None
    if one is not None:
        constants = last.sides.constants if holdout.joint else ()
        one.features.spared.update(last.features.refused, last.sides.keys, constants)
    return one
