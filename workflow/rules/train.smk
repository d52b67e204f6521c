rule runs:
    """Train every run of the study that has no record."""
    input:
        driver.pending_jobs,


rule train:
    """Records are not declared as outputs: Snakemake deletes those before a job, and after a failed one."""
    input:
        driver.training_inputs,
    output:
        done=".marginlab/trained/{job}",
    log:
        "logs/train/{job}.log",
    conda:
        "marginlab"
    threads: driver.training_threads
    resources:
        gpu=driver.training_gpus,
        mem_mb=driver.training_megabytes,
        runtime=driver.training_minutes,
    params:
        script=driver.script("train.py"),
        gpu=driver.gpu_access,
    shell:
        "python {params.script:q} {wildcards.job:q} {threads} {params.gpu} 2> {log:q}"
