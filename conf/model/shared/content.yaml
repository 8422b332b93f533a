# Content alone: an item is its row of the knowledge `topics`, and only the users are fitted.
factors: 200             # the number of topics
epochs: 4
user_penalty: 0.1        # λu
unobserved_weight: 0.01  # b; a positive has the weight 1
source_weight: 1         # of the feedback in other domains

blocks:
  U: {rows: users, init: zeros}
terms:
  fit: &fit
    part: one_class
    data: interactions
    rule: {part: dot, left: U, right: topics}
    unobserved: ${model.unobserved_weight}
  sources:
    <<: *fit
    data: domains.*
    weight: ${model.source_weight}
  shrink: {part: anchor, block: U, weight: "${model.user_penalty}"}
plan:
  - {solve: U, by: cg}
serve: fit
