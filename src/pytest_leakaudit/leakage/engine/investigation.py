"""Run probes against the user's code, and believe a difference only when reruns repeat it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Generic, TypeVar

from ...core.progress import Progress
from ...core.text import counted, first_few
from ..compare.cells import JITTERY, ROWS, Shape
from ..compare.comparer import Comparer, Key, Policy
from ..trials import Output, Probe, Runner, Skipped, Trial

AnyRunner = TypeVar("AnyRunner", bound=Runner)

# R is the real input and P the probe's. With the screening run that makes five runs of each, which
# noise splits into two steady groups at most once in 256 times. The order has no period, so output
# that cycles with a call counter cannot match it.
_RERUNS = "RPPRRRPP"
# Noise with so few outcomes that reruns agree would also have made some probe agree with its
# baseline. So once six of six differ, or seven of eight, three runs of each leave it once in 400.
_UNANIMOUS, _FEW_RERUNS = 6, "RPPR"
# Enough for the shams of a small audit, and nothing beside a large table.
_KEPT_BYTES = 8 * 2**20


@dataclass(frozen=True, eq=False)
class Hit:
    """A probe, and the columns that it changed."""

    probe: Probe
    keys: list[Key]


class Investigation(Generic[AnyRunner]):
    """What all audits that rerun the user's code share; they differ in runner and probes."""

    def __init__(
        self, runner: AnyRunner, policy: Policy, progress: Progress, n_jobs: int = 1
    ) -> None:
        self.runner, self.progress, self.n_jobs = runner, progress, n_jobs
        self.name, self.data = runner.name, runner.data
        self.policy = policy
        self.n_calls = 0
        self.noisy: set[Key] = set()  # columns that differ between reruns of one input
        self.skipped: dict[Trial, str] = {}
        self._screened: dict[Probe, list[Key]] = {}
        self._traces: dict[Trial, Any] = {}
        self._kept: dict[Trial, Output] = {}
        self._latest: Output | None = None  # the last baseline, however large

    @property
    def comparer(self) -> Comparer:
        return Comparer(self.data, self.policy)

    def real_output(self, trial: Trial) -> Output:
        output = self.aside(trial, baseline=True)
        assert output is not None
        return output

    def aside(self, trial: Trial, *, baseline: bool = False) -> Output | None:
        """Run a check that is no probe: if it raises, that is not reported as a skip."""
        (outcome,) = self.outputs([trial], [trial] if baseline else ())
        self.skipped.pop(trial, None)
        return outcome if isinstance(outcome, Output) else None

    def outputs(
        self, trials: Sequence[Trial], baselines: Iterable[Trial] = ()
    ) -> Iterator[Output | Skipped]:
        """The outcome of each trial, running only those that are not at hand.

        Small outputs are kept for later; of large ones only the latest of the `baselines` is.
        Any other is valid until the next one is asked for.
        """
        baselines = set(baselines)
        plan, latest = [], self._latest and self._latest.trial
        for trial in trials:
            plan.append(trial in self._kept or trial is latest)
            if not plan[-1] and trial in baselines:
                latest = trial
        missing = [trial for trial, at_hand in zip(trials, plan, strict=True) if not at_hand]
        runs = self.runner.run(missing, n_jobs=self.n_jobs)
        for trial, at_hand in zip(trials, plan, strict=True):
            if at_hand:
                yield self._kept.get(trial) or self._latest  # type: ignore[misc]
                continue
            if trial in baselines:
                self._latest = None
            yield self._received(next(runs), trial, trial in baselines)
        next(runs, None)  # lets a pool close

    def _received(
        self, outcome: Output | Skipped, trial: Trial, baseline: bool
    ) -> Output | Skipped:
        self._count_a_run()
        if isinstance(outcome, Skipped):
            self.skipped[trial] = outcome.error
            return outcome
        if baseline or not trial.may_raise:
            outcome = self._keep(outcome) or (outcome.lasting() if baseline else outcome)
        if baseline:
            self._latest = outcome
        return outcome

    def _keep(self, output: Output) -> Output | None:
        """Keep a copy, if there is room."""
        room = _KEPT_BYTES - sum(kept.n_bytes for kept in self._kept.values())
        if output.trial not in self._kept and output.n_bytes <= room:
            self._kept[output.trial] = output.lasting()
        return self._kept.get(output.trial)

    def release_large_output(self) -> None:
        self._latest = None

    def _count_a_run(self) -> None:
        self.n_calls += 1
        self.progress.advance()

    def screen(self, probes: Sequence[Probe]) -> list[Hit]:
        """The probes whose output differed once, which may be chance. None is run twice."""
        new = (probe for probe in dict.fromkeys(probes) if probe not in self._screened)
        batches = [(real, list(batch)) for real, batch in groupby(new, lambda probe: probe.real)]
        trials = [t for real, batch in batches for t in (real, *(probe.trial for probe in batch))]
        outputs = self.outputs(trials, baselines=(real for real, _ in batches))
        for _, batch in batches:
            self._screen_batch(batch, outputs)
        next(outputs, None)
        return [Hit(probe, keys) for probe in probes if (keys := self._screened[probe])]

    def _screen_batch(self, probes: list[Probe], outputs: Iterator[Output | Skipped]) -> None:
        real = next(outputs)
        for probe in probes:
            output = next(outputs)
            self._screened[probe] = self._differences(real, output, probe)
            if self._screened[probe] and isinstance(output, Output):
                self._keep(output)
            del output  # or three large outputs would be alive during the next run

    def prove(self, probes: Sequence[Probe], further: Sequence[Probe] = ()) -> list[Hit]:
        """The probes that change the output, the first of them beyond chance; else none.

        Those that change the most columns come first. `further` probes are less likely to change
        any, so they do not count against unanimity.
        """
        for second_look in (False, True):
            hits = sorted(
                self.screen(probes) + self.screen(further), key=lambda hit: -len(hit.keys)
            )
            in_all = self._in_nearly_all(probes, 0) | self._in_nearly_all([*probes, *further], 1)
            for hit in hits:
                if not (suspects := self.steady(hit.keys)):
                    continue
                if proven := self._confirm(hit.probe, suspects, in_all):
                    others = (Hit(h.probe, self.steady(h.keys)) for h in hits if h is not hit)
                    return [Hit(hit.probe, proven), *(other for other in others if other.keys)]
                if self.steady(suspects) and not second_look:
                    break
                self.noisy.update(suspects)
            else:
                break
            # It did not recur and no noise explains it: a first call that warmed something up,
            # a worker that differs from this process, or jitter that is now allowed for.
            self.n_jobs = 1
            self.forget()
        return []

    def forget(self) -> None:
        """Have every trial run anew."""
        self._screened, self._kept, self._traces, self._latest = {}, {}, {}, None

    def _in_nearly_all(self, probes: Sequence[Probe], exceptions: int) -> set[Key]:
        """The columns that so many of the screened `probes` changed that few reruns will do."""
        counts = Counter(key for probe in probes for key in self._screened[probe])
        enough = len(probes) >= _UNANIMOUS + 2 * exceptions and not self.noisy
        return {key for key, n in counts.items() if enough and n >= len(probes) - exceptions}

    def _confirm(self, probe: Probe, suspects: list[Key], in_all_probes: set[Key]) -> list[Key]:
        """The `suspects` that are steady under each input and differ between the two."""
        trials = {"R": probe.real, "P": probe.trial}
        first: dict[str, Output] = {}
        # Beside two large outputs there is no room for two traces.
        traced = not self.noisy and probe.real in self._kept
        self.release_large_output()  # makes room for the two outputs that reruns are held against
        for turn in self._rerun_order(probe, first, suspects, in_all_probes):
            output = self._rerun(trials[turn], traced and turn not in first)
            if isinstance(output, Skipped):
                return []
            if is_new := turn not in first:
                first[turn] = output.lasting()
            else:
                self._note_noise(first[turn], output)
            del output
            if len(first) == 2 and (is_new or self.policy.precision is JITTERY):
                between = set(self._differences(first["R"], first["P"], probe))
                suspects = [key for key in suspects if key in between]
            if is_new and len(first) == 2:
                first["P"] = self.comparer.sharing_columns(first["P"], first["R"])
            if not (suspects := self.steady(suspects)):
                break
        return suspects

    def _rerun(self, trial: Trial, traced: bool) -> Output | Skipped:
        (output,) = self.runner.run([trial], traced=traced)
        self._count_a_run()
        if traced and isinstance(output, Output):
            self._traces[trial] = output.trace
        return output

    def trace_of(self, trial: Trial) -> Any:
        """The locator's trace of a trial, which the reruns that prove a probe take on the way."""
        if trial not in self._traces:
            self.release_large_output()
            self._rerun(trial, traced=True)
        return self._traces.get(trial)

    def _rerun_order(
        self, probe: Probe, first: dict[str, Output], suspects: list[Key], in_all_probes: set[Key]
    ) -> Iterator[str]:
        """Which input to rerun next, by what the reruns so far have shown."""
        yield from _FEW_RERUNS
        if self.noisy or in_all_probes.isdisjoint(suspects):
            yield from _RERUNS[len(_FEW_RERUNS) :]
        for turn, trial in (("P", probe.trial), ("R", probe.real)):
            screened = self._kept.get(trial)  # it counts as a run only if it is the same
            if screened is None or self.comparer.differences(screened, first[turn]):
                yield turn
        if self.noisy:  # each noisy column is one more chance of a fluke; four runs cut it by 16
            yield from "PRRP" * (1 + math.ceil(math.log(len(suspects) + 1, 16)))

    def _note_noise(self, a: Output, b: Output) -> None:
        unsteady = self.comparer.differences(a, b)
        if unsteady and self.policy.precision is not JITTERY:
            lenient = replace(self.policy, precision=JITTERY)
            beyond_jitter = Comparer(self.data, lenient).differences(a, b)
            if len(beyond_jitter) < len(unsteady):
                self.policy, unsteady = lenient, beyond_jitter
        self.noisy.update(unsteady)

    def _differences(self, a: Output | Skipped, b: Output | Skipped, probe: Probe) -> list[Key]:
        if isinstance(a, Output) and isinstance(b, Output):
            return self.comparer.differences(a, b, probe.watch, probe.may_drop)
        return []

    def steady(self, keys: list[Key]) -> list[Key]:
        """Those of `keys` in which no reruns have differed."""
        return [k for k in keys if k not in self.noisy and (k[0], ROWS) not in self.noisy]

    def ran(self, probes: Iterable[Probe]) -> list[Probe]:
        """Those of the screened `probes` on which the user's code did not raise."""
        return [p for p in probes if p.real not in self.skipped and p.trial not in self.skipped]

    def notes(self) -> list[str]:
        """What was left out of the comparison, and which probes could not run."""
        notes = []
        if self.policy.ignore:
            notes.append(f"ignored columns: {first_few(sorted(self.policy.ignore, key=str), 8)}")
        if self.policy.precision is JITTERY:
            notes.append("reruns differ by rounding, so differences of that size are not counted")
        if self.skipped:
            trial, error = next(iter(self.skipped.items()))
            notes.append(
                f"skipped {counted(len(self.skipped), 'probe')} on which `{self.name}` "
                f"raised, such as {trial.name} ({error})"
            )
        return notes


def affected_columns(hits: Iterable[Hit]) -> tuple[Hashable, ...]:
    names = dict.fromkeys(name for hit in hits for _, name in hit.keys)
    columns = [name for name in names if not isinstance(name, Shape)]
    by_position = all(isinstance(name, int) for name in columns)
    return tuple(sorted(columns) if by_position else columns)  # type: ignore[type-var]
