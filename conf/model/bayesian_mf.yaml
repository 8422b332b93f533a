# Bayesian matrix factorisation: the mean of posterior samples, with nothing to tune.
defaults: [shared/task@_here_, _self_]
name: bayesian_mf
about: {summary: "Bayesian matrix factorisation, by posterior sampling"}

factors: 24
epochs: 100      # one sample each
burn_in: 8      # the epochs before the first that is averaged
mean_rank: 96   # the rank that the mean is stored at

blocks:
  U: {rows: users, bias: true, init: zeros}
  V: {rows: items, bias: true, spread: 0.3}
terms:
  fit:
    rule: {part: dot, left: U, right: V, biases: true}
    learn_noise: true
  user_prior: {part: prior, block: U}
  item_prior: {part: prior, block: V}
plan:
  - {solve: U, by: sample, steps: 5, relaxation: 1.6}
  - {solve: V, by: sample, steps: 5, relaxation: 1.6}
average: {after: "${model.burn_in}", rank: "${model.mean_rank}"}
