site_name: marginlab
site_description: Reproducible studies of margin-bound neural nets and growing multi-hyperplane machines
strict: true
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/site_hooks.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight, {toc: {permalink: true}}, {pymdownx.escapeall: {}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            inherited_members: true
            show_docstring_returns: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - Home: index.md
  - Tutorials:
      - Installing: install.md
      - From a messy table to a model: first-model.md
      - A study on your own data: own-data.md
      - From an idea to a paper: tutorial.md
  - How-to guides:
      - Run a study: running.md
      - Add your own rules: own-rules.md
      - Try a training idea: training-ideas.md
      - Fine-tune a network: fine-tuning.md
      - Test a model in many ways: tests.md
      - Use GPUs and clusters: clusters.md
      - Keep and share runs: runs.md
      - Put results in your paper: your-paper.md
      - Check a paper's numbers: published.md
      - Analyse results in Python: notebooks.md
      - Fit and predict: fit-predict.md
      - Use pretrained features: pretrained.md
      - Train nets in Python: nets.md
      - Train machines in Python: svm.md
      - Come from BudgetedSVM: budgetedsvm.md
      - Work on marginlab: development.md
  - Explanation:
      - How the papers held up: results.md
      - How methods are compared: statistics.md
      - Beyond the papers: beyond.md
      - Against other classifiers: comparisons.md
      - Speed: speed.md
      - Time and memory: costs.md
      - Architecture: architecture.md
  - Reference:
      - Settings: settings.md
      - Data files: data-files.md
      - Reports: reports.md
      - Stored formats: formats.md
      - Python API: api.md
      - Glossary: glossary.md
      - Changes: CHANGELOG.md
