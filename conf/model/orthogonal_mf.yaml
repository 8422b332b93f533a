# Tri-factorisation with orthogonal factors, which start as the singular vectors of who rated what.
defaults: [shared/task@_here_, shared/core@_here_, _self_]
name: orthogonal_mf
about: {summary: Tri-factorisation with orthogonal factors}

factors: 10
epochs: 10
core_penalty: 1000
pull: 3  # towards the starting vectors

relations:
  user_side: {part: profile, like: interactions, side: users, data: []}
  item_side: {part: profile, like: interactions, side: items, data: []}
knowledge:
  U0: {part: svd, data: user_side, otherwise: interactions, rank: "${model.factors}"}
  V0: {part: svd, data: item_side, otherwise: interactions, rank: "${model.factors}"}
blocks:
  U: {rows: users, init: U0}
  V: {rows: items, init: V0}
terms:
  user_anchor: {part: anchor, block: U, to: U0, weight: "${model.pull}"}
  item_anchor: {part: anchor, block: V, to: V0, weight: "${model.pull}"}
constraints:
  users: {part: orthonormal, block: U}
  items: {part: orthonormal, block: V}
plan:
  - {solve: user_bias, by: cg, steps: 1}
  - {solve: item_bias, by: cg, steps: 1}
  - {solve: B, by: cg}
  - {solve: U, by: gradient, steps: 5}
  - {solve: V, by: gradient, steps: 5}
