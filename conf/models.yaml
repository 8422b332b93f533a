defaults: [cli, _self_]

hydra:
  help:
    header: |
      List each model with its style, its strategy and the data that it needs.
