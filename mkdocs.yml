site_name: Doctorial
site_description: Run the shell and Python blocks of ML tutorials as tests.
exclude_docs: /generate.py

theme:
  name: material
  font: false # no request to another host
  features: [content.code.copy, content.tabs.link, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light mode}

plugins:
  - search
  - doctorial:
      archive: !ENV [DOCTORIAL_ARCHIVE, null]

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: {alternate_style: true}
  - toc: {permalink: true}

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - first_run.md
  - installing.md
  - Tutorials:
      - tutorials/rl_multihost.md
      - tutorials/sft.md
      - tutorials/lora.md
      - tutorials/distillation.md
      - tutorials/diagnostics.md
      - tutorials/multi_tier_checkpointing.md
      - tutorials/ray_cluster.md
      - tutorials/launchers.md
      - google_cloud.md
      - tutorials/build_image.md
      - tutorials/convert_checkpoint.md
  - Testing your docs:
      - writing.md
      - pages.md
      - failures.md
      - values.md
      - secrets.md
      - checks.md
      - mutate.md
      - adopting.md
      - rehearsal.md
      - shrinking.md
      - large_projects.md
      - ci.md
      - workflow.md
      - team.md
      - real_clusters.md
      - real_machines.md
      - site.md
      - archive.md
  - Reference:
      - commands.md
      - formats.md
      - emulator.md
      - kubernetes.md
      - logins.md
      - machine.md
      - images.md
      - speed.md
      - logging.md
      - trainer.md
      - trainer_keys.md
      - ray.md
      - checkpointing.md
      - diagnostics.md
      - architecture.md
      - benchmarks.md
