site_name: Suffice
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warnings: false}
            show_source: false
            show_root_heading: true
            heading_level: 3
            filters: ["!^_"]
nav:
  - index.md
  - ideas.md
  - Guides: [bins.md, budget.md, categories.md, rebin.md, exports.md, scores.md, outcomes.md, deploy.md, knees.md, plots.md, sklearn.md, large-data.md]
  - Examples: [examples/load-test.md, examples/scorecard.md, examples/ntuples.md, examples/rebinning.md]
  - Methods: [mathematics.md, likelihood.md, knee-method.md, guarded-steps.md]
  - Look-up: [reference.md, reference-more.md, columns.md, files.md, analysis-files.md, limits.md, moving.md, figures.md]
  - Development: [architecture.md, contributing.md]
