site_name: phicut
site_dir: build/site
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: mkdocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Start: [tutorial.md, start.md, recipes.md, labels.md, sampling.md, migrating.md]
  - 1. Compare: comparing.md
  - 2. Tune: [tuning.md, segments.md, triage.md, costs.md, classes.md, calibration.md, models.md]
  - 3. Evaluate: [evaluating.md, reports.md]
  - 4. Apply: [applying.md, sql.md, serving.md]
  - 5. Monitor: monitoring.md
  - Look up: [reference.md, formats.md, scale.md, integrations.md, mathematics.md, benchmarks.md, study.md, architecture.md]
