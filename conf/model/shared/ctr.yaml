# Collaborative topic regression over the knowledge `topics`.
#   Σ c (r - u·v)²/2 + λu Σ|u|²/2 + λv Σ|v - θ|²/2 - log p(words | θ)
factors: 200             # also the number of topics
epochs: 10
offset_penalty: 2        # λv; larger values keep items closer to their text
user_penalty: 0.1        # λu
unobserved_weight: 0.01  # b; a positive has the weight 1
source_weight: 1         # of the feedback in other domains
optimize_theta: false    # let the feedback move the topic proportions too

blocks:
  U: {rows: users, init: zeros}
  V: {rows: items, init: topics}
  theta: {rows: items, init: topics}
terms:
  fit: &fit
    part: one_class
    data: interactions
    rule: {part: dot, left: U, right: V}
    unobserved: ${model.unobserved_weight}
  sources:
    <<: *fit
    data: domains.*
    weight: ${model.source_weight}
  text: {part: anchor, block: V, to: theta, weight: "${model.offset_penalty}"}
  shrink: {part: anchor, block: U, weight: "${model.user_penalty}"}
  words: {part: word_likelihood, block: theta, topics: topics, when: "${model.optimize_theta}"}
constraints:
  proportions: {part: simplex, block: theta, when: "${model.optimize_theta}"}
plan:
  - {solve: U, by: cg, relaxation: 1.4}
  - {solve: theta, by: em, when: "${model.optimize_theta}"}
  - {solve: V, by: cg, relaxation: 1.4}
serve: fit
