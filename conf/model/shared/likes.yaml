# Transfer by collective factorisation (Pan, Liu, Xiang and Yang, 2011): other feedback shares U
# and V, and has a core and biases of its own.
needs:
  "other feedback, such as likes": [feedback.*]
feedback_weight: 1

blocks:
  B2: {rows: "${model.factors}", init: zeros}
  user_bias2: {rows: users, width: 1, init: zeros}
  item_bias2: {rows: items, width: 1, init: zeros}
terms:
  likes:
    part: feedback
    data: feedback.*
    task: ${model.task}
    observed: ${model.observed_weight}
    unobserved: ${model.unobserved_weight}
    weight: ${model.feedback_weight}
    rule:
      part: sum
      rules:
        - {part: core, left: U, core: B2, right: V}
        - {part: dot, left: user_bias2, right: item_bias2, biases: true}
  shrink_biases2: {part: shrink, data: interactions, left: user_bias2, right: item_bias2, penalty: "${model.bias_penalty}", power: 0, floor: 1, weight: "${model.feedback_weight}"}
  shrink_core2: {part: anchor, block: B2, weight: "${model.core_penalty}"}
