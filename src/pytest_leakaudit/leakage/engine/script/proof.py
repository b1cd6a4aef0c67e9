"""Turn the suspects of one check into findings: prove them, find their lines, and size them."""

from dataclasses import replace

import numpy as np

from ...gain.encoding import CannotScore
from ...locate import Location
from ...runners.script.calls import INPUTS
from ...runners.script.journal import place_of
from ..investigation import Hit
from ..lines import leaking_lines
from .findings import Check, ScriptFinding, place, words_for
from .probing import ProbedHoldout
from .sizing import sized


def prove(one: ProbedHoldout, check: Check) -> None:
    audit, investigation, runner = one.audit, one.investigation, one.runner
    if check not in one.checks or not (hits := one.checks[check].suspects):
        return
    known, members = {finding.location for finding in audit.findings}, one.holdout.members
    broadest = max(hits, key=lambda hit: len(hit.keys))
    lines = _lines(one, check, [broadest])[0] if known else []
    if lines and known.issuperset(lines):  # no need to prove it twice
        audit.leaking += members
        return
    runner.reruns_the_truth = True
    hits = investigation.prove([broadest.probe]) or investigation.prove([h.probe for h in hits])
    runner.reruns_the_truth = False
    if not hits:
        return
    changed = runner.calls_in(*(hit.keys for hit in hits))
    calls = {call for call, _ in changed}
    reached = [member for member in members if calls.intersection(member.calls)] or members
    audit.leaking += reached
    lines, why_not = _lines(one, check, hits)
    if not lines and (lines := audit.session.mixing_queries[-1:]):
        audit.notes.append(
            f"{place(lines[0])} is named as the last query that computes across rows"
        )
    elif not lines:
        lines = [next(call for call in audit.session.calls.values() if call in calls).location]
        audit.notes += [f"{place(lines[0])} is where the leak arrives; {why}" for why in why_not]
    words = words_for(check, {(call.kind, role) for call, role in changed})
    finding = ScriptFinding(check, lines[0], *words)
    if check == "label" and not known.issuperset(lines):
        if hits[0].probe.real is not runner.truth:
            hidden = f"the labels of this data hide the leak at {place(lines[0])}"
            audit.notes.append(f"{hidden}: it shows once the training labels carry no signal")
        try:
            finding = sized(finding, one, reached[-1], hits)
        except CannotScore as reason:
            audit.notes.append(f"no A−B: {reason}")
    audit.findings += [replace(finding, location=line) for line in lines if line not in known]
    investigation.release_large_output()


def _lines(one: ProbedHoldout, check: Check, hits: list[Hit]) -> tuple[list[Location], list[str]]:
    """The locator counts rows as they are loaded, and needs only the earliest differences."""
    sides, fits, seen = one.sides, one.holdout.first.fits, []
    changed = one.runner.calls_in(*(hit.keys for hit in hits))
    steered = [call.location for call, role in changed if role == "response"]
    if steered and not any(role in INPUTS for _, role in changed):  # by an `eval_set`
        return list(dict.fromkeys(steered)), []
    for hit in hits:
        watch, trial = None, one.runner.replays[hit.probe.trial].trial
        # Of a joined table the locator sees which rows changed, but not whose they are.
        is_joined = any(
            not np.isin(s.rows, sides.feature_rows).all() for s in trial.changes.steps[-1:]
        )
        watched = hit.probe.watch
        in_fit = any(call.kind == "fit" for call, _ in one.runner.calls_in(hit.keys))
        if watched is None and check == "label" and sides.is_forward and in_fit:
            watched = ~sides.is_test  # held-out rows may hold lags of their labels
        if watched is not None and (check == "label" or is_joined):
            rows = sides.label_rows if check == "label" else sides.feature_rows
            source = sides.sources.holding(rows[sides.is_test])[0]
            watch = ~np.isin(np.arange(source.start, source.stop), rows[~watched])
        inputs = [key for key in hit.keys if key[0].endswith(INPUTS)]
        seen.append(Hit(replace(hit.probe, watch=watch), inputs or hit.keys))
    # The columns behind a derived label may be used like features, but only within their own row.
    in_fit = any(call.kind == "fit" for call, _ in one.runner.calls_in(seen[0].keys))
    as_labels = check == "label" and not (sides.label.inputs and in_fit)
    lines, why_not = leaking_lines(one.investigation, seen, "labels" if as_labels else "features")
    is_shifted = sides.label.leads or not np.array_equal(sides.feature_rows, sides.label_rows)
    if check == "label" and is_shifted and fits:
        # The line that makes the label reads later rows by right, and a `dropna` draws it in.
        name = getattr(one.audit.session.value(fits[-1], "y"), "name", None)
        others = (line for line in lines if not name or str(name) not in line.source.split("=")[0])
        lines = tuple(others) or lines
    return [place_of(line) for line in lines], list(why_not)
