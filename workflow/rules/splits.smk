rule split:
    """Store the indices of a data set's training subsets. The output lists their files."""
    input:
        driver.split_source,
    output:
        listing="data/splits/{splits}.txt",
    log:
        "logs/split/{splits}.log",
    localrule: True
    priority: driver.priority
    conda:
        driver.conda_environment
    params:
        script=driver.script("split.py"),
    shell:
        "python {params.script:q} {wildcards.splits:q} 2> {log:q}"
