rule collect:
    input:
        pipeline.done_files(),
    output:
        [pipeline.path(name) for name in TABLES],
    log:
        pipeline.log("collect"),
    localrule: True
    conda:
        pipeline.no_environment
    params:
        command=pipeline.command("collect"),
    shell:
        "exec {params.command} > {log:q} 2>&1"


rule report:
    input:
        rules.collect.output,
    output:
        [pipeline.path(name) for name in REPORTS],
    log:
        pipeline.log("report"),
    localrule: True
    conda:
        pipeline.no_environment
    params:
        command=pipeline.command("report"),
    shell:
        "exec {params.command} > {log:q} 2>&1"


# A failing case is data, so this is the only job that it fails.
rule gate:
    input:
        rules.report.output,
    output:
        touch(pipeline.path(files.PASSED)),
    log:
        pipeline.log("gate"),
    localrule: True
    conda:
        pipeline.no_environment
    params:
        command=pipeline.command("gate"),
    shell:
        "exec {params.command} > {log:q} 2>&1"
