defaults: [newcomers, _self_]
k: 10
users: null         # a list or a file of ids; null: all
items: null         # the candidates, likewise
exclude: null       # items to leave out, likewise; or a file of user_id, item_id pairs
exclude_seen: true
diversity: 0        # from 0 to 1: how much score to give up for variety
domain: null        # recommend another domain's items
fallback: false     # serve unknown users as the average user, in rows marked as such

hydra:
  help:
    header: |
      Write each user's best k items: user_id, item_id, rank, score.

        xfer-rec recommend checkpoint=run/model.ckpt k=10 output=top.csv
        xfer-rec recommend checkpoint=run/model.ckpt 'users=[ann,007]' items=in_stock.csv
        xfer-rec recommend checkpoint=run/model.ckpt new_items=arrivals.csv new_users=clicks.csv
