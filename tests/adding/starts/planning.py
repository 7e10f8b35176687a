from dataclasses import replace

from rankproof.studies.starts.study import Starts

from rankproof.model.case import Case
from rankproof.model.launch import Effort
from rankproof.model.work import Cases


def draft(settings, launches):
    def one_call(launch):
        return Cases((Case(**launch.case_axes, collective="all_gather", count=launch.ranks),))

    return [replace(launch, work=one_call(launch), effort=Effort(timing_s=0)) for launch in launches]


def studies(resolving):
    return [Starts(launch, resolving.config.searches["starts"].times) for launch in resolving.launches]
