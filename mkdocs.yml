site_name: robustnlp
site_dir: build/site
strict: true
use_directory_urls: false # So that the site also works from a disk, where it has no search.
hooks: [tools/site_pages.py]
watch: [README.md, CHANGELOG.md, notebooks]

theme:
  name: material
  font: false
  features: [navigation.sections, toc.integrate, navigation.footer, content.code.copy]
plugins: [search]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # As GitHub names anchors.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# Paths are from the repository's root: see tools/site_pages.py.
nav:
  - Home: README.md
  - See how exposed you are:
      - docs/audit.md
      - docs/trust.md
      - docs/attacks.md
      - docs/data.md
      - "Notebook: audit a model": notebooks/0_audit.ipynb
  - Protect a filter:
      - docs/moderation.md
      - docs/obfuscation.md
      - docs/votes.md
      - "Notebook: obfuscation": notebooks/5_obfuscation.ipynb
  - Prove a classifier:
      - docs/certification.md
      - docs/reports.md
      - docs/surfaces.md
      - docs/encoders.md
      - docs/decoders.md
      - docs/hardening.md
      - "Notebook: certify a model": notebooks/1_certify.ipynb
      - "Notebook: encodings": notebooks/2_encodings.ipynb
      - "Notebook: harden and ship": notebooks/4_harden.ipynb
  - Train adversarially:
      - docs/training.md
      - "Notebook: adversarial training": notebooks/3_adversarial_training.ipynb
  - Serve:
      - docs/serving.md
      - docs/limits.md
  - Check the figures:
      - docs/measurements.md
      - docs/speed.md
      - Jones et al. 2020: docs/jones2020.md
      - Zhu & Rao 2023: docs/zhu2023.md
  - Look up or extend:
      - docs/api.md
      - CHANGELOG.md
      - docs/architecture.md
      - docs/contributing.md
