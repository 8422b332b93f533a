defaults: [newcomers, _self_]
pairs: ???       # a file with the columns user_id and item_id
domain: null     # the domain of the items
fallback: false  # let the average user or item stand in for an unknown one, in rows marked as such

hydra:
  help:
    header: |
      Add a score to each row of a file of pairs.

        xfer-rec predict checkpoint=run/model.ckpt pairs=pairs.csv output=scores.csv
