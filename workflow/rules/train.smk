rule runs:
    """Train every run of the study that has no record."""
    input:
        driver.job_listings,


rule check_own_code:
    """Try the user's own code for a moment, so that a fault in it shows before the long jobs."""
    input:
        driver.training_inputs,
    output:
        listing="results/jobs/{job}.txt",
    log:
        "logs/check_own_code/{job}.log",
    wildcard_constraints:
        job="own-code_[0-9a-f]+",
    priority: driver.priority
    conda:
        driver.conda_environment
    resources:
        mem_mb=driver.requests.megabytes,
        runtime=30,
    script:
        "../scripts/job.py"


ruleorder: check_own_code > train


rule train:
    """Train a group of runs. The output lists their records, which outlive a job that fails."""
    input:
        driver.training_inputs,
    output:
        listing="results/jobs/{job}.txt",
    log:
        "logs/train/{job}.log",
    benchmark:
        "logs/train/{job}.tsv"
    priority: driver.priority
    conda:
        driver.conda_environment
    threads: driver.requests.threads
    resources:
        gpu=driver.requests.gpus,
        mem_mb=driver.requests.megabytes,
        runtime=driver.requests.minutes,
        **driver.requests.partition,
    params:
        gpu=driver.requests.gpu_access,
    script:
        "../scripts/job.py"
