# Tri-factorisation, with a penalty on each factor.
defaults: [shared/task@_here_, shared/shrink@_here_, shared/core@_here_, _self_]
name: tri_mf
about: {summary: Tri-factorisation with biases}

factors: 10
epochs: 15
core_penalty: 1500  # towards the identity: towards zero, a sparse target loses all its factors

knowledge:
  identity: {part: identity, like: interactions, size: "${model.factors}"}
terms:
  shrink_core: {to: identity}
blocks:
  B: {init: identity}
  U: {rows: users, init: zeros}
  V: {rows: items, spread: 0.3}
plan:
  - {solve: user_bias, by: cg, steps: 1}
  - {solve: item_bias, by: cg, steps: 1}
  - {solve: U, by: cg}
  - {solve: V, by: cg}
  - {solve: B, by: cg}
