# A start for a site's own profile: `--profile workflow/profiles/slurm`. It adds to the default one.
executor: slurm
# A shared file system may show a node's files late.
latency-wait: 60
