defaults: [newcomers, _self_]
k: 10
items: null  # a list or a file of ids; null: all
among: null  # the candidates, likewise
domain: null

hydra:
  help:
    header: |
      Write each item's k most similar items: item_id, similar_id, rank, score.

        xfer-rec similar checkpoint=run/model.ckpt items=book-7 k=5
