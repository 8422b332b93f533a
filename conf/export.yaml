defaults: [newcomers, _self_]
output: vectors.parquet  # or a .safetensors file
domain: null

hydra:
  help:
    header: |
      Write the ids, and vectors whose inner products are the scores.

        xfer-rec export checkpoint=run/model.ckpt output=vectors.parquet
