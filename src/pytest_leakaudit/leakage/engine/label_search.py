"""Run the label probes in the order that settles the question soonest."""

from collections.abc import Iterator

from ...core.labels import Labels
from ..probes.class_order import keeping_class_order, renamed_classes, reorders_classes
from ..probes.label_probes import LabelProbes, Relabelling
from ..trials import Probe
from .functions import FunctionInvestigation
from .investigation import Hit

__tracebackhide__ = True

# Probes that are proven together, and further ones that are less likely to show anything.
Batch = tuple[list[Probe], list[Probe]]


def search(
    investigation: FunctionInvestigation, probes: LabelProbes
) -> tuple[list[Hit], list[Probe]]:
    """The probes that provably change the output, and all that were tried."""
    labels, keeps_order = probes.relabeller.labels, False
    tried: dict[Probe, None] = {}
    for batch, further in _batches(investigation, probes):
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


def _batches(investigation: FunctionInvestigation, probes: LabelProbes) -> Iterator[Batch]:
    # Most leaks show in the first shuffle. The other shuffles will be needed for A−B anyway, and
    # probes in other worlds show any further leak that shuffles are blind to.
    if investigation.screen(probes.shuffles[:1]):
        yield [probes.broadest, *probes.shuffles], probes.unlike_shuffles
    if investigation.screen(probes.all):  # how many folds show it is then worth knowing
        yield list(dict.fromkeys([probes.broadest, *probes.all, *probes.shuffles])), []
    else:
        yield probes.all, []
    if not investigation.ran(probes.skews):  # it refuses large changes of the counts
        yield probes.split.probes(Relabelling.NUDGED) + probes.shuffles, []
    # A coarse choice, such as one of two settings, can survive the usual probes by luck.
    for world in probes.further_worlds() if investigation.runner.fits_all_rows else ():
        if not investigation.noisy:
            yield world, []
