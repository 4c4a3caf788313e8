site_name: symreg
site_description: Regression losses, derived step by step and compiled to NumPy.

theme:
  name: material
  font: false # Material would otherwise fetch fonts from another host
  icon:
    logo: material/function-variant
  features: [navigation.tabs, navigation.indexes, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: indigo
      toggle: { icon: material/weather-night, name: Switch to the dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: indigo
      toggle: { icon: material/weather-sunny, name: Switch to the light theme }

hooks: [docs/builder/hooks.py]
exclude_docs: builder/
extra_css: [stylesheets/derivation.css, stylesheets/site.css]
validation:
  anchors: warn
  omitted_files: warn

markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true }
  - toc: { permalink: true, toc_depth: 2 }

nav:
  - Home: index.md
  - Course:
      - course/likelihood.md
      - course/same-gradient.md
      - course/penalties.md
      - course/sign-slip.md
  - Catalog: # the hook adds a page for each model and penalty
      - catalog/index.md
  - Guides:
      - guides/own-loss.md
      - guides/likelihoods.md
      - guides/classes.md
      - guides/ordered.md
      - guides/check.md
      - guides/textbook.md
      - guides/python.md
      - guides/sklearn.md
      - guides/boosting.md
      - guides/data-files.md
  - Manual:
      - reference/commands.md
      - reference/api.md
      - reference/formulas.md
      - reference/proofs.md
      - reference/conventions.md
      - reference/solvers.md
      - reference/accuracy.md
      - reference/benchmarks.md
      - reference/architecture.md
