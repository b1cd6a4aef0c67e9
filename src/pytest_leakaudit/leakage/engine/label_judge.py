"""From probes to the label audit's verdict."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.seeds import generator
from ...core.tables import refill_rows
from ...core.text import counted
from ..gain.encoding import CannotScore
from ..gain.gain import NO_GAIN, Gain, Sizer
from ..gain.predictions import OwnPredictions, Predictor, prediction_values
from ..probes.label_probes import LabelProbes, Relabelling
from ..probes.row_order import permuted_rows
from ..runners.function.subject import FEATURE_NAMES, TRAINING_LABEL_NAMES
from ..trials import Fold, Probe, Trial
from . import guards, responses
from .conclusions import Conclusion
from .functions import FunctionInvestigation
from .investigation import Hit, affected_columns
from .label_advice import repair
from .label_search import search
from .lines import leaking_lines
from .randomisation import Randomisation
from .row_order import learn_row_order
from .state_guards import kept_training

# Hard predictions may survive one change of the training labels, but hardly nine.
_GUARD_TURNS = 3
_STREAM = 4


class LabelJudge:
    def __init__(
        self,
        investigation: FunctionInvestigation,
        probes: LabelProbes,
        predictor: Predictor | None,
        sizer: Callable[[Predictor], Sizer],
        budget: float | None,
    ) -> None:
        self.investigation, self.probes, self.split = investigation, probes, probes.split
        self.predictor, self.sizer, self.budget = predictor, sizer, budget
        self.subject = investigation.runner.subject
        self.name = f"`{self.subject.name}`"
        self.predicts = isinstance(predictor, OwnPredictions)
        self.supervised = self.predicts and self.subject.asks_for(TRAINING_LABEL_NAMES)
        self.hits: list[Hit] = []
        self.gain: Gain | None = None
        self.notes: list[str] = []

    def conclude(self) -> Conclusion:
        self.gain, self.notes = None, []
        conclusion = self._verdict()
        failing = self.hits if conclusion.verdict == "fail" else []
        locations, no_line = leaking_lines(self.investigation, failing, "labels")
        columns = affected_columns(self.hits)
        if self.predicts and all(isinstance(column, int) for column in columns):
            columns = ()  # those of predictions are worth naming only when they have names
        notes = (*self.notes, *no_line)
        return replace(conclusion, notes=notes, columns=columns, locations=locations)

    def _verdict(self) -> Conclusion:
        self.hits, probes = search(self.investigation, self.probes, self.predicts)
        if self.hits:
            where = self._where()
            return self._dependent(f"held-out labels change what {self.name} returns{where}")
        if not (ran := self.investigation.ran(probes)):
            return Conclusion(
                "inconclusive",
                f"{self.name} raised on every probe that changes a held-out label",
                "Use folds that hold several labels, so that a shuffle can change them.",
            )
        trials, split = [probe.trial for probe in ran], self.split
        doubt = guards.unreached(
            self.investigation, split.reals[0], trials, ["labels"], split.folds
        )
        return doubt or (self._noisy() if self.investigation.noisy else self._steady(ran))

    @property
    def _hits_on_this_data(self) -> list[Hit]:
        return [hit for hit in self.hits if self.split.holds(hit.probe)]

    def _where(self) -> str:
        if folds := {hit.probe.trial.fold for hit in self._hits_on_this_data}:
            return f" ({len(folds)} of {counted(len(self.split.folds), 'fold')})"
        if all(hit.probe.real.edit or hit.probe.real.unlabelled is not None for hit in self.hits):
            self.notes.append("the data as it is hides this leak, so A−B is about 0")
            return f", once {self.hits[0].probe.real.name}"
        self.notes.append(
            "on this data the same choice wins whatever the held-out labels say, so A−B is about "
            "0; on data with a weaker signal it will not be"
        )
        return ", once the training labels carry no signal"

    def _dependent(self, headline: str) -> Conclusion:
        """Dependence is proven: size it, and hold it against the budget if there is one."""
        try:
            self.gain = self.gain or self._measure()
        except CannotScore as reason:
            self.notes.append(f"no A−B: {reason}")
        gain = self.gain
        advice = repair(self.investigation, self.hits, self.split.folds, self.predicts)
        if self.budget is None:
            return Conclusion("fail", headline, advice)
        budget = f"the budget of {self.budget:g}"
        if gain is None:
            headline += f", and there is no A−B to hold against {budget}"
            return Conclusion("inconclusive", headline, advice)
        if gain.delta > self.budget:
            return Conclusion("fail", f"{headline}, and A−B is over {budget}", advice)
        if gain.is_within(self.budget):
            return Conclusion("pass", f"{headline}, but A−B is within {budget}")
        headline += f", and after {counted(gain.n_repeats, 'repeat')} A−B may be over {budget}"
        return Conclusion("inconclusive", headline, f"Raise n_repeats, or mend it. {advice}")

    def _measure(self) -> Gain:
        if self.predictor is None:
            raise CannotScore("pass model=... to measure what the leak gains")
        if not self.investigation.noisy:
            fold, length = self.split.folds[0], self.investigation.data.n_rows
            sides = [fold.test] if self.predicts else [fold.test, fold.train]
            permuted = permuted_rows(fold, sides, length, self.split.seed)
            learn_row_order(self.investigation, self.split.reals[0], permuted, True)
        # A shuffle keeps the class counts and the mean label, so it cannot size a leak through
        # them. Labels drawn from the training rows can, and must agree before a budget is passed.
        gain = None
        if self.split.can_be_shuffled:
            gain = self.sizer(self.predictor).measure(Relabelling.SHUFFLED)
            blind = gain.delta == 0 and not gain.sham_variance and bool(self._hits_on_this_data)
            if not (blind or (self.budget is not None and gain.is_within(self.budget))):
                return gain
        redrawn = self.sizer(self.predictor).measure(Relabelling.REDRAWN)
        if gain is None or blind or not redrawn.is_within(self.budget or 0):
            return redrawn
        return gain

    def _steady(self, ran: list[Probe]) -> Conclusion:
        """Nothing changed: pass, if the code is seen to respond to its inputs at all."""
        if not self._reads_features():
            return responses.ignores_features(self.investigation)
        if self.supervised and not self._reads_training_labels():
            return self._ignores_labels()
        self.gain = NO_GAIN
        if isinstance(self.predictor, OwnPredictions):
            try:
                self.gain = self.sizer(self.predictor).unchanged()
            except CannotScore as reason:
                self.notes.append(f"no score: {reason}")
            if missing := self._without_prediction():
                return missing
        probed = f"{counted(len(ran), 'probe')} in {counted(len(self.split.folds), 'fold')}"
        headline = f"held-out labels do not change what {self.name} returns ({probed})"
        return Conclusion("pass", headline)

    def _without_prediction(self) -> Conclusion | None:
        assert isinstance(self.predictor, OwnPredictions)
        if not (count := self.predictor.n_missing(self.split.folds, self.split.reals)):
            return None
        self.gain = None
        n_held_out = sum(len(fold.test) for fold in self.split.folds)
        return Conclusion(
            "inconclusive",
            f"{self.name} gives no prediction for {count:,} of {n_held_out:,} held-out rows",
            "A score without them is not the score of this split. Predict every held-out row, the "
            "last partial batch too, or filter the rows before the audit.",
        )

    def _reads_training_labels(self) -> bool:
        investigation, split = self.investigation, self.split
        # The baselines of the first other worlds differ from the last fold's in nothing else.
        for world in (probe.real for probe in self.probes.in_other_worlds[2::-2]):
            if world not in investigation.skipped and responses.responds(
                investigation, split.reals[-1], world
            ):
                return True
        return any(
            responses.responds(investigation, real, self._relabelled(fold, turn))
            for fold, real in list(zip(split.folds, split.reals, strict=True))[::-1][:_GUARD_TURNS]
            for turn in range(_GUARD_TURNS)
        )

    def _reads_features(self) -> bool:
        if not self.subject.asks_for(FEATURE_NAMES):
            return self.predicts or self._reads_training_labels()
        real = self.split.reals[-1]
        if responses.responds_to(self.investigation, real, "features"):
            return True
        if not self.predicts or self.investigation.noisy:
            return False
        # A baseline that predicts the training rows' prior has no features to go stale.
        part = self.investigation.real_output(real).parts[0]
        values = prediction_values(self.investigation.comparer, part)
        return bool(np.all(values == values[:1])) and self._reads_training_labels()

    def _noisy(self) -> Conclusion:
        """Reruns differ, so only the randomisation tests can decide."""
        several_folds = len(self.split.folds) > 1
        if several_folds and (kept := kept_training(self.investigation, self.split.reals[0])):
            return kept
        if self.predictor is None:
            return responses.too_noisy(self.investigation, "pass model=... to test its predictions")
        test = Randomisation(self.split, self.predictor)
        try:
            follows = test.follows_labels()
            if not follows and (blind := self._blind_to_inputs(test)):
                return blind
        except CannotScore as reason:
            return responses.too_noisy(self.investigation, f"mend this: {reason}")
        self.notes.append(
            f"reruns of {self.name} differ, so this is a statistical test, which can miss a leak "
            f"that is small beside the noise. {responses.SEED_IT} for an exact one"
        )
        sizer = self.sizer(self.predictor)
        if self.split.can_be_shuffled and not (
            follows and (sizer.n_repeats > 1 or self.budget is not None)
        ):
            with suppress(CannotScore):
                runs = map(test.pooled_runs, (Relabelling.TRUE, Relabelling.SHUFFLED))
                self.gain = sizer.of_runs(*runs)
        whose = f"the predictions {'of' if self.predicts else 'from'} {self.name}"
        if follows:
            return self._dependent(f"held-out labels change {whose} (p = {test.p_value:.1g})")
        if self.predicts and (missing := self._without_prediction()):
            return missing
        return Conclusion("pass", f"{whose} do not follow the held-out labels")

    def _blind_to_inputs(self, test: Randomisation) -> Conclusion | None:
        if self.subject.asks_for(FEATURE_NAMES) and not (
            self._reads_features() or test.responds_to(self._alike)
        ):
            return responses.ignores_features(self.investigation)
        if self.supervised and not test.responds_to(
            lambda fold, turn: self._relabelled(fold, turn % 2)
        ):
            return self._ignores_labels()
        return None

    def _alike(self, fold: Fold, turn: int) -> Trial:
        donors = np.arange(self.investigation.data.n_rows)
        donors[fold.test] = fold.train[0]
        edit = partial(refill_rows, donors=donors)
        return Trial("held-out rows made alike", fold, edit=edit, is_check=True)

    def _relabelled(self, fold: Fold, turn: int) -> Trial:
        """Turn 0 flips the training labels, and later turns skew them."""
        relabeller, rng = self.split.relabeller, generator(self.split.seed, _STREAM, turn)
        rows = fold.train[relabeller.labels.known[fold.train]]
        donors = relabeller.skewed(rows, turn, rng) if turn else relabeller.flipped(rows)
        return Trial("changed training labels", fold, (rows, donors))

    def _ignores_labels(self) -> Conclusion:
        return Conclusion(
            "inconclusive",
            f"the predictions of {self.name} ignore even the training labels",
            "It may read the labels from a file, or use a model fitted elsewhere, and then no "
            "probe reaches it. Have it take them from its arguments. If it is unsupervised, ask "
            "for X_train, X_test and y_test, and not for the training labels.",
        )
