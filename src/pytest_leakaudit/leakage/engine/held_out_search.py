"""Which held-out probes to run, given what the code has accepted so far."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from ...core.tables import Rows, n_rows
from ..compare.cells import ROWS
from ..probes.held_out_probes import Design, HeldOutProbes
from ..probes.idle_steps import filling_lines
from ..trials import Fold, Mask, Probe, Trial
from .functions import FunctionInvestigation
from .halving import halving
from .responses import responds
from .row_order import learn_row_order

# A clean audit takes 20 calls, and its closing checks need one of them.
_CALLS = 19
# Enough to find, by halving, the columns that refuse new values among a few dozen.
_MOST_RETRIES = 32


class HeldOutSearch:
    """Screens probes one by one. Those that count end up in `probes`, with their world's name."""

    def __init__(self, investigation: FunctionInvestigation, plan: HeldOutProbes) -> None:
        self.investigation, self.plan = investigation, plan
        self.probes: dict[Probe, str] = {}
        self.without_gaps = np.zeros_like(plan.profile.gappy)  # columns that no gap was tried in

    def run(self, folds: list[Fold]) -> None:
        plan, investigation = self.plan, self.investigation
        first = self._with_two_units(folds)
        real, reordered = plan.baseline(first), plan.reordered(first)
        learn_row_order(investigation, real, reordered)
        one_half, other_half = plan.halves(first)
        if not self._try(plan.borrowing("highest", first, one_half)):
            self._try(plan.borrowing("nudged", first, one_half), may_lose_rows=True)
        self._try_few_rows(first, one_half)
        # Random numbers, such as added noise, are dealt out in the order of the rows.
        if investigation.screen([order := Probe(real, reordered)]):
            other_seed = replace(real, reseeded=True, may_raise=True)
            if not responds(investigation, real, other_seed):
                self.probes[order] = ""
        takes_new_values = self._try(plan.outside(first, other_half, plan.movable(first)))

        # Splits that train on a quarter of the rows are best, if the code takes them.
        quarters = plan.quarters(folds) if plan.drawn else []
        for others in (quarters, folds[1:] or folds):
            if others and self._try(plan.borrowing("lowest", others[0], plan.most(others[0]))):
                break
        true, tied, flat, loose = islice(cycle(others), 4)
        takes_gaps = self._try(plan.first_gaps(true))
        if not takes_gaps and plan.profile.gappy.any():
            self._try(plan.borrowing("missing", true, plan.most(true)))
        sides = investigation.runner.reader.sides
        if self._try(noise := plan.loose(loose)) and sides == ("test",) and not plan.drawn:
            self._try(plan.swamped(noise))
        self._try(plan.outlying(folds[-1]), may_filter=sides == ("all",))
        # The flat world moves what new values would, but for the words within free texts.
        unmoved = ~plan.profile.numeric & ~plan.profile.discrete
        if not self._try(plan.flat(flat)):
            measured = plan.profile.measured
            partly = measured.any() and not measured.all()
            unmoved = ~(measured & (partly and self._try(plan.flat(flat, categories=False))))
        if not takes_new_values:
            self._try_fewer_columns(first, other_half, unmoved)
        self._try_gaps(tied, takes_gaps)

    def _try(self, design: Design, may_lose_rows: bool = False, may_filter: bool = False) -> bool:
        """Screen a probe, and say whether the code accepted its inputs."""
        investigation, probe = self.investigation, self.plan.probe(design)
        if probe.real.may_raise and not investigation.aside(probe.real, baseline=True):
            return False
        for hit in investigation.screen([probe]):
            # Cleaning that removes our odd or alike rows may shift a split that goes by position.
            other_rows = any(name == ROWS for _, name in hit.keys)
            if not (may_lose_rows or (other_rows and (may_filter or not design.is_artificial))):
                true = self._n_rows(self.plan.baseline(design.fold))
                if min(self._n_rows(probe.real), self._n_rows(probe.trial)) < true:
                    return False
        if accepted := probe.trial not in investigation.skipped:
            self.probes[probe] = design.world_name
        elif design.is_artificial:  # others take its place, so it does not qualify a pass
            del investigation.skipped[probe.trial]
        return accepted

    def _n_rows(self, trial: Trial) -> int:
        output = self.investigation.aside(trial)
        return 0 if output is None else sum(n_rows(part.table) for part in output.parts)

    def _with_two_units(self, folds: list[Fold]) -> Fold:
        """Predictions for a lone row or group leave none to watch: hold out the next fold too."""
        first, plan = folds[0], self.plan
        parts = self.investigation.real_output(plan.baseline(first)).parts
        held_out_only = all(p.rows is not None and len(p.rows) <= len(first.test) for p in parts)
        if not (held_out_only and folds[1:] and np.ptp(plan.units[first.test]) == 0):
            return first
        train = np.intersect1d(first.train, folds[1].train)
        return Fold(train, np.union1d(first.test, folds[1].test)) if len(train) else first

    def _try_few_rows(self, fold: Fold, rows: Rows) -> None:
        """Summaries of rows are compared by count, so fewer rows must change than they number."""
        real = self.plan.baseline(fold)
        output = self.investigation.real_output(real)
        for part in output.parts:
            alignment = self.investigation.comparer.align(real, part)
            summarises = part.rows is not None and 2 * n_rows(part.table) <= len(part.rows)
            if summarises and (alignment is None or not alignment.sure.all()):
                group = rows[self.plan.units[rows] == self.plan.units[rows[0]]]
                few = group[: max(1, n_rows(part.table) // 2)]
                self._try(self.plan.borrowing("highest", fold, few))
                return

    def _try_fewer_columns(self, fold: Fold, rows: Rows, columns: Mask) -> None:
        """Code that refuses a new value in one column may accept it in others."""
        plan, numeric = self.plan, self.plan.profile.numeric

        def refuses(positions: list[int]) -> bool:
            some = np.isin(np.arange(len(numeric)), positions)
            if self._has_hit() or self._try(plan.outside(fold, rows, some)):
                return False
            # Counts and other numbers must not be negative.
            return not (numeric[some].all() and self._try(plan.outside(fold, rows, some, False)))

        kinds = (plan.movable(fold) & columns & kind for kind in (numeric, ~numeric))
        halving((np.flatnonzero(kind).tolist() for kind in kinds), refuses, _MOST_RETRIES)

    def _has_hit(self) -> bool:
        return bool(self.investigation.screen(list(self.probes)))

    def _try_gaps(self, fold: Fold, in_all_columns: bool) -> None:
        """Where gaps in all columns are refused, try single columns while calls remain."""
        plan, investigation = self.plan, self.investigation
        tied, free = plan.tied(fold), plan.free(fold) & ~plan.features.ids
        if in_all_columns and self._try(plan.with_gaps(tied, free)):
            self._try(plan.emptied(fold))
            return
        if tied.world:
            self._try(tied)
        self.without_gaps = untried = free & ~plan.profile.gappy
        plain = replace(tied, world=())
        for position in self._most_named_first(untried):
            if investigation.n_calls + 2 > _CALLS or self._has_hit():
                break
            column = np.arange(len(free)) == position
            untried[position] = False
            self._try(plan.with_gaps(plain, column))

    def _most_named_first(self, columns: Mask) -> list[int]:
        """A column that is filled by name is named beside a fill, or more often than the others."""
        lines, names = self.investigation.runner.source_lines, self.plan.features.names
        texts = filling_lines(lines), "".join(lines)
        positions = np.flatnonzero(columns).tolist()
        return sorted(positions, key=lambda j: [-text.count(str(names[j])) for text in texts])
