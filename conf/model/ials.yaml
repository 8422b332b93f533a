# Implicit alternating least squares (Hu, Koren and Volinsky, 2008).
#   Σ c (p - u·v)²/2 + λ (Σ|u|² + Σ|v|²)/2,   c = alpha · count for a positive, and else 1
name: ials
about: {summary: Implicit alternating least squares}

factors: 200
epochs: 10
alpha: 100
regularization: 30  # λ

blocks:
  U: {rows: users, init: zeros}
  V: {rows: items, init: random}
terms:
  fit:
    part: one_class
    data: interactions
    rule: {part: dot, left: U, right: V}
    observed: ${model.alpha}
    unobserved: 1
    per_event: true
  shrink_users: {part: anchor, block: U, weight: "${model.regularization}"}
  shrink_items: {part: anchor, block: V, weight: "${model.regularization}"}
plan:
  - {solve: U, by: cg, relaxation: 1.4}
  - {solve: V, by: cg, relaxation: 1.4}
serve: fit
