site_name: regcore
site_description: Image registration for cardiac MRI, with cine strain and diffusion tensors
use_directory_urls: false  # so that the built site opens from a folder, with no server
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, regcore, plugins, benchmarks]

nav:
  - Home: index.md
  - Tutorials:
      - Cine: tutorials/cine.md
      - Diffusion: tutorials/dtcmr.md
      - A cohort: tutorials/cohort.md
      - Your first plugin: tutorials/plugin.md
  - How to:
      - Work from DICOM: how-to/dicom.md
      - Review and correct: how-to/review.md
      - Use a result in other tools: how-to/viewers.md
      - Run a cohort: how-to/cohorts.md
      - Correct a mapping series: how-to/mapping.md
      - Register two images: how-to/pairs.md
      - Train the networks: how-to/train.md
      - Benchmark a pipeline: how-to/benchmark.md
      - Use regcore from Python: reference/python.md
  - Methods:
      - Cine tracking: concepts/cine-method.md
      - Whole cine studies: concepts/cine-study.md
      - Strain, twist and volumes: concepts/strain.md
      - WarpPINN: concepts/warppinn.md
      - Cardiac diffusion: concepts/diffusion.md
      - Texture-conserving networks: concepts/texture-method.md
  - How far to trust each measure: trust.md
  - Benchmarks: benchmarks.md
  - Reference:
      - Inputs: reference/inputs.md
      - Result folders: reference/results.md
      - Quality checks: reference/checks.md
      - Specs: reference/specs.md
      - Components: reference/components.md
      - Core API: reference/api.md
      - Plugin and benchmark API: reference/api-plugins.md
      - The cine segmenter's weights: weights/cine.md
      - The motion network's weights: weights/motion.md
      - The diffusion segmenter's weights: weights/diffusion.md
  - Development:
      - Architecture: architecture.md
      - An example plugin: example-plugin.md
      - Contributing: contributing.md
      - Changelog: changelog.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site loads nothing from other hosts
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true, pygments_style: friendly }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins, benchmarks]
          options:
            allow_inspection: false  # the source is read and never imported, so the site builds without torch
            filters: ["!^_", "^__call__$"]
            extensions: [docs/hooks.py]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
