# Interaction-rich TCF (Pan and Ming, 2014): ratings and likes share V, and each kind of feedback
# teaches V through a blend of both kinds' user factors. That is the gradient of no objective.
defaults: [shared/factors@_here_, shared/shrink@_here_, _self_]
name: itcf
about: {summary: Likes share the items and mix their updates, style: collective, strategy: constraint, plain: mf, weight: [feedback_weight, blend], shuffle: ids}
needs:
  ratings: [ratings]
  "other feedback, such as likes": [feedback.*]

feedback_weight: 1
blend: 0.2  # 1 - ρ; 0 is collective factorisation

blocks:
  W: {rows: users, width: U, init: zeros}
terms:
  fit:
    rule: {part: blended, other: W, share: "${model.blend}"}
  likes:
    part: squared
    data: feedback.*
    rule: {part: blended, left: W, right: V, other: U, share: "${model.blend}", biases: "${model.biases}"}
    weight: ${model.feedback_weight}
  shrink_likes: {part: shrink, data: feedback.*, left: W, right: V, penalty: "${model.penalty}", power: "${model.penalty_power}", weight: "${model.feedback_weight}"}
plan:
  - {solve: U, by: cg}
  - {solve: W, by: cg}
  - {solve: V, by: cg}
