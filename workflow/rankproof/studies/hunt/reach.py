"""How far a lead's fault reaches, from the variants of its shrunk case that were probed."""

from rankproof.model.status import Status
from rankproof.model.work import Drawing
from rankproof.studies.hunt.extent import Extent
from rankproof.studies.hunt.leads import Lead
from rankproof.studies.hunt.study import Hunt
from rankproof.studies.hunt.variants import Variants, variants_of


def variants_for(study: Hunt, lead: Lead) -> Variants:
    work = lead.batch.launch.work
    assert isinstance(work, Drawing)
    return variants_of(lead.failures[-1].case, work.space, [launch.ranks for launch in study.launches])


def extent_of(study: Hunt, lead: Lead) -> Extent:
    case, sighting = lead.failures[-1]
    if not lead.probes or (sighting.status == Status.FAIL and case not in lead.alike):  # it fails only now and then
        return Extent(case)
    return Extent.of(case, variants_for(study, lead), lead.alike, lead.passed - lead.alike.keys())
