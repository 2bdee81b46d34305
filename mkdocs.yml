# `make docs` builds the site in site/. tools/hooks.py adds the README and the generated references.
site_name: disbench
site_description: A disentanglement benchmark harness with a results database
strict: true
hooks: [tools/hooks.py]
watch: [README.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: tools/theme
  font: false
  icon: {logo: material/axis-arrow}
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra:
  generator: false
  polyfills: [assets/iframe-worker.js]  # ours, in place of one that `offline` would download
extra_css: [assets/site.css]

plugins:
  # Words also end at underscores and dots, so that "tcvae" finds `beta_tcvae`.
  - search: {separator: '[\s\-_.,:=()\[\]"`/]+'}
  - offline

markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4
      # Anchors as GitHub makes them, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - How to:
      - how-to/run-a-study.md
      - how-to/add-a-method.md
      - how-to/add-a-self-supervised-method.md
      - how-to/score-outside-codes.md
      - how-to/use-a-cluster.md
      - how-to/browse-results.md
      - how-to/make-a-papers-tables.md
      - how-to/tidy-and-share-results.md
  - Reference:
      - Studies: studies.md
      - Tuning: tuning.md
      - Methods: methods.md
      - Encoders: encoders.md
      - Metrics: metrics.md
      - Inputs: inputs.md
      - Data: data.md
      - Results: results.md
      - Database: database.md
      - Cluster: cluster.md
      - Extending: extending.md
      - Commands: commands.md
      - Python: python.md
      - Glossary: glossary.md
  - Gallery: gallery.md
  - Reproduction: reproduction.md
  - Speed: speed.md
  - Upgrading: upgrading.md
  - Architecture: architecture.md
  - Contributing: contributing.md
