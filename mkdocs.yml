# Zensical's settings. scripts/manual.py gathers the pages and runs it.
site_name: wgpulab
docs_dir: build/pages
site_dir: build/manual
# JupyterLab serves the manual as plain files, with no index for a folder.
use_directory_urls: false
extra_css: [manual.css]

nav:
  - Start: index.md
  - Guides:
      - guides/course.md
      - guides/check-a-kernel.md
      - guides/capture-an-app.md
      - guides/find-a-race.md
      - guides/ship-a-kernel.md
      - guides/find-the-bad-node.md
      - guides/ci.md
      - guides/several-machines.md
      - guides/explorer.md
      - guides/debugger.md
      - guides/shipped-kernels.md
      - guides/time-a-kernel.md
  - Reference:
      - reference/api.md
      - reference/command-line.md
      - reference/cases.md
      - reference/adapters.md
      - reference/formats.md
      - reference/wgsl.md
      - reference/kernels.md
      - reference/captures.md
      - reference/verdicts.md
      - reference/causes.md
      - reference/hazards.md
      - reference/portability.md
      - reference/operators.md
      - reference/fused-ops.md
      - reference/models.md
      - reference/profiles.md
      - reference/speed.md
      - glossary.md
  - Internals:
      - internals/architecture.md
      - internals/writing-a-kernel.md
      - internals/adding-an-op.md

theme:
  variant: classic
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search: { separator: '[\s\-.,:=()_]+' }
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            heading_level: 3
            members: false
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true
