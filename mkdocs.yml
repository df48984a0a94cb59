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
  - tutorial.md
  - recipes.md
  - Guide: [comparing.md, choosing.md, calibration.md, evaluating.md, costs.md, segments.md, triage.md, reports.md, models.md, serving.md, monitoring.md, integrations.md, classes.md, scale.md, formats.md, sql.md, mathematics.md]
  - reference.md
  - Figures: [benchmarks.md, study.md]
  - architecture.md
