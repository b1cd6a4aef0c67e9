"""From what the audit of a script found to a verdict, in words."""

from ....core.text import counted, first_few
from ...runners.script.evaluations import Scored, holdouts_of
from ...runners.script.session import ScriptSession
from ..conclusions import Conclusion
from .findings import Doubt, ScriptAudit, place


def conclude(audit: ScriptAudit) -> Conclusion:
    session, findings, budget = audit.session, audit.findings, audit.budget
    doubts, notes = audit.doubts, (*audit.notes, *(f"not judged: {d.reason}" for d in audit.doubts))
    if not (session.sources.all and (audit.judged or doubts)):
        doubts = [_nothing_to_judge(session)]
    if doubts and not audit.has_failed:
        first, *others = (doubt.reason for doubt in doubts)
        advice = "\n".join(dict.fromkeys(doubt.advice for doubt in doubts))
        return Conclusion("inconclusive", first, advice, (*audit.notes, *others))
    if not findings:
        return Conclusion("pass", _what_was_judged(audit), None, (*notes, *_not_judged(audit)))
    advice = "\n".join(dict.fromkeys(finding.advice for finding in findings))
    verb = "reaches" if len(findings) == 1 else "reach"
    score = _described(audit.leaking[0], session)
    leaks = f"{counted(len(findings), 'leak')} {verb} the score at {score}"
    if budget is None or audit.has_failed:
        return Conclusion("fail", leaks, advice, notes)
    if all(finding.interval is not None and finding.interval[1] <= budget for finding in findings):
        headline = f"{leaks}, but A−B is within the budget of {budget:g}"
        return Conclusion("pass", headline, advice, notes)
    headline = f"{leaks}, and A−B may be over the budget of {budget:g}"
    return Conclusion("inconclusive", headline, advice, notes)


def _described(one: Scored, session: ScriptSession) -> str:
    metric = [call.name for call in (one.metrics or one.pooled)[:1]]
    count = counted(one.first_call.n_rows, "held-out row")
    rows = f"{count} of {session.sources.describe(one.loaded)}"
    return f"{place(one.location)} ({', '.join([*metric, rows])})"


def _what_was_judged(audit: ScriptAudit) -> str:
    by_line = {one.location: one for one in reversed(audit.judged)}
    scores = [_described(one, audit.session) for one in reversed(by_line.values())]
    models = max(len(holdout.members) for holdout in holdouts_of(audit.judged))
    checks = audit.checks
    kinds = "leak" if len(checks) == 3 else f"{' or '.join(checks)} leak"
    shared = f"{counted(models, 'model')} scored on the same held-out rows"
    return f"no {kinds} reaches the score at {first_few(scores)}; {shared}"


def _not_judged(audit: ScriptAudit) -> list[str]:
    places: dict[str, dict[str, None]] = {}
    for one in audit.session.evaluations:
        if one.role != "test":
            places.setdefault(one.role, {})[place(one.location)] = None
    return [
        f"{role} scores are not judged: {first_few(list(lines))}" for role, lines in places.items()
    ]


def _nothing_to_judge(session: ScriptSession) -> Doubt:
    name, calls = session.name, session.calls.values()
    models = list(dict.fromkeys(call.name for call in calls if call.kind == "fit"))
    loaded = list(dict.fromkeys(source.name for source in session.sources.all))
    seen = f"it loaded {first_few(loaded) or 'nothing'} and fitted {first_few(models) or 'nothing'}"
    if not loaded:
        advice = 'Name the function that returns its data in loaders=, such as "project.db.load".'
        return Doubt(f"{name} reads no data in a way that we know: {seen}", advice)
    if session.evaluations:
        lines = first_few(list(dict.fromkeys(place(one.location) for one in session.evaluations)))
        advice = "Hold some rows out, and score the model on those."
        return Doubt(f"{name} scores only rows that it trained on, at {lines}", advice)
    advice = (
        "Have it predict for labelled rows that it holds out, or score them with a scikit-learn "
        "metric. If it needs a command line for that, pass args=."
    )
    return Doubt(f"{name} scores no held-out rows: {seen}", advice)
