cores: all
jobs: 4 # at once, when they are submitted
scheduler: greedy
# One failed launch must not cost the others.
keep-going: true
# A launch's folder is named by all that it depends on, so Snakemake's own records need not survive a move.
rerun-triggers: [mtime]
drop-metadata: true
ignore-incomplete: true
# rankproof holds a lock of its own, which a killed run does not leave behind.
nolock: true

# sacct, the default, waits for ever where Slurm keeps no accounts.
slurm-status-command: squeue
# A job that lost its node is a result: requeued, it would carry on as if nothing had happened.
slurm-no-requeue: true
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
