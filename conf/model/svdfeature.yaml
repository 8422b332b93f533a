# SVDFeature (Chen et al., 2012): a user or item is its own factors plus those of its features.
defaults: [mf, shared/features@_here_, _self_]
name: svdfeature
about: {summary: Features added to the factors, style: integrative, strategy: rule, plain: mf, weight: feature_weight, shuffle: ids}
needs:
  "user_features, item_features, other feedback, or a domain that shares users or items": [user_features, item_features, feedback.*, domains.*@any]

feature_penalty: 60  # times the root of the number of rows that have the feature

blocks:
  P: {rows: user_side, width: U, init: zeros}
  Q: {rows: item_side, width: U, init: zeros}
terms:
  fit:
    rule:
      part: machine
      left: {part: features, own: U, data: user_side, factors: P}
      right: {part: features, own: V, data: item_side, factors: Q}
  shrink_user_features: {part: shrink, data: user_side, right: P, penalty: "${model.feature_penalty}", power: 0.5, floor: 1}
  shrink_item_features: {part: shrink, data: item_side, right: Q, penalty: "${model.feature_penalty}", power: 0.5, floor: 1}
plan:
  - {solve: U, by: cg}
  - {solve: V, by: cg}
  - {solve: P, by: cg}
  - {solve: Q, by: cg}
