# Tri-factorisation with biases: b_u + b_i + u B v'.
bias_penalty: 5

blocks:
  B: {rows: "${model.factors}", init: zeros}
  user_bias: {rows: users, width: 1, init: zeros}
  item_bias: {rows: items, width: 1, init: zeros}
terms:
  fit:
    rule:
      part: sum
      rules:
        - {part: core, left: U, core: B, right: V}
        - {part: dot, left: user_bias, right: item_bias, biases: true}
  shrink_biases: {part: shrink, data: interactions, left: user_bias, right: item_bias, penalty: "${model.bias_penalty}", power: 0, floor: 1}
  shrink_core: {part: anchor, block: B, weight: "${model.core_penalty}"}
