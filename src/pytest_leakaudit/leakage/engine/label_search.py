"""Run the label probes in the order that settles the question soonest."""

from collections.abc import Iterator

from ...core.labels import Labels
from ..probes.class_order import keeping_class_order, renamed_classes, reorders_classes
from ..probes.idle_steps import awakenings
from ..probes.label_probes import LabelProbes, Relabelling
from ..trials import Probe
from .functions import FunctionInvestigation
from .investigation import Hit

# Probes that are proven together, and further ones that are less likely to show anything.
Batch = tuple[list[Probe], list[Probe]]


def search(
    investigation: FunctionInvestigation, probes: LabelProbes, predicts: bool
) -> tuple[list[Hit], list[Probe]]:
    """The probes that provably change the output, and all that were tried."""
    labels, keeps_order = probes.relabeller.labels, False
    tried: dict[Probe, None] = {}
    for batch, further in _batches(investigation, probes, predicts):
        if not keeps_order:
            hits = investigation.prove(batch, further)
            keeps_order = _only_renames_classes(investigation, hits, labels)
        if keeps_order:
            batch = [keeping_class_order(probe, labels) for probe in batch]
            hits = investigation.prove(batch)
        tried |= dict.fromkeys(batch)
        if hits:
            break
    return hits, list(tried)


def _only_renames_classes(
    investigation: FunctionInvestigation, hits: list[Hit], labels: Labels
) -> bool:
    """`pd.factorize` numbers the classes as they first appear, so the first rows rename them all.

    That is no leak, and unlike code that reads those rows' labels it is blind to class names.
    """
    if not (hits and all(reorders_classes(hit.probe, labels) for hit in hits)):
        return False
    renamings = renamed_classes(hits[0].probe.real, labels)
    return not any(investigation.screen([renaming]) for renaming in renamings)


def _batches(
    investigation: FunctionInvestigation, probes: LabelProbes, predicts: bool
) -> Iterator[Batch]:
    # Most leaks show in the first shuffle. The other shuffles will be needed for A−B anyway, and
    # probes in other worlds show any further leak that shuffles are blind to.
    if investigation.screen(probes.shuffles[:1]):
        yield [probes.broadest, *probes.shuffles], probes.unlike_shuffles
    usual = _with_idle_steps_woken(investigation, probes, predicts)
    if investigation.screen(usual):  # how many folds show it is then worth knowing
        usual = list(dict.fromkeys([probes.broadest, *usual, *probes.shuffles]))
    yield usual, []
    if not investigation.ran(probes.skews):  # it refuses large changes of the counts
        yield probes.split.probes(Relabelling.NUDGED) + probes.shuffles, []
    # A coarse choice, such as one of two settings, can survive the usual probes by luck.
    for world in probes.further_worlds() if investigation.runner.fits_all_rows else ():
        if not investigation.noisy:
            yield world, []


def _with_idle_steps_woken(
    investigation: FunctionInvestigation, probes: LabelProbes, predicts: bool
) -> list[Probe]:
    """All probes, with those of the first world on altered data if the code accepts that."""
    plain, source = probes.in_other_worlds[:2], investigation.runner.source_lines
    woken = awakenings(plain, investigation.data, source, predicts and probes.relabeller.continuous)
    accepted = [
        p for some in woken if investigation.aside(some[0].real, baseline=True) for p in some
    ]
    return accepted + [probe for probe in probes.all if not (accepted and probe in plain)]
