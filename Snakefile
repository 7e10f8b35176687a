# rankproof: plan -> build -> launch -> collect -> report -> gate.
# Usage: snakemake --cores all [--configfile F] [--config out=DIR ranks=2,4 soc=NAME fresh=true]

import sys
from importlib.util import find_spec

from snakemake.utils import min_version

min_version("9.20")

if not find_spec("rankproof"):
    sys.path.insert(0, f"{workflow.basedir}/workflow")

from rankproof.model import plan as files
from rankproof.model.stored.folder import REPORTS, TABLES
from rankproof.pipeline import resources as needs
from rankproof.pipeline.snakefile import Pipeline

# The config is read here, not by a `configfile:` directive, which would merge it with the default.
pipeline = Pipeline(workflow, config)

# The profile's `jobs` lifts the limit on cores, so this is what keeps local launches apart and in order.
workflow.register_resource("rankproof_machine", 1)


resource_scopes:
    rankproof_machine="local",


rule all:
    default_target: True
    input:
        pipeline.path(files.PASSED),
        pipeline.done_files(),


include: "workflow/rules/build.smk"
include: "workflow/rules/launch.smk"
include: "workflow/rules/report.smk"


onsuccess:
    pipeline.close()


onerror:
    pipeline.close()
