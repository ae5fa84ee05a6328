site_name: robustnlp
site_dir: build/site
strict: true
use_directory_urls: false # So that the site also works from a disk, where it has no search.
hooks: [tools/site_pages.py]
watch: [README.md, notebooks]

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
  - Audit:
      - docs/audit.md
      - docs/trust.md
      - docs/certification.md
      - docs/surfaces.md
      - docs/attacks.md
      - docs/data.md
      - docs/reports.md
      - "Notebook: audit a model": notebooks/0_audit.ipynb
      - "Notebook: certify a model": notebooks/1_certify.ipynb
  - Defend:
      - docs/moderation.md
      - docs/obfuscation.md
      - docs/encoders.md
      - docs/decoders.md
      - docs/votes.md
      - "Notebook: encodings": notebooks/2_encodings.ipynb
      - "Notebook: obfuscation": notebooks/5_obfuscation.ipynb
  - Train:
      - docs/hardening.md
      - docs/training.md
      - "Notebook: harden and ship": notebooks/4_harden.ipynb
      - "Notebook: adversarial training": notebooks/3_adversarial_training.ipynb
  - Serve:
      - docs/serving.md
      - docs/speed.md
      - docs/limits.md
  - Reproduce:
      - Jones et al. 2020: docs/jones2020.md
      - Zhu & Rao 2023: docs/zhu2023.md
  - Reference:
      - docs/api.md
      - docs/architecture.md
      - docs/contributing.md
