defaults:
  - newcomers
  - _self_
  - scoring
  - data: null
  - split: null
test: null  # a file of held-out interactions; null: the run's own data and split, or data= and split=
diversity: 0  # as in recommend
by: null    # user or activity: a row per user, or per group of users

hydra:
  help:
    header: |
      Score a checkpoint on held-out feedback. The output is JSON, or a table if it ends in .csv.

        xfer-rec evaluate checkpoint=run/model.ckpt test=next_week.csv
        xfer-rec evaluate checkpoint=run/model.ckpt 'k=[5,300]' by=activity
