site_name: Tercet
site_description: Fast, checked numerical kernels for scientific codes, on CPUs and GPUs
site_dir: target/site
copyright: MIT or Apache-2.0

theme:
  name: material
  # The system's fonts, so that nothing is loaded from the network.
  font: false
  icon:
    logo: material/triangle-outline
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, navigation.top, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      primary: blue grey
      scheme: slate
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [manual/hooks.py]

plugins:
  - search:
      separator: '[\s\-,:;!=\[\]()"/.]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Some parameters are described in a class's text, or share an entry.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [manual/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_overloads: false
            show_root_full_path: true
            show_root_heading: true
            show_source: false

markdown_extensions:
  - tables
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub gives the same headings.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Start:
      - About Tercet: index.md
      - start.md
      - install.md
      - migrating.md
      - glossary.md
      - changelog.md
  - Tutorials:
      - tutorials/hall-conductivity.md
      - tutorials/disorder.md
      - tutorials/ensembles-and-fits.md
      - tutorials/compressor.md
      - tutorials/poisson.md
      - tutorials/gpu.md
      - gallery.md
  - Guides:
      - Interfaces: [python.md, rust.md, c.md, command-line.md]
      - Arrays and algebra: [arrays.md, linalg.md, general-matrices.md, fft.md]
      - Your own functions: [functions.md, control-flow.md, solvers.md, fitting.md, ode.md]
      - Large systems: [sparse.md, operators.md, iterative.md, multigrid.md]
      - Electrons: [tight-binding.md, conductivity.md, surfaces.md, topology.md, kpm.md, green.md, response.md]
      - Light: [optics.md, pulses.md, gases.md, solids.md, guides.md, free-space.md, run-files.md, propagation.md]
      - GPUs and clusters: [backends.md, gpu-speed.md, cuda-hip.md, scans.md]
  # manual/reference.py lists these pages.
  - Reference: []
  - Explanations:
      - accuracy.md
      - performance.md
      - limits.md
      - architecture.md
      - programs.md
      - contributing.md
not_in_nav: examples/*.md
