"""What the checks of a script's labels and of its features share."""

from collections.abc import Hashable, Sequence

import numpy as np

from ...runners.script.evaluations import Holdout
from ...runners.script.outputs import ScriptTrial
from ...runners.script.runner import ScriptRunner
from ...trials import Probe
from ..investigation import Hit, Investigation

Names = list[Hashable]


class ScriptCheck:
    """A search leaves its `suspects`: the probes that changed something once, yet to be proven."""

    def __init__(self, investigation: Investigation[ScriptRunner]) -> None:
        self.investigation, self.runner = investigation, investigation.runner
        self.session, self.sides = self.runner.session, self.runner.sides
        self.tried: list[Probe] = []
        self.suspects: list[Hit] = []

    @property
    def is_tested(self) -> bool:
        """Whether some probe, if there was anything to change, could be compared."""
        return not self.tried or bool(self.investigation.ran(self.tried))

    def probe(self, trial: ScriptTrial) -> Probe:
        may_drop = np.ones(self.runner.data.n_rows, dtype=bool)
        return Probe(trial.world or self.runner.truth, trial, trial.watch, may_drop)

    def screen(self, probes: Sequence[Probe]) -> list[Hit]:
        self.tried += [probe for probe in probes if probe not in self.tried]
        return self.investigation.screen(probes)

    def feeds(self, holdout: Holdout) -> bool:
        """Whether some probe changed what these evaluations are given, or predict."""
        ran = self.investigation.ran(self.tried)
        return any(self.runner.replays[probe.trial].reaches(holdout) for probe in ran)
