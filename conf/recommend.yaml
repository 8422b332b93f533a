defaults: [serving, _self_]
k: 10
users: null         # a list or a file of ids; null: all
items: null         # the candidates, likewise
exclude_seen: true
domain: null        # recommend another domain's items
fallback: false     # serve unknown users as the average user, in rows marked as such

hydra:
  help:
    header: |
      Write each user's best k items: user_id, item_id, rank, score.

        xfer-rec recommend checkpoint=run/model.ckpt k=10 output=top.csv
        xfer-rec recommend checkpoint=run/model.ckpt 'users=[ann,007]' items=new.csv
