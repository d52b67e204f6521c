# conda env create --file envs/environment.yaml
# The rules name this environment, for `snakemake --software-deployment-method conda`.
name: marginlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
      - -e ..
