# One-class matrix factorisation, as in the CTR papers: CTR with θ = 0.
#   Σ c (r - u·v)²/2 + λu Σ|u|²/2 + λv Σ|v|²/2
name: pmf
about: {summary: One-class matrix factorisation}

factors: 200
epochs: 10
user_penalty: 0.3        # λu
item_penalty: 0.3        # λv
unobserved_weight: 0.01  # b; a positive has the weight 1

blocks:
  U: {rows: users, init: zeros}
  V: {rows: items, init: random}
terms:
  fit:
    part: one_class
    data: interactions
    rule: {part: dot, left: U, right: V}
    unobserved: ${model.unobserved_weight}
  shrink_users: {part: anchor, block: U, weight: "${model.user_penalty}"}
  shrink_items: {part: anchor, block: V, weight: "${model.item_penalty}"}
plan:
  - {solve: U, by: cg, relaxation: 1.4}
  - {solve: V, by: cg, relaxation: 1.4}
serve: fit
