- id: doctorial-check
  name: doctorial check
  description: Find faults in the commands, Python and links of the staged pages.
  entry: doctorial check
  language: python
  files: '(?i)\.(md|markdown|mdx|rst|ipynb)$'
  require_serial: true

- id: doctorial-check-changed
  name: doctorial check --changed
  description: Also check the pages that require, include or name a file which this commit changes or moves.
  entry: doctorial check --changed HEAD
  language: python
  pass_filenames: false
  always_run: true
