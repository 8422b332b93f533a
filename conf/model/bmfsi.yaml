# Bayesian MF with side information (Porteous, Asuncion and Welling, 2010): each user has
# regression weights on the items' features, and each item on the users'. The priors are Gaussian.
defaults: [bayesian_mf, shared/features@_here_, _self_]
name: bmfsi
about: {summary: Regression weights for each user and item, style: integrative, strategy: rule, plain: bayesian_mf, weight: feature_weight, shuffle: ids}
needs:
  user_features or item_features: [user_features, item_features]

most_features: 64  # on each side, the commonest are kept

relations:
  user_side: {data: [user_features]}
  item_side: {data: [item_features]}
knowledge:
  user_columns: {part: columns, data: user_side, most: "${model.most_features}"}
  item_columns: {part: columns, data: item_side, most: "${model.most_features}"}
blocks:
  Wu: {rows: users, width: item_columns, init: zeros}
  Wi: {rows: items, width: user_columns, init: zeros}
terms:
  fit:
    rule:
      part: sum
      left: null
      right: null
      biases: null
      rules:
        - {part: dot, left: U, right: V, biases: true}
        - {part: dot, left: Wu, right: item_columns}
        - {part: dot, left: user_columns, right: Wi}
  user_weight_prior: {part: prior, block: Wu, start: 300}
  item_weight_prior: {part: prior, block: Wi, start: 300}
plan:
  - {solve: U, by: sample, steps: 5, relaxation: 1.6}
  - {solve: V, by: sample, steps: 5, relaxation: 1.6}
  - {solve: Wu, by: sample, relaxation: 1.6}
  - {solve: Wi, by: sample, relaxation: 1.6}
