wildcard_constraints:
    study="[^/]+",


rule summarize:
    """Aggregate the study's records to mean ± std."""
    input:
        driver.summary_inputs,
    output:
        summary="reports/{study}/summary.csv",
        runs="reports/{study}/runs.csv",
        metrics="reports/{study}/metrics.json",
    log:
        "logs/summarize/{study}.log",
    localrule: True
    conda:
        "marginlab"
    params:
        script=driver.script("summarize.py"),
    shell:
        "python {params.script:q} 2> {log:q}"


rule render:
    """Write the tables, the figures and the documents that hold them."""
    input:
        summary=rules.summarize.output.summary,
    output:
        tex="reports/{study}/report.tex",
        html="reports/{study}/index.html",
        tables=directory("reports/{study}/tables"),
        figures=directory("reports/{study}/figures"),
    log:
        "logs/render/{study}.log",
    localrule: True
    conda:
        "marginlab"
    params:
        script=driver.script("render.py"),
    shell:
        "python {params.script:q} 2> {log:q}"
