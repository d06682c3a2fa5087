# The site of `./run docs`. tools/build_docs.py gathers its pages, and appends those of the API to `nav`.
site_name: ragtag
docs_dir: pages
use_directory_urls: false
extra_css: [style.css]

theme:
  name: material
  font: false  # the site loads nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()<>{}"`/]+|\.(?!\d)|&[lg]t;'  # so that rt::sum<Time>(x) has the word "sum"

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The repository's files that the pages link to.
not_in_nav: |
  /*/**
  !/docs/*

nav:
  - Manual:
      - Overview: README.md
      - docs/tutorial.md
      - Guide:
          - docs/tensors.md
          - docs/arrays.md
          - docs/models.md
          - docs/own-layers.md
          - docs/reference.md
          - docs/sequences.md
          - docs/training.md
          - docs/distributed.md
          - docs/files.md
          - docs/gpu.md
          - docs/hosts.md
          - docs/benchmarks.md
          - docs/netdict.md
          - docs/netdict-classes.md
      - Speech:
          - docs/speech.md
          - docs/corpora.md
          - docs/language-models.md
          - docs/audio.md
          - docs/text.md
      - Pretrained models:
          - docs/pretrained.md
          - docs/transcription.md
          - docs/generation.md
          - docs/tokenizers.md
          - docs/fine-tuning.md
      - Switching:
          - docs/from-pytorch.md
          - docs/from-returnn.md
      - The project:
          - docs/performance.md
          - docs/architecture.md
          - docs/adding.md
          - docs/developing.md
          - CHANGELOG.md
  - Classes and functions:
