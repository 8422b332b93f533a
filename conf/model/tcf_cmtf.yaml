# TCF with penalised factors: collective matrix tri-factorisation.
defaults: [tri_mf, shared/likes@_here_, _self_]
name: tcf_cmtf
about: {summary: Likes share both penalised factors, style: collective, strategy: constraint, plain: tri_mf, weight: feedback_weight, shuffle: ids}

blocks:
  B2: {init: identity}
terms:
  shrink_core2: {to: identity}
  shrink_likes: {part: shrink, data: feedback.*, left: U, right: V, penalty: "${model.penalty}", power: "${model.penalty_power}", weight: "${model.feedback_weight}"}
plan:
  - {solve: user_bias, by: cg, steps: 1}
  - {solve: item_bias, by: cg, steps: 1}
  - {solve: user_bias2, by: cg, steps: 1}
  - {solve: item_bias2, by: cg, steps: 1}
  - {solve: U, by: cg}
  - {solve: V, by: cg}
  - {solve: B, by: cg}
  - {solve: B2, by: cg}
