# TCF with orthogonal factors: collective SVD. They start as the likes' singular vectors.
defaults: [orthogonal_mf, shared/likes@_here_, _self_]
name: tcf_csvd
about: {summary: Likes share both orthogonal factors, style: collective, strategy: constraint, plain: orthogonal_mf, weight: feedback_weight, shuffle: ids}

relations:
  user_side: {data: [feedback.*], weight: "${model.feedback_weight}"}
  item_side: {data: [feedback.*], weight: "${model.feedback_weight}"}
plan:
  - {solve: user_bias, by: cg, steps: 1}
  - {solve: item_bias, by: cg, steps: 1}
  - {solve: user_bias2, by: cg, steps: 1}
  - {solve: item_bias2, by: cg, steps: 1}
  - {solve: B, by: cg}
  - {solve: B2, by: cg}
  - {solve: U, by: gradient, steps: 5}
  - {solve: V, by: gradient, steps: 5}
