from rankproof.studies.starts.tables import STARTS

from rankproof.analysis.collecting.collector import Collector
from rankproof.analysis.tables import make_table


class Collecting(Collector):
    def add_to(self, results):
        attempts = (attempt for journal in self.journals for attempt in journal)
        rows = [each.launch.case_axes | {"failure": each.breakdown and each.breakdown.reason} for each in attempts]
        results.study_tables["starts"] = make_table(STARTS, rows)
        return results
