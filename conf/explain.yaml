defaults: [newcomers, _self_]
pairs: null   # a file with the columns user_id and item_id; or else
users: null   # a list or a file of ids, each with
items: null   # these items, or if null with their best k
k: 3
by: history   # or source: the item's words, topics and features
top: 10       # the parts of each source that get a row of their own
domain: null

hydra:
  help:
    header: |
      Divide each score into contributions that add up to it.

        xfer-rec explain checkpoint=run/model.ckpt users=ann
        xfer-rec explain checkpoint=run/model.ckpt pairs=top.csv by=source output=why.csv
