wildcard_constraints:
    data="[^/]+",


rule data:
    """Obtain and split every data set of the study."""
    input:
        driver.data_files,
    output:
        manifest="data/manifest.json",
    log:
        "logs/data.log",
    localrule: True
    conda:
        driver.conda_environment
    script:
        "../scripts/job.py"


rule download:
    """Always on the submitting host, since compute nodes may have no network."""
    output:
        done=temp(".marginlab/downloaded/{data}"),
    log:
        "logs/download/{data}.log",
    localrule: True
    priority: driver.priority
    conda:
        driver.conda_environment
    script:
        "../scripts/job.py"


rule prepare:
    """Read a data set's files into the one form that training takes."""
    input:
        driver.downloads,
    output:
        data="data/prepared/{data}.npz",
    log:
        "logs/prepare/{data}.log",
    benchmark:
        "logs/prepare/{data}.tsv"
    priority: driver.priority
    conda:
        driver.conda_environment
    resources:
        mem_mb=driver.requests.preparing_megabytes,
        runtime=driver.requests.preparing_minutes,
    script:
        "../scripts/job.py"


ruleorder: extract > generate > prepare


# Synthetic sets take a moment, which is not worth a place in a cluster's queue.
use rule prepare as generate with:
    wildcard_constraints:
        data=driver.synthetic_ids,
    localrule: True


# A data set with a backbone is stored as that network's features, once for all the methods that train on it.
use rule prepare as extract with:
    wildcard_constraints:
        data="[^/]+_features_[0-9a-f]+",
    threads: 4
