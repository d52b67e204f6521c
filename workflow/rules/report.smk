wildcard_constraints:
    study="[^/]+",


rule summarize:
    """Aggregate the study's records to mean ± std."""
    input:
        driver.summary_inputs,
    output:
        summary="reports/{study}/summary.csv",
        runs="reports/{study}/runs.csv",
        curves="reports/{study}/curves.csv",
        metrics="reports/{study}/metrics.json",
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
        summary=rules.summarize.output.summary,
    output:
        tex="reports/{study}/report.tex",
        html=report(
            "reports/{study}/index.html",
            caption="../report/whole.rst",
            category="Report",
            labels={"study": "{study}"},
        ),
        tables=report(
            directory("reports/{study}/tables"),
            # A name that starts with an underscore makes no valid link. Those tables are in index.html.
            patterns=["{name,[^_/][^/]*}.csv"],
            caption="../report/table.rst",
            category="Tables",
            labels={"table": "{name}"},
        ),
        figures=report(
            directory("reports/{study}/figures"),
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
