rule split:
    """Store the indices of a training subset, and of the rest."""
    input:
        driver.split_source,
    output:
        indices="data/splits/{split}.npz",
    log:
        "logs/split/{split}.log",
    localrule: True
    conda:
        "marginlab"
    params:
        script=driver.script("split.py"),
    shell:
        "python {params.script:q} {wildcards.split:q} 2> {log:q}"
