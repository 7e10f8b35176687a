# The library goes to a cache that other runs share, so it is no output: Snakemake would delete it under them.
rule build:
    output:
        touch(pipeline.built_file("{build}")),
    log:
        pipeline.log("build-{build}"),
    conda:
        pipeline.no_environment
    resources:
        # Without `mpi`, the job would start an srun of its own, after dropping SLURM_CONF. Two tasks give two cores.
        mpi="srun",
        nodes=1,
        tasks=2,
        cpus_per_task=1,
        mem_mb=pipeline.of_launch(needs.build_memory_mb),
        runtime=20,
        slurm_partition=pipeline.of_launch(lambda launch: launch.placement.partition),
        slurm_account=pipeline.of_launch(lambda launch: launch.placement.account),
        gres=pipeline.of_launch(needs.gpus),
        tasks_per_gpu=0,
    params:
        command=pipeline.command("build"),
    shell:
        "exec {params.command} > {log:q} 2>&1"
