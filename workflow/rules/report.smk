wildcard_constraints:
    study="[^/]+",


# Without update(), Snakemake would delete the last report before the next is written.
rule summarize:
    """Aggregate the study's records to mean ± std, and test the methods against each other."""
    input:
        driver.summary_inputs,
    output:
        summary=update("reports/{study}/summary.csv"),
        runs=update("reports/{study}/runs.csv"),
        comparisons=update("reports/{study}/comparisons.csv"),
        ranks=update("reports/{study}/ranks.csv"),
        curves=update("reports/{study}/curves.csv"),
        metrics=update("reports/{study}/metrics.json"),
    log:
        "logs/summarize/{study}.log",
    localrule: True
    conda:
        driver.conda_environment
    script:
        "../scripts/job.py"


rule render:
    """Write the tables, the figures and the documents that hold them."""
    input:
        summary="reports/{study}/summary.csv",
    output:
        tex=update("reports/{study}/report.tex"),
        html=report(
            update("reports/{study}/index.html"),
            caption="../report/whole.rst",
            category="Report",
            labels={"study": "{study}"},
        ),
        tables=report(
            directory(".marginlab/gallery/{study}/tables"),
            # A name that starts with an underscore makes no valid link. Those tables are in index.html.
            patterns=["{name,[^_/][^/]*}.csv"],
            caption="../report/table.rst",
            category="Tables",
            labels={"table": "{name}"},
        ),
        figures=report(
            directory(".marginlab/gallery/{study}/figures"),
            patterns=["{name,[^_/][^/]*}.png"],
            caption="../report/figure.rst",
            category="Figures",
            labels={"figure": "{name}"},
        ),
    log:
        "logs/render/{study}.log",
    localrule: True
    conda:
        driver.conda_environment
    script:
        "../scripts/job.py"


rule report_file:
    """Make any one file of the report a target. The rule above has written it."""
    input:
        html="reports/{study}/index.html",
    output:
        file=update("reports/{study}/{file}"),
    log:
        "logs/report_file/{study}/{file}.log",
    wildcard_constraints:
        file=r"report\.pdf|(tables|figures)/[^/]+",
    localrule: True
    conda:
        driver.conda_environment
    script:
        "../scripts/job.py"
