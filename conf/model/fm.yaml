# Factorisation machine (Rendle, 2010; across domains, Loni et al., 2014), by posterior sampling.
defaults: [bayesian_mf, shared/features@_here_, _self_]
name: fm
about: {summary: Factorisation machine, style: integrative, strategy: rule, plain: bayesian_mf, weight: feature_weight, shuffle: ids}

factors: 16

relations:
  occasions: {part: occasions, like: interactions, weight: "${model.feature_weight}", data: [context]}
blocks:
  P: {rows: user_side, bias: true}
  Q: {rows: item_side, bias: true}
  C: {rows: occasions, bias: true}
terms:
  fit:
    rule:
      part: machine
      left: {part: features, own: U, data: user_side, factors: P, crosses: true}
      right: {part: features, own: V, data: item_side, factors: Q, crosses: true}
      context: {part: features, data: occasions, factors: C, crosses: true}
      ratings: interactions
  user_feature_prior: {part: prior, block: P, fields: user_side, start: 1000}
  item_feature_prior: {part: prior, block: Q, fields: item_side, start: 1000}
  context_prior: {part: prior, block: C, fields: occasions, start: 1000}
plan:
  - {solve: U, by: sample, steps: 5, relaxation: 1.6}
  - {solve: V, by: sample, steps: 5, relaxation: 1.6}
  - {solve: P, by: sample, relaxation: 1.6}
  - {solve: Q, by: sample, relaxation: 1.6}
  - {solve: C, by: sample, relaxation: 1.6}
