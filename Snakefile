"""Data → splits → runs → summary → report. Every setting is in params.yaml."""

from marginlab.study.running.driver import Driver

driver = Driver(workflow, config)


report: "workflow/report/workflow.rst"


include: "workflow/rules/data.smk"
include: "workflow/rules/splits.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        driver.report_files,


onstart:
    driver.start()


onsuccess:
    driver.succeed()


onerror:
    driver.fail()
