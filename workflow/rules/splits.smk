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
    script:
        "../scripts/job.py"
