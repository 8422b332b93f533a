# LDA topics of the item text, as the knowledge `topics`.
sweeps: 60        # passes of the topic sampler
folds: 4          # more folds fit the words a little better and take longer
alpha: auto       # prior of the proportions; auto is min(0.05, mean document length / topics)
word_prior: 0.01  # β0, prior of a topic's words

needs:
  item_text (item_id, text): [item_text]
knowledge:
  topics:
    part: lda
    data: item_text
    topics: ${model.factors}
    sweeps: ${model.sweeps}
    folds: ${model.folds}
    alpha: ${model.alpha}
    word_prior: ${model.word_prior}
