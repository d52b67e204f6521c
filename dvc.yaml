# Snakemake owns the job graph, and each stage calls one of its targets. `persist` stops DVC from
# deleting finished work before a stage runs. On a cluster: SNAKEMAKE_PROFILE=profiles/slurm dvc repro
stages:
  data:
    cmd: snakemake data --cores all
    # Only the planner sees changes to data files and to the installed code. It names the
    # resulting runs in the manifest, which tells the later stages whether they have work.
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/manifest.json: {persist: true}
      - data/prepared: {persist: true}
      - data/splits: {persist: true}
  train:
    cmd: snakemake runs --cores all
    deps: [data/manifest.json]
    outs:
      - results/runs: {persist: true}
  report:
    cmd: snakemake all --cores all
    deps: [data/manifest.json, results/runs]
    outs:
      - reports/${study}/summary.csv: {persist: true, cache: false}
      - reports/${study}/runs.csv: {persist: true}
      - reports/${study}/tables: {persist: true}
      - reports/${study}/report.tex: {persist: true}
      - reports/${study}/index.html: {persist: true}
    metrics:
      - reports/${study}/metrics.json: {persist: true, cache: false}
    plots:
      - reports/${study}/figures: {persist: true}
