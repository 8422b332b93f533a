# What all verbs share. Hydra makes no folders and no logs: the verbs write their own output.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
quiet: false  # true prints only results, warnings and errors
hydra:
  run: {dir: .}
  output_subdir: null
  job: {chdir: false}
  help:
    footer: "Write a setting as key=value, and add one that is not listed as +key=value."
    template: |
      ${hydra.help.header}
      Settings and their defaults:

      $CONFIG
      ${hydra.help.footer}
