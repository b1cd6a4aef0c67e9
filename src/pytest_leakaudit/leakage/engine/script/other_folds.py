"""Probe the other folds or groups of a loop, once its last one has been probed in full.

One probe changes the held-out rows of them all, and clears each fold in which no other row
notices. But what honest code fits on one fold's training rows does notice the held-out rows of the
others. A fold that was reached can therefore only be cleared by runs of its own.
"""

from collections import Counter

import numpy as np

from ...runners.script.evaluations import Holdout
from ...runners.script.sources import spread
from .findings import Check, place
from .probing import ProbedHoldout, follow, prepare
from .proof import prove

__tracebackhide__ = True

# Enough for ten folds, each of which takes a run for its labels and two for its features.
MOST_FOLDS, _MOST_RUNS = 10, 30


def check_other_folds(last: ProbedHoldout, folds: list[Holdout]) -> None:
    audit = last.audit
    # Groups share no rows, so in any world nothing but a leak reaches one, and worlds cost little.
    are_groups = not any(np.isin(fold.loaded, last.sides.label_rows).any() for fold in folds)
    in_other_worlds = are_groups and not last.sides.is_forward
    reached = {check: _reached(last, folds, check, in_other_worlds) for check in last.checks}
    waiting = [fold for fold, _ in sum(reached.values(), Counter[Holdout]()).most_common()]
    n_waiting, limit = len(waiting), audit.session.n_runs + _MOST_RUNS
    for fold in (waiting[position] for position in spread(len(waiting), MOST_FOLDS)):
        if audit.session.n_runs >= limit or (one := _prepared(last, fold)) is None:
            continue
        checks = {name: check for name, check in one.checks.items() if reached[name][fold]}
        for name, check in checks.items():
            check.search(in_other_worlds)
            if check.suspects and one.labels.is_followed():
                prove(one, name)
        if audit.has_failed:
            return
        audit.doubts += one.noise()
        n_waiting -= all(check.is_tested for check in checks.values())
    if n_waiting:
        share, where = f"{n_waiting} of the {len(folds) + 1}", place(folds[0].first.location)
        audit.notes.append(f"{share} folds scored at {where} were not probed by themselves")


def _reached(
    last: ProbedHoldout, folds: list[Holdout], check: Check, in_other_worlds: bool
) -> Counter[Holdout]:
    """The folds that joint probes do not clear, and count the more, the more they stand out."""
    reached = Counter(folds)
    alike = [fold for fold in folds if fold.label == last.holdout.label]
    members = [member for fold in alike for member in fold.members]
    if len(alike) > 1 and (joint := _prepared(last, Holdout(members, joint=True))):
        joint.checks[check].search(in_other_worlds)
        changed = joint.runner.calls_in(*(hit.keys for hit in joint.checks[check].suspects))
        signs = {}  # where each fold noticed
        for fold in alike if joint.checks[check].is_tested else ():
            own = {*fold.calls, fold.first.split}
            signs[fold] = frozenset((call.kind, role) for call, role in changed if call in own)
        n_alike = Counter(signs.values())
        for fold, sign in signs.items():
            reached[fold] = 1 + len(alike) - n_alike[sign] if sign else 0
    return reached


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
