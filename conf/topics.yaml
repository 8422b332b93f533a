defaults: [serving, _self_]
words: 10  # for each topic, for the background, and for each item's special words

hydra:
  help:
    header: |
      Show a checkpoint's topics, background words, special words and route shares.

        xfer-rec topics checkpoint=run/model.ckpt words=8
        xfer-rec topics checkpoint=run/model.ckpt output=words.csv
